import { existsSync } from 'node:fs';
import type { Writable } from 'node:stream';
import { getErrorMessage } from '@yardmaster/protocol';
import { sql } from 'kysely';
import type { Database } from '../database/database.ts';
import { migrations } from '../migrations/migrate.ts';
import { acquirePayloadGcLock } from '../payloads/gc-lock.ts';
import { connectDatabase, isPostgresUrl, createStore, type Store } from '../store.ts';
import { writeArchive, type BackupHeader, type Frame } from './archive.ts';
import { createDiskList } from './disk-list.ts';
import { createLazyBuckets, type StorageConfig, type ProgressCallback } from './storage-config.ts';
import { openSnapshot, type Snapshot } from './snapshot.ts';
import { EXCLUDED_TABLES, LIST_TABLES_SQL, filterOwnTables, quoteIdentifier } from './tables.ts';

/** Excludes uploads without a job, outputs that are still being written, and payloads that await deletion. */
const PAYLOADS_IN_USE = 'payload where root is not null and size is not null';

export interface BackupOptions {
  release: string;
  /** Skips an unreadable payload instead of failing. */
  allowMissing?: boolean | undefined;
  progress?: ProgressCallback;
  signal?: AbortSignal;
}

export interface BackupResult {
  head: BackupHeader;
  /** The roots of the chains with a missing payload. */
  incomplete: number[];
}

type PayloadEntry = [id: string, size: number, root: number];

/**
 * Copies the rows from one snapshot, then the payloads that they reference. Payloads are immutable and protected by
 * the garbage collection lock, so the snapshot is closed before they are copied. No migration is run.
 */
export async function takeBackup(
  storage: StorageConfig,
  output: Writable,
  options: BackupOptions,
): Promise<BackupResult> {
  if (!isPostgresUrl(storage.database) && !existsSync(storage.database))
    throw new Error("it does not exist: name the cluster's with --data or --database");
  const database = await connectDatabase({ database: storage.database, role: 'worker' });
  const store = createStore(database, storage.data);
  store.payloads.useBuckets(createLazyBuckets(storage, store), undefined);
  const payloadEntries = await createDiskList<PayloadEntry>();
  const incomplete = new Set<number>();
  let head!: BackupHeader;

  async function* generateFrames(): AsyncGenerator<Frame> {
    const takenAt = await store.nodes.readDatabaseTime();
    const snapshot = await openSnapshot(storage.database);
    try {
      const { sources, ...contents } = await summarizeSnapshot(snapshot, database.dialect);
      head = { takenAt, release: options.release, dialect: database.dialect, ...contents };
      yield { type: 'head', head };
      let done = 0;
      for (const [table, source] of sources) {
        for await (const page of snapshot.readPages(`select * from ${source}`)) {
          yield { type: 'rows', table, ...page };
          options.progress?.('rows', (done += page.rows.length), head.rows);
        }
      }
      for await (const { rows } of snapshot.readPages(`select id, size, root from ${PAYLOADS_IN_USE}`))
        for (const row of rows) payloadEntries.push(row as PayloadEntry);
    } finally {
      await snapshot.close();
    }
    yield* generatePayloadFrames(store, payloadEntries, head, incomplete, options);
    yield { type: 'end' };
  }

  const frameStream = generateFrames();
  let releaseGcLock: (() => Promise<void>) | undefined;
  try {
    await assertClusterExists(database);
    releaseGcLock = await acquirePayloadGcLock(database);
    await writeArchive(frameStream, output, options.signal);
    return { head, incomplete: [...incomplete] };
  } finally {
    await frameStream.return(undefined);
    await releaseGcLock?.();
    payloadEntries.close();
    await database.close();
  }
}

async function assertClusterExists(database: Database): Promise<void> {
  const { rows } = await sql.raw<{ name: string }>(LIST_TABLES_SQL[database.dialect]).execute(database.sql);
  if (!rows.some(({ name }) => name === 'payload_hold')) throw new Error('it holds no Yardmaster cluster');
}

async function summarizeSnapshot(snapshot: Snapshot, dialect: Database['dialect']) {
  const queryNumber = async (expression: string, from: string): Promise<number> =>
    (await snapshot.queryAll<{ n: number | null }>(`select ${expression} as n from ${from}`))[0]!.n ?? 0;
  const schema = await queryNumber('count(*)', 'migration');
  if (schema > migrations.length)
    throw new Error(
      `it has schema version ${schema}, and this release knows only ${migrations.length}: use the newer one`,
    );
  const tables = filterOwnTables(await snapshot.queryAll(LIST_TABLES_SQL[dialect]), schema).filter(
    (name) => !EXCLUDED_TABLES.has(name),
  );
  const sources = new Map(
    tables.map((table) => [table, table === 'payload' ? PAYLOADS_IN_USE : quoteIdentifier(table)]),
  );
  let rows = 0;
  for (const source of sources.values()) rows += await queryNumber('count(*)', source);
  const facts = await snapshot.queryAll<{ name: string; value: string }>('select name, value from fact');
  return {
    sources,
    schema,
    facts: Object.fromEntries(facts.map(({ name, value }) => [name, value])),
    rows,
    payloads: await queryNumber('count(*)', PAYLOADS_IN_USE),
    payloadBytes: await queryNumber('sum(size)', PAYLOADS_IN_USE),
  };
}

async function* generatePayloadFrames(
  { payloads }: Store,
  payloadEntries: Iterable<PayloadEntry>,
  head: BackupHeader,
  incomplete: Set<number>,
  { allowMissing, progress }: BackupOptions,
): AsyncGenerator<Frame> {
  let done = 0;
  for (const [id, size, root] of payloadEntries) {
    yield { type: 'payload', id };
    let isWhole = true;
    try {
      for await (const bytes of payloads.read({ blob: id, size })) {
        yield { type: 'bytes', bytes };
        progress?.('payloads', (done += bytes.length), head.payloadBytes);
      }
    } catch (error) {
      const message = `a payload of job ${root} cannot be read (${getErrorMessage(error)})`;
      if (!allowMissing)
        throw new Error(`${message}. If it is permanently lost, add --allow-missing`, { cause: error });
      isWhole = false;
      incomplete.add(root);
    }
    yield { type: 'payloadEnd', isWhole };
  }
}
