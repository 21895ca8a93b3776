// Atomic restore for each database.
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { getErrorCode } from '@yardmaster/protocol';
import { sql } from 'kysely';
import { listRunningNodes } from '../cluster/nodes.ts';
import type { Database, Trx } from '../database/database.ts';
import { CORRUPTION_CODE_PATTERN } from '../database/sqlite.ts';
import { migrations } from '../migrations/migrate.ts';
import { syncDirectory } from '../payloads/blobs.ts';
import { connectDatabase, getPayloadDirectory } from '../store.ts';
import type { StorageConfig } from './storage-config.ts';
import { LIST_TABLES_SQL, filterOwnTables } from './tables.ts';

/** Populates an empty database through `trx`. Payload files are written under `data`. */
export type PopulateDatabase = (database: Database, trx: Trx, data: string) => Promise<void>;

export async function listExistingTables({ dialect, sql: from }: Database): Promise<string[]> {
  return filterOwnTables(
    (await sql.raw<{ name: string }>(LIST_TABLES_SQL[dialect]).execute(from)).rows,
    migrations.length,
  );
}

/** Throws unless the database may be overwritten. Resolves with the tables to replace. */
async function validateTarget(database: Database, replace: boolean): Promise<string[]> {
  const tables = await listExistingTables(database);
  if (tables.length === 0) return [];
  if (!tables.includes('migration') || !tables.includes('lease'))
    throw new Error(`it has tables of another program (${tables.join(', ')}): restore into a database of its own`);
  const running = await listRunningNodes(database, database.sql);
  if (running.length > 0) throw new Error(`its cluster is running: stop ${running.join(', ')} first`);
  const schema = (await database.sql.selectFrom('migration').select('version').execute()).length;
  if (!replace) throw new Error('it already holds a cluster. To overwrite all of its data, add --replace');
  if (schema > migrations.length && database.dialect === 'postgres')
    throw new Error(
      'it holds a cluster of a newer release, whose tables this one does not know: restore into an empty database',
    );
  return tables;
}

/** One transaction drops the old tables, and creates and populates the new ones. */
export async function restorePostgres(
  storage: StorageConfig,
  replace: boolean,
  populate: PopulateDatabase,
): Promise<void> {
  const database = await connectDatabase({ database: storage.database, role: 'worker' });
  try {
    await database.withMigrationLock(async (trx) => {
      await sql`set local idle_in_transaction_session_timeout = 0; set local statement_timeout = 0`.execute(trx);
      const transactional = { ...database, sql: trx, reader: trx };
      for (const table of await validateTarget(transactional, replace))
        await sql`drop table if exists ${sql.table(table)}`.execute(trx);
      await populate(transactional, trx, storage.data);
    });
  } finally {
    await database.close();
  }
}

async function validateTargetFile(file: string, replace: boolean): Promise<void> {
  if (!existsSync(file)) return;
  const database = await connectDatabase({ database: file, role: 'worker' });
  try {
    if ((await validateTarget(database, replace)).length > 0 || replace) return;
    if ((await sql.raw(LIST_TABLES_SQL.sqlite).execute(database.sql)).rows.length > 0)
      throw new Error("it holds another program's data. To overwrite it, add --replace");
  } catch (error) {
    if (!CORRUPTION_CODE_PATTERN.test(getErrorCode(error) ?? '')) throw error;
    if (!replace) throw new Error('it exists, but is damaged. To overwrite it, add --replace', { cause: error });
  } finally {
    await database.close();
  }
}

/** Builds the new database next to the old one, which may be corrupt, and then renames it into place. */
export async function restoreSqlite(
  { database: file, data }: StorageConfig,
  replace: boolean,
  populate: PopulateDatabase,
): Promise<void> {
  await validateTargetFile(file, replace);
  const temporaryDirectories: string[] = [];
  async function createTemporaryDirectory(directory: string): Promise<string> {
    await mkdir(directory, { recursive: true, mode: 0o700 });
    temporaryDirectories.push(await mkdtemp(join(directory, '.restoring-')));
    return temporaryDirectories.at(-1)!;
  }
  try {
    const temporaryFile = join(await createTemporaryDirectory(dirname(file)), basename(file));
    const temporaryData = await createTemporaryDirectory(data);
    const database = await connectDatabase({ database: temporaryFile, role: 'worker' });
    try {
      // A write-ahead log would store everything a second time.
      await sql`pragma journal_mode = memory`.execute(database.sql);
      await database.withMigrationLock((trx) => populate({ ...database, sql: trx, reader: trx }, trx, temporaryData));
      await sql`pragma journal_mode = wal`.execute(database.sql);
    } finally {
      await database.close();
    }

    // A node may have started meanwhile.
    await validateTargetFile(file, replace);
    const isReplacing = replace && existsSync(file);
    const stale = await mergePayloads(getPayloadDirectory(temporaryData), getPayloadDirectory(data));
    for (const suffix of ['-wal', '-shm']) await rm(file + suffix, { force: true });
    await rename(temporaryFile, file);
    await syncDirectory(dirname(file));
    // Payload files that existed without the database may belong to another one.
    if (isReplacing) for (const path of stale) await rm(path, { force: true });
  } finally {
    for (const temporaryDirectory of temporaryDirectories)
      await rm(temporaryDirectory, { recursive: true, force: true });
  }
}

/** Files with equal names are identical, so the old database stays valid. Resolves with the paths that only it uses. */
async function mergePayloads(from: string, into: string): Promise<string[]> {
  const listFileNames = async (directory: string): Promise<string[]> =>
    existsSync(directory) ? readdir(directory) : [];
  const stale = new Set(await listFileNames(into));
  await mkdir(into, { recursive: true, mode: 0o700 });
  for (const name of await listFileNames(from)) {
    await rename(join(from, name), join(into, name));
    stale.delete(name);
  }
  await syncDirectory(into);
  await syncDirectory(dirname(into));
  return [...stale].map((name) => join(into, name));
}
