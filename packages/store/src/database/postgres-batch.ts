// A commit is one statement that calls one function for each kind of row. So it takes one round trip, a frozen
// node holds no lock, and the server keeps the plans, which named statements cannot do behind an older PgBouncer.
import { createHash } from 'node:crypto';
import { buildConflictClause, type Batch, type BatchStatement, type ColumnType, type Value } from './batch.ts';
import { statements } from './statements.ts';

export const FENCED_STATE = 'YM001';
export const REPEATED_STATE = 'YM002';

const TYPES: Record<ColumnType, { name: string; oid: number }> = {
  int: { name: 'int8', oid: 20 },
  text: { name: 'text', oid: 25 },
  bytes: { name: 'bytea', oid: 17 },
};

export interface BatchFunction {
  name: string;
  definition: string;
}

/** The name includes a hash of the definition, so that nodes of two releases can share a database. */
function defineFunction(label: string, parameters: string[], body: string): BatchFunction {
  // These tables are often nearly empty at planning time, and a cached sequential scan would persist as they grow.
  const text = `(${parameters.join(', ')}) returns void language plpgsql set enable_seqscan = off set jit = off as $$ begin ${body}; end $$`;
  const name = `ym_${label.toLowerCase()}_${createHash('sha256').update(text).digest('hex').slice(0, 8)}`;
  return { name, definition: `create function ${name}${text}` };
}

function buildStatementSql(statement: BatchStatement, rows: string): string {
  const { table, action } = statement;
  const names = Object.keys(statement.columns);
  const columns = names.join(', ');
  if (action === 'delete') return `delete from ${table} where ${names[0]} = any($1) and (${columns}) in (${rows})`;
  if (action !== 'update') return `insert into ${table} (${columns}) ${rows} ${buildConflictClause(statement)}`;
  const changes = names.slice(0, -1).map((name) => `${name} = given.${name}`);
  const key = names.at(-1)!;
  // The lateral subquery keeps this one index probe for each row, whatever size the table had when it was planned.
  return `update ${table} set ${changes.join(', ')} from (${rows}) as given (${columns}),
    lateral (select ctid as place from ${table} as sought where sought.${key} = given.${key} offset 0) as hit
    where ${table}.ctid = hit.place`;
}

function defineStatement(label: string, statement: BatchStatement): BatchFunction & { types: ColumnType[] } {
  const types = Object.values(statement.columns);
  // In the select list, unnest streams its rows; in the from list it would materialize them.
  const rows = `select ${types.map((_, index) => `unnest($${index + 1})`).join(', ')}`;
  const body = buildStatementSql(statement, rows);
  const parameters = types.map((type) => `${TYPES[type].name}[]`);
  return { ...defineFunction(label, parameters, body), types };
}

const fenceFunction = defineFunction(
  'fence',
  ['text', 'int8'],
  `update writer set serial = $2 where id = $1 and serial < $2;
   if not found then
     raise exception 'not written' using errcode =
       case when exists (select from writer where id = $1) then '${REPEATED_STATE}' else '${FENCED_STATE}' end;
   end if;
   if current_setting('synchronous_commit') = 'off' then set local synchronous_commit = on; end if`,
);

const functionByStatement = new Map(
  Object.entries(statements).map(([name, value]) => [name, defineStatement(name, value)]),
);

export const batchFunctions: BatchFunction[] = [fenceFunction, ...functionByStatement.values()];

/** Encodes one column as a binary array, which avoids the quoting and hex encoding of the text format. */
function encodeColumn(values: Value[], column: number, width: number, type: ColumnType): Buffer {
  // Trailing nulls are omitted: `unnest` pads short columns, and most are entirely null. A key is never null.
  let last = values.length - width + column;
  while (last >= width && values[last] === null) last -= width;
  const count = (last - column) / width + 1;
  let capacity = 20 + count * 12;
  if (type !== 'int') {
    for (let index = column; index <= last; index += width) {
      capacity += ((values[index] as string | Uint8Array | null)?.length ?? 0) * (type === 'text' ? 3 : 1);
    }
  }
  const buffer = Buffer.allocUnsafe(capacity);
  let end = 0;
  for (const word of [1, 1, TYPES[type].oid, count, 1]) end = buffer.writeInt32BE(word, end);
  let previous: Value | undefined;
  let previousStart = 0;
  for (let index = column; index <= last; index += width) {
    const value = values[index]!;
    const start = end;
    if (value === null) {
      end = buffer.writeInt32BE(-1, end);
    } else if (typeof value === 'number') {
      buffer.writeInt32BE(8, end);
      buffer.writeInt32BE(Math.floor(value / 2 ** 32), end + 4);
      end = buffer.writeUInt32BE(value >>> 0, end + 8);
    } else if (typeof value !== 'string') {
      buffer.set(value, buffer.writeInt32BE(value.length, end));
      end += 4 + value.length;
    } else if (value === previous) {
      // Adjacent rows mostly share their profile, status and node, and a short copy is faster than encoding again.
      for (let from = previousStart; from < start; from++) buffer[end++] = buffer[from]!;
    } else {
      const length = buffer.write(value, end + 4);
      end = buffer.writeInt32BE(length, end) + length;
    }
    previous = value;
    previousStart = start;
  }
  return buffer.subarray(0, end);
}

export function buildBatchQuery(writer: string, serial: number, batch: Batch): { text: string; parameters: unknown[] } {
  const parameters: unknown[] = [writer, serial];
  const calls = [`${fenceFunction.name}($1, $2)`];
  for (const [statement, values] of batch) {
    const { name, types } = functionByStatement.get(statement)!;
    const placeholders = types.map(
      (type, column) => `$${parameters.push(encodeColumn(values, column, types.length, type))}`,
    );
    calls.push(`${name}(${placeholders.join(', ')})`);
  }
  return { text: `select ${calls.join(', ')}`, parameters };
}
