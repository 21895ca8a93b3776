import { DataError, isDecimal, quoteValue, stringifyJson, redactText } from '@yardmaster/formats';
import type { Column, Driver, QueryResult } from './driver.ts';
import { toIsoTime } from './times.ts';

const BLANK_IS_TEXT = new Set(['text', 'other', 'json', 'binary']);

/** Converts `value` for a column of unknown type. Lists and objects become JSON text. */
export function toUntypedParameter(value: unknown): unknown {
  if (value === undefined) return null;
  return value instanceof Object && !isDecimal(value) ? stringifyJson(value) : value;
}

/** Converts `value` for a column. Throws a `DataError` if the database would silently coerce it to another value. */
export function toParameter(value: unknown, { name, kind, itemKind = 'text' }: Column, driver: Driver): unknown {
  if (value == null || (value === '' && !BLANK_IS_TEXT.has(kind))) return null;
  const throwInvalidValue = (reason: string): never => {
    const excerpt = typeof value === 'string' ? quoteValue(value) : redactText(stringifyJson(value), 60);
    throw new DataError(`column "${name}": ${excerpt} ${reason}`);
  };
  switch (kind) {
    case 'integer':
      if (typeof value === 'boolean') return Number(value);
      if (Number.isSafeInteger(value)) return value;
      if (!/^\s*[+-]?\d+\s*$/.test(toText(value))) throwInvalidValue('is not an integer');
      return isExactInSqlite(value, driver)
        ? value
        : throwInvalidValue('has more digits than SQLite keeps in a number');
    case 'bits': {
      const text = typeof value === 'boolean' ? String(Number(value)) : toText(value).trim();
      return /^\d{1,20}$/.test(text) && BigInt(text) < 2n ** 64n
        ? BigInt(text)
        : throwInvalidValue('is not an unsigned integer, which a BIT column needs');
    }
    case 'decimal':
      return isExactInSqlite(value, driver)
        ? toUntypedParameter(value)
        : throwInvalidValue('has more digits than SQLite keeps in a number');
    case 'date':
    case 'datetime':
    case 'instant': {
      const text = toText(value);
      if (/^(\d{4}-\d\d-\d\d|-?infinity)$/.test(text)) return text;
      const time = toIsoTime(text) ?? throwInvalidValue('is not a date such as 2027-01-31 or 2027-01-31T14:00:00Z');
      if (kind === 'date') return text.slice(0, 10);
      return kind === 'instant' && driver.name === 'postgres' ? time : time.replace('Z', '').replace('T', ' ');
    }
    case 'json':
      return stringifyJson(value);
    case 'binary': {
      const bytes = Buffer.from(toText(value), 'base64');
      return bytes.toString('base64') === value
        ? bytes
        : throwInvalidValue('is not base64, which a binary column needs');
    }
    case 'list':
      return Array.isArray(value) ? toListParameter(value, { name, kind: itemKind }, driver) : value;
    case 'text':
      return toText(value);
    default:
      return toUntypedParameter(value);
  }
}

function toListParameter(list: unknown[], itemColumn: Column, driver: Driver): unknown[] {
  return list.map((item) => {
    if (Array.isArray(item)) return toListParameter(item, itemColumn, driver);
    const value = toParameter(item, itemColumn, driver);
    return value === null || Buffer.isBuffer(value) ? value : toText(value);
  });
}

export const toText = (value: unknown): string => (typeof value === 'string' ? value : stringifyJson(value));

/** SQLite turns any other numeral into a double, whatever precision the column declares. */
function isExactInSqlite(value: unknown, driver: Driver): boolean {
  if (driver.name !== 'sqlite' || typeof value === 'number') return true;
  const text = toText(value).trim();
  if (/^-?\d{1,19}$/.test(text)) return BigInt.asIntN(64, BigInt(text)) === BigInt(text);
  return !/^[+-]?[\d.]+$/.test(text) || text.replace(/\D/g, '').replace(/^0+|0+$/g, '').length <= 15;
}

export function toRecords({ columns, rows }: Pick<QueryResult, 'columns' | 'rows'>): Record<string, unknown>[] {
  const names = columns.map((column) => column.name);
  const duplicateName = names.find((name, index) => names.indexOf(name) !== index);
  if (duplicateName !== undefined)
    throw new DataError(`the query gives two columns named "${duplicateName}"; rename one with "as"`);
  // A copy of this has every key as its own, so that even `__proto__` is assigned like any other.
  const blank: Record<string, unknown> = Object.fromEntries(names.map((name) => [name, null]));
  return rows.map((row) => {
    const record = { ...blank };
    for (let index = 0; index < names.length; index++) record[names[index]!] = row[index];
    return record;
  });
}

export const serializeRows = (result: Pick<QueryResult, 'columns' | 'rows'>): Buffer =>
  Buffer.from(stringifyJson(toRecords(result)));
