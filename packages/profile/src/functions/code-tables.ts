import { DataError, formats, quoteValue, type RecordBatch } from '@yardmaster/formats';
import { type Library, memoizePerLibrary, ProfileError, getSource, formatSuggestion } from '../library.ts';
import { OperandError } from '../values/errors.ts';
import { asText, getElementText, isBlank, toText } from '../values/types.ts';
import type { Builtin } from './builtin.ts';

type Row = Record<string, string>;

interface CodeTable {
  /** The key column comes first. */
  columns: string[];
  rows: Map<string, Row>;
}

function readTable(source: string): CodeTable {
  const csv = formats.find(({ name }) => name === 'csv')!;
  const reader = csv.reader(csv.readOptions.parse({ trim: true, totalRow: 'keep' }))({
    fields: { required: [], optional: [] },
    counters: { next: () => Promise.reject(new Error('a code table has no counters')) },
  });
  const batch = reader.push(Buffer.from(source), true) as RecordBatch;
  if (batch.rejected?.[0]) throw batch.rejected[0].error;
  const columns = reader.shape.columns!;
  const rows = new Map<string, Row>();
  for (const [index, row] of (batch.records as Row[]).entries()) {
    const key = row[columns[0]!]!;
    const existingRow = rows.get(key);
    if (existingRow && columns.some((column) => existingRow[column] !== row[column])) {
      throw new DataError(`the key ${quoteValue(key)} appears twice, with different values`, batch.placeOf(index));
    }
    rows.set(key, row);
  }
  return { columns, rows };
}

/** Returns the error in the CSV `source` of a code table, if any. */
export function checkTable(source: string): string | undefined {
  try {
    readTable(source);
    return undefined;
  } catch (error) {
    if (error instanceof DataError) return error.message;
    throw error;
  }
}

const getTable = memoizePerLibrary((library, name): CodeTable => {
  try {
    return readTable(getSource(library.tables, 'code table', name));
  } catch (error) {
    throw error instanceof DataError ? new ProfileError(`code table "${name}", ${error.message}`) : error;
  }
});

function lookUpValue(library: Library, name: unknown, code: unknown, column: unknown): unknown {
  const { columns, rows } = getTable(library, asText(name, 0));
  const columnName = column === undefined ? (columns.length === 2 ? columns[1] : undefined) : asText(column, 2);
  if (columnName !== undefined && !columns.includes(columnName)) {
    throw new ProfileError(
      `the code table "${String(name)}" has no column "${columnName}"${formatSuggestion(columnName, columns)}`,
    );
  }
  const row = rows.get(isBlank(code) ? '' : toText(getElementText(code), 1).trim());
  return columnName === undefined ? row : row?.[columnName];
}

export const lookup: Builtin = {
  signature: 'lookup(table, key, column?)',
  readsTables: true,
  description:
    'The text in `column` of the row whose first column is `key`. Without `column`: the second column of a table that has two, else the row. An unknown key fails, unless `??` follows.',
  run(name, key, column) {
    const value = lookUpValue(this.library, name, key, column);
    if (value !== undefined) return value;
    throw new OperandError(
      1,
      key,
      `, which is not in the code table "${String(name)}"; add it there, or give a default with ??`,
    );
  },
  runOptional(name, key, column) {
    return lookUpValue(this.library, name, key, column);
  },
};
