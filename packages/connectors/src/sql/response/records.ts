import { DataError, isDecimal } from '@yardmaster/formats';
import type { Column } from '../driver.ts';
import type { Fields } from './inserter.ts';

export function toFields(value: unknown, location: string): Fields {
  if (typeof value === 'object' && value !== null && !Array.isArray(value) && !isDecimal(value)) return value as Fields;
  throw new DataError('a row needs named fields; add a "map" step that gives them', { text: location });
}

/** The value that a record has for a column, by the same match of names as the insert. */
export function getColumnValue(fields: Fields, { name }: Column): unknown {
  if (Object.hasOwn(fields, name)) return fields[name];
  return Object.entries(fields).find(([field]) => field.toLowerCase() === name.toLowerCase())?.[1];
}

/** Calls `callback` with each record and its 1-based number. Returns the record count. */
export async function forEachRecord(
  batches: AsyncIterable<unknown[]>,
  callback: (fields: Fields, recordNumber: number) => Promise<void>,
): Promise<number> {
  let recordCount = 0;
  for await (const batch of batches) {
    for (const record of batch) await callback(toFields(record, `record ${++recordCount}`), recordCount);
  }
  return recordCount;
}
