import { getErrorMessage } from '@yardmaster/protocol';
import { CompiledQuery, sql } from 'kysely';
import type { Value } from '../database/batch.ts';
import type { Database } from '../database/database.ts';
import type { RowsFrame } from './archive.ts';
import { quoteIdentifier } from './tables.ts';

const ROWS_PER_INSERT = 500;

/** SQLite accepts NUL in text and fractions in integer columns. In PostgreSQL either would fail the restore. */
function toPostgresValue(value: Value): Value {
  if (typeof value === 'number') return Math.round(value);
  return typeof value === 'string' ? value.replaceAll('\0', '\ufffd') : value;
}

export async function insertRows({ dialect, sql: trx }: Database, { table, columns, rows }: RowsFrame): Promise<void> {
  const isPostgres = dialect === 'postgres';
  const insertPrefix = `insert into ${quoteIdentifier(table)} (${columns.map(quoteIdentifier).join(', ')}) values`;
  for (let offset = 0; offset < rows.length; offset += ROWS_PER_INSERT) {
    const batchRows = rows.slice(offset, offset + ROWS_PER_INSERT);
    let parameterCount = 0;
    const placeholders = batchRows.map(
      (row) => `(${row.map(() => (isPostgres ? `$${++parameterCount}` : '?')).join()})`,
    );
    const values = isPostgres ? batchRows.flat().map(toPostgresValue) : batchRows.flat();
    await trx
      .executeQuery(CompiledQuery.raw(`${insertPrefix} ${placeholders.join()}`, values))
      .catch((error: unknown) => {
        throw new Error(`the table ${table} rejects the backup's rows: ${getErrorMessage(error)}`, { cause: error });
      });
  }
}

/** PostgreSQL does not advance identity sequences for explicit values, and plans badly without table statistics. */
export async function syncSequencesAndAnalyze({ dialect, sql: trx }: Database, tables: string[]): Promise<void> {
  if (dialect !== 'postgres') return;
  const { rows } = await sql<{ table: string; column: string }>`
    select table_name as table, column_name as column from information_schema.columns
    where table_schema = current_schema() and is_identity = 'YES' and table_name = any(${tables})`.execute(trx);
  for (const { table, column } of rows) {
    await sql`select setval(pg_get_serial_sequence(${table}, ${column}), max(${sql.id(column)}))
      from ${sql.table(table)} having max(${sql.id(column)}) > 0`.execute(trx);
  }
  for (const table of tables) {
    // Statistics of a nearly empty table would produce plans that do not scale as it grows.
    const { rows: batchRows } = await sql`select 1 from ${sql.table(table)} offset 1000 limit 1`.execute(trx);
    if (batchRows.length > 0) await sql`analyze ${sql.table(table)}`.execute(trx);
  }
}
