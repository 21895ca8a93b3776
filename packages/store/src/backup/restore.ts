import { getRestoreBlockKey } from '@yardmaster/protocol';
import { sql } from 'kysely';
import { readCounter } from '../counters/counters.ts';
import type { Database, Trx } from '../database/database.ts';
import { applyMigrations, migrations } from '../migrations/migrate.ts';
import { isPostgresUrl, createStore, type Store } from '../store.ts';
import { advanceCounters, getCounterJumps } from './advance-counters.ts';
import { readArchive, type BackupHeader, type Frame } from './archive.ts';
import { createDiskList } from './disk-list.ts';
import { insertRows, syncSequencesAndAnalyze } from './load-rows.ts';
import { resetClusterState, deleteSecrets } from './reset-cluster-state.ts';
import { createLazyBuckets, type StorageConfig, type ProgressCallback } from './storage-config.ts';
import { inspectReplacedCluster } from './replaced-cluster.ts';
import { EXCLUDED_TABLES } from './tables.ts';
import { listExistingTables, restorePostgres, restoreSqlite } from './restore-targets.ts';

export interface RestoreOptions {
  /** Overwrites an existing cluster, unless it is running. */
  replace?: boolean | undefined;
  /** Deletes the data encrypted with the old cluster secret, so that a new one can be set. */
  withoutSecrets?: boolean | undefined;
  /**
   * Whether restored jobs wait before their deliveries until an operator releases them. If `undefined`, they do where
   * the replaced database shows that one has been delivered since the backup.
   */
  hold?: boolean | undefined;
  /** Does not advance control numbers, because the original cluster has not run since the backup. */
  keepCounters?: boolean | undefined;
  progress?: ProgressCallback;
  signal?: AbortSignal;
}

export interface RestoreResult {
  deletedSecrets: string[];
  /** The block key whose switch releases the restored jobs, if they are blocked. */
  blockKey?: string;
  /** The amount added to every control number counter. */
  controlNumberJump: number;
  /** The profiles whose agents are reset to the cursor in the backup. */
  rewoundAgents: string[];
}

type Frames = AsyncGenerator<Frame, void>;

const readNextFrame = async (frames: Frames): Promise<Frame | void> => (await frames.next()).value;

/** Restores atomically. Rows are loaded into the backup's schema version, and the later migrations run afterwards. */
export async function restoreBackup(
  file: string,
  storage: StorageConfig,
  options: RestoreOptions = {},
): Promise<RestoreResult> {
  const restored: RestoreResult = { deletedSecrets: [], controlNumberJump: 0, rewoundAgents: [] };
  const restoreInto = isPostgresUrl(storage.database) ? restorePostgres : restoreSqlite;
  const frames = readArchive(file, options.signal);
  try {
    const { head } = (await readNextFrame(frames)) as Frame & { type: 'head' };
    const replaced = options.replace ? await inspectReplacedCluster(storage.database, head) : undefined;
    await restoreInto(storage, options.replace ?? false, async (database, trx, data) => {
      await applyMigrations(database, trx, migrations.slice(0, head.schema));
      const firstPayload = await loadRows(database, trx, frames, head, options);
      await applyMigrations(database, trx, migrations);

      const store = createStore(database, data);
      if (options.withoutSecrets) restored.deletedSecrets = await deleteSecrets(store);
      await loadPayloads(store, storage, firstPayload, frames, head, options);
      if (options.hold ?? replaced?.hasDeliveredSinceBackup) restored.blockKey = await blockRestoredJobs(database);
      const jumps = getCounterJumps((await store.nodes.readDatabaseTime()) - head.takenAt);
      if (options.keepCounters) jumps.controlNumbers = 0;
      await advanceCounters(trx, jumps, replaced?.counters ?? []);
      restored.controlNumberJump = jumps.controlNumbers;
      const cursors = await trx.selectFrom('agent_cursor').select('profile').orderBy('profile').execute();
      restored.rewoundAgents = cursors.map(({ profile }) => profile);
      await resetClusterState(store, head);
    });
  } finally {
    await frames.return();
  }
  return restored;
}

/** Blocks all chains of the backup, and resolves with the block key. Call it before `advanceCounters`. */
async function blockRestoredJobs({ sql: trx, now }: Database): Promise<string> {
  const blockKey = getRestoreBlockKey(await readCounter(trx, 'job'));
  await trx
    .insertInto('switched_off')
    .values({ gate: blockKey, author: 'restore', at: now })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  return blockKey;
}

/** Resolves with the first frame whose type is not `rows`. */
async function loadRows(
  database: Database,
  trx: Trx,
  frames: Frames,
  head: BackupHeader,
  { progress }: RestoreOptions,
): Promise<Frame | void> {
  const tables = (await listExistingTables(database)).filter((table) => !EXCLUDED_TABLES.has(table));
  // Migrations seed some tables.
  for (const table of tables) await sql`delete from ${sql.table(table)}`.execute(trx);
  let frame = await readNextFrame(frames);
  for (let done = 0; frame?.type === 'rows'; frame = await readNextFrame(frames)) {
    if (!tables.includes(frame.table))
      throw new Error(`the backup has rows for "${frame.table}", which is not a table of its schema`);
    await insertRows(database, frame);
    progress?.('rows', (done += frame.rows.length), head.rows);
  }
  await syncSequencesAndAnalyze(database, tables);
  return frame;
}

async function loadPayloads(
  store: Store,
  storage: StorageConfig,
  first: Frame | void,
  frames: Frames,
  head: BackupHeader,
  { progress, withoutSecrets }: RestoreOptions,
): Promise<void> {
  const buckets = createLazyBuckets(storage, store);
  // A bucket's credentials may have been deleted with the secrets.
  store.payloads.useBuckets(buckets, withoutSecrets ? undefined : storage.payloadStore);
  const bucketKeys = await createDiskList<string>();
  let done = 0;
  try {
    for (let frame = first; frame; frame = await readNextFrame(frames)) {
      // The id is used as a file name.
      if (frame.type !== 'payload' || !/(^|\/)[\w-]+$/.test(frame.id))
        throw new Error('the backup has a frame that is not a valid payload');
      let isMissing = false;
      async function* chunks(): AsyncGenerator<Uint8Array> {
        let part = await readNextFrame(frames);
        for (; part?.type === 'bytes'; part = await readNextFrame(frames)) {
          yield part.bytes;
          progress?.('payloads', (done += part.bytes.length), head.payloadBytes);
        }
        isMissing = part?.type !== 'payloadEnd' || !part.isWhole;
      }
      await store.payloads
        .restore(frame.id, chunks(), (storageKey) => storageKey.includes('/') && bucketKeys.push(storageKey))
        .catch((error: unknown) => isMissing || Promise.reject(error));
      if (isMissing) await store.payloads.remove(frame.id);
    }
  } catch (error) {
    // Buckets are outside the transaction. Cleanup stops at the first error, as the bucket may be unreachable.
    try {
      for (const id of bucketKeys) await buckets.remove(id);
    } catch {}
    throw error;
  } finally {
    bucketKeys.close();
  }
}
