export type ColumnType = 'int' | 'text' | 'bytes';
export type Value = number | string | Uint8Array | null;

/** A hot-path statement that runs for many rows at once. Each dialect generates its own SQL for it. */
export interface BatchStatement {
  table: string;
  columns: Record<string, ColumnType>;
  /**
   * - `insert` fails on a row that exists, and `keep` leaves it.
   * - `replace` overwrites it, and `add` adds to its numbers.
   * - `delete` removes the rows that match on all columns.
   * - `update` changes the row, if there is one, that matches on the last column.
   */
  action: 'insert' | 'keep' | 'replace' | 'add' | 'delete' | 'update';
  key?: string[];
}

/** Each non-empty statement's name, with its values in row-major order. */
export type Batch = [statement: string, values: Value[]][];

export function buildConflictClause({ table, columns, action, key = [] }: BatchStatement): string {
  if (action === 'keep') return 'on conflict do nothing';
  if (action !== 'replace' && action !== 'add') return '';
  const changes = Object.keys(columns)
    .filter((column) => !key.includes(column))
    .map((column) => `${column} = ${action === 'add' ? `${table}.${column} + ` : ''}excluded.${column}`);
  return `on conflict (${key.join(', ')}) do update set ${changes.join(', ')}`;
}
