// Reads a database from outside the cluster. Unlike `openStore`, it creates, migrates and writes nothing.
import { existsSync } from 'node:fs';
import { isPresent } from '@yardmaster/protocol';
import { Kysely, sql, SqliteDialect } from 'kysely';
import { ClusterMetadataStore } from './metadata.ts';
import { NodeStore, type Member } from './nodes.ts';
import type { Database, Sql } from '../database/database.ts';
import { openSqlite } from '../database/sqlite.ts';
import type { Tables } from '../database/tables.ts';
import { SCHEMA_VERSION, getRequiredVersion } from '../migrations/migrate.ts';
import { isPostgresUrl } from '../store.ts';

export interface PostgresState {
  version: string;
  encoding: string;
  readOnly: boolean;
  fsync: boolean;
  mayCreate: boolean;
  freeConnections: number;
}

export interface Inspection {
  /** `applied` is 0 before the first start. A node must know at least `needed` migrations. */
  schema: { applied: number; known: number; needed: number };
  /** How far this machine's clock is ahead of the database's. */
  clockAheadMs: number;
  /** The nodes with unexpired leases. */
  running: Member[];
  facts: { secret?: string; files?: string };
  postgres?: PostgresState;
}

async function openReadOnly(location: string): Promise<Database> {
  if (isPostgresUrl(location))
    return (await import('../database/postgres.ts')).openPostgres(location, { writers: 1, readers: 0 });
  const { default: Sqlite } = await import('better-sqlite3');
  // A read-only connection would leave a new WAL file behind, and a writable one would checkpoint an existing one.
  const file = new Sqlite(location, { fileMustExist: true, readonly: existsSync(`${location}-wal`) });
  const reader = new Kysely<Tables>({ dialect: new SqliteDialect({ database: file }) });
  return { ...openSqlite(location), sql: reader, reader, close: async () => void file.close() };
}

async function readPostgresState(reader: Sql): Promise<PostgresState> {
  const { rows } = await sql<PostgresState>`select
    split_part(current_setting('server_version'), ' ', 1) as version,
    current_setting('server_encoding') as encoding,
    current_setting('transaction_read_only')::bool as "readOnly",
    current_setting('fsync')::bool as fsync,
    coalesce(has_schema_privilege(current_schema(), 'create'), false) as "mayCreate",
    current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
      - (select sum(numbackends) - 1 from pg_stat_database) as "freeConnections"`.execute(reader);
  return rows[0]!;
}

async function readAppliedMigrations({ dialect, sql: reader }: Database): Promise<Tables['migration'][]> {
  const table =
    dialect === 'sqlite'
      ? sql`select 1 from sqlite_master where name = 'migration'`
      : sql`select 1 where to_regclass('migration') is not null`;
  if ((await table.execute(reader)).rows.length === 0) return [];
  return reader.selectFrom('migration').selectAll().execute();
}

export async function inspectDatabase(location: string): Promise<Inspection> {
  const database = await openReadOnly(location);
  try {
    const [nodes, metadata] = [new NodeStore(database), new ClusterMetadataStore(database)];
    const rows = await readAppliedMigrations(database);
    const [applied, needed] = [rows.length, getRequiredVersion(rows)];
    const [before, now, after] = [Date.now(), await nodes.readDatabaseTime(), Date.now()];
    const isReadable = applied > 0 && needed <= SCHEMA_VERSION;
    return {
      schema: { applied, known: SCHEMA_VERSION, needed },
      // Only the offset that exceeds the round-trip time counts.
      clockAheadMs: Math.min(after, Math.max(before, now)) - now,
      running: isReadable ? (await nodes.list()).filter((node) => isPresent(node) && node.expiresAt > now) : [],
      facts: isReadable ? { secret: await metadata.read('secret'), files: await metadata.read('files') } : {},
      postgres: database.dialect === 'postgres' ? await readPostgresState(database.sql) : undefined,
    };
  } finally {
    await database.close();
  }
}
