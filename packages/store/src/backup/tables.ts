import type { Database } from '../database/database.ts';
import type { Tables } from '../database/tables.ts';
import { listCreatedTables } from '../migrations/migrate.ts';

/** A backup contains all columns of all other tables. */
export const EXCLUDED_TABLES: ReadonlySet<string> = new Set<keyof Tables>([
  // A restore runs the migrations itself.
  'migration',
  // These describe running processes, and a restored cluster has none.
  'node',
  'writer',
  'payload_hold',
  // Payloads are backed up as byte frames, wherever they were stored.
  'payload_chunk',
]);

/** Each query returns the column `name`. */
export const LIST_TABLES_SQL: Record<Database['dialect'], string> = {
  sqlite: "select name from sqlite_schema where type = 'table' order by name",
  postgres: 'select tablename::text as name from pg_tables where schemaname = current_schema() order by 1',
};

/** The database may also contain other programs' tables. */
export function filterOwnTables(present: { name: string }[], schema: number): string[] {
  const own = listCreatedTables(schema);
  return present.map(({ name }) => name).filter((name) => own.has(name));
}

export function quoteIdentifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}
