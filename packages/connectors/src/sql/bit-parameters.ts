import type { Column, Session } from './driver.ts';

const NAME = String.raw`(?:[\p{L}\d_$]+\.)?([\p{L}\d_$]+)`;
const INSERT = new RegExp(
  String.raw`^\s*(?:insert|replace)\b.*?\binto\s+${NAME}\s*(?:\(([^)]*)\))?\s*values?\s*\((.*)`,
  'su',
);
const CALL = new RegExp(String.raw`^\s*call\s+${NAME}\s*()\((.*)`, 'su');
const COMPARISON = new RegExp(String.raw`${NAME}\s*(?:[<>!]?=|<=>|<>|[<>])\s*\?`, 'gu');

/**
 * MySQL stores a text parameter in a `BIT` column as its characters, and does not report a parameter's type. This finds
 * the placeholders of `sql` that go directly into such a column or procedure parameter, and gives it by their index.
 */
export async function findBitParameters(session: Session, sql: string): Promise<Map<number, Column>> {
  const bitParameters = new Map<number, Column>();
  if (session.driver.name !== 'mysql') return bitParameters;
  const code = sql
    .replace(new RegExp(session.driver.opaqueTokenPattern, 'g'), (token) =>
      token.startsWith('`') ? token.replace(/[`?]/g, '') : ' ',
    )
    .toLowerCase();
  const names = [...new Set(code.match(/[\p{L}\d_$]+/gu))];
  const list = names.map(() => '?').join();
  const isVisible = (schema: string): string => `(${schema} = database() or lower(${schema}) in (${list}))`;
  const { rows } = await session.query(
    `select lower(table_name), lower(column_name), ordinal_position from information_schema.columns
     where data_type = 'bit' and ${isVisible('table_schema')} and lower(table_name) in (${list})
     union all select lower(specific_name), lower(parameter_name), ordinal_position from information_schema.parameters
     where data_type = 'bit' and ${isVisible('specific_schema')} and lower(specific_name) in (${list})`,
    [...names, ...names, ...names, ...names],
  );
  const mark = (offset: number, row: unknown[] | undefined): void => {
    if (row) bitParameters.set(code.slice(0, offset).split('?').length - 1, { name: String(row[1]), kind: 'bits' });
  };

  for (const match of code.matchAll(COMPARISON))
    mark(
      match.index,
      rows.find(([, column]) => column === match[1]),
    );
  const [, owner, columnList, values = ''] = INSERT.exec(code) ?? CALL.exec(code) ?? [];
  const columns = columnList ? columnList.split(',').map((name) => name.trim()) : undefined;
  for (const { offset, position } of findBarePlaceholders(values)) {
    const isTarget = ([table, column, ordinal]: unknown[]): boolean =>
      table === owner && (columns ? column === columns[position] : Number(ordinal) === position + 1);
    mark(code.length - values.length + offset, rows.find(isTarget));
  }
  return bitParameters;
}

/** The placeholders that are whole items of the tuples in `values`, which starts inside the first tuple. */
function* findBarePlaceholders(values: string): Generator<{ offset: number; position: number }> {
  let [depth, position] = [1, 0];
  for (const { 0: token, index } of values.matchAll(/(?<=(?:^|[(,])\s*)\?(?=\s*[,)])|[(),]|\p{L}/gu)) {
    if (token === '(' && depth++ === 0) position = 0;
    else if (token === ')') depth--;
    else if (depth === 0 && token !== ',') return;
    else if (depth === 1 && token === ',') position++;
    else if (depth === 1 && token === '?') yield { offset: index, position };
  }
}
