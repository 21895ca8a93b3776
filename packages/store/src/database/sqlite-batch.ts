import { decodeFields, type Field } from '@yardmaster/protocol';
import type Sqlite from 'better-sqlite3';
import { buildConflictClause, type BatchStatement } from './batch.ts';
import { statements, type StatementName } from './statements.ts';

const ROWS_PER_INSERT = [64, 8, 1];
const MAX_CACHED_STATEMENTS = 500;

/** Binding a value costs more than storing it, so a shared value is bound once, and a shared null is a literal. */
function getPlaceholder(field: Field, index: number): string {
  if (Array.isArray(field)) return '?';
  return field === null ? 'null' : `@f${index}`;
}

function buildStatementSql(statement: BatchStatement, placeholders: string[], rows: number): string {
  const { table, action } = statement;
  const columns = Object.keys(statement.columns);
  const row = `(${placeholders.join(', ')})`;
  const settings = columns.map((column, index) => `${column} = ${placeholders[index]}`);
  if (action === 'delete') return `delete from ${table} where (${columns.join(', ')}) = ${row}`;
  if (action === 'update') return `update ${table} set ${settings.slice(0, -1).join(', ')} where ${settings.at(-1)}`;
  // "or fail" avoids the statement journal of a multi-row insert. A failure rolls back the transaction anyway.
  return `insert or fail into ${table} (${columns.join(', ')}) values ${Array(rows).fill(row).join(', ')} ${buildConflictClause(statement)}`;
}

/** The returned function writes a commit's rows for the statement `name`. */
export function createRowWriter(connection: Sqlite.Database): (name: StatementName, fields: Field[]) => void {
  const prepared = new Map<string, Sqlite.Statement[]>();
  return (name, fields) => {
    const statement: BatchStatement = statements[name];
    const placeholders = fields.map(getPlaceholder);
    const key = name + placeholders.join();
    if (prepared.size >= MAX_CACHED_STATEMENTS) prepared.clear();
    const statementByRowCount = prepared.get(key) ?? prepared.set(key, []).get(key)!;

    const shared: Record<string, Field> = {};
    placeholders.forEach(
      (placeholder, index) => placeholder.startsWith('@') && (shared[placeholder.slice(1)] = fields[index]),
    );
    const columns = decodeFields(fields).filter((column) => column !== undefined);
    let row = 0;
    for (const rows of statement.action === 'delete' || statement.action === 'update' ? [1] : ROWS_PER_INSERT) {
      while (row + rows <= columns[0]!.length) {
        const values: unknown[] = [shared];
        for (const end = row + rows; row < end; row++) for (const column of columns) values.push(column[row]);
        (statementByRowCount[rows] ??= connection.prepare(buildStatementSql(statement, placeholders, rows))).run(
          ...values,
        );
      }
    }
  };
}
