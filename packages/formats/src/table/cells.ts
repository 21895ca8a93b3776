import { DataError, quoteValue } from '../data-error.ts';
import type { Decimal } from '../decimal.ts';
import { parseDate, parseDateTime, detectDateOrder, type DateOrder, type DateParseOptions } from '../values/dates.ts';
import { assertNotRounded, type NumberReader } from '../values/numbers.ts';
import { formatScalar } from '../values/writable.ts';
import type { ColumnOption } from './options.ts';

/** A blank cell is `''`. A spreadsheet gives dates as ISO text. */
export type Cell = string | number | boolean | Decimal;

export type ReadCell = (cell: Cell) => unknown;

export function isBlank(cell: Cell | undefined): boolean {
  if (typeof cell !== 'string') return cell === undefined;
  const first = cell.charCodeAt(0);
  return !(first > 32 && first < 128) && cell.trim() === '';
}

export function getCellText(cell: Cell | undefined): string {
  return formatScalar(cell ?? '', '');
}

const booleans = new Map([
  ...['true', 'yes', 'y', 't', '1', 'wahr', 'ja', 'vrai', 'oui'].map((word) => [word, true] as const),
  ...['false', 'no', 'n', 'f', '0', 'falsch', 'nein', 'faux', 'non'].map((word) => [word, false] as const),
]);

/** Returns the converter for one typed column. `sample` has the column's first cells, used to detect the date order. */
export function createCellReader(
  option: ColumnOption,
  numbers: NumberReader,
  dateOrder?: DateOrder,
  sample: readonly Cell[] = [],
  column?: number,
): ReadCell {
  const { type, ...dateOptions } = typeof option === 'string' ? { type: option } : option;
  switch (type) {
    case 'text':
      return (cell) => (cell === '' ? null : getCellText(cell));
    case 'integer':
      return (cell) =>
        isBlank(cell) ? null : typeof cell === 'string' ? numbers.integer(cell, column) : toInteger(cell);
    case 'number':
      return (cell) =>
        isBlank(cell) ? null : typeof cell === 'string' ? numbers.number(cell, column) : toNumber(cell);
    case 'boolean':
      return (cell) => (isBlank(cell) ? null : parseBoolean(getCellText(cell)));
    case 'date':
    case 'datetime':
      return createDateReader(
        type === 'date' ? parseDate : parseDateTime,
        { ...dateOptions, order: dateOrder },
        sample,
      );
  }
}

/** Rejects an identifier that Excel has rounded. The pattern runs only for a cell with `+` third from its end. */
export function readIdentifier(cell: Cell): Cell {
  return typeof cell === 'string' && cell.length > 4 && cell.charCodeAt(cell.length - 3) === 43
    ? assertNotRounded(cell)
    : cell;
}

/** Makes texts such as `n/a` count as blank. */
export function withBlanks(read: ReadCell, blanks: readonly string[] | undefined): ReadCell {
  return blanks ? (cell) => (typeof cell === 'string' && blanks.includes(cell.trim()) ? null : read(cell)) : read;
}

function toNumber(cell: Exclude<Cell, string>): number | Decimal {
  if (typeof cell === 'boolean') throw new DataError(`${cell} is not a number`);
  return cell;
}

function toInteger(cell: Exclude<Cell, string>): number | Decimal {
  const text = getCellText(cell);
  if (text.includes('.')) throw new DataError(`${text} is not an integer`);
  return toNumber(cell);
}

export function parseBoolean(text: string): boolean {
  const value = booleans.get(text.trim().toLowerCase());
  if (value === undefined) throw new DataError(`${quoteValue(text)} is not true or false`);
  return value;
}

function createDateReader(parse: typeof parseDate, dateOptions: DateParseOptions, sample: readonly Cell[]): ReadCell {
  dateOptions.hint = 'set read.dateOrder to dmy or mdy, or give the column a format';
  const detectedOrders = new Set(dateOptions.order ? [] : sample.map((cell) => detectDateOrder(getCellText(cell))));
  detectedOrders.delete(undefined);
  if (detectedOrders.size > 1)
    throw new DataError(`some dates have the day first and some the month; ${dateOptions.hint}`);
  dateOptions.order ??= [...detectedOrders][0];
  return (cell) => (isBlank(cell) ? null : parse(getCellText(cell), dateOptions));
}
