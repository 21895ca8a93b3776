import { parseAmount } from '../values/numbers.ts';
import { getCellText, type Cell } from './cells.ts';

/** A code's kind includes its pattern, such as `code PO-0` for `PO-4711`. */
export type CellKind = 'text' | 'number' | 'year' | 'date' | 'email' | `code ${string}`;

const DATE = /^(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/. ])(?:\d\d?|[a-z]{3})\2(?:\d\d){1,2})(?:$|[T ]\d)/i;
const MAX_VALUE_LENGTH = 100;

/** Classifies a cell that is not blank by its appearance, to distinguish headings from values. */
export function getCellKind(cell: Cell): CellKind {
  const text = getCellText(cell).trim();
  if (text.length > MAX_VALUE_LENGTH || !/[\d@]/.test(text)) return 'text';
  if (/^(?:19|20)\d\d$/.test(text)) return 'year';
  if (DATE.test(text)) return 'date';
  if ((parseAmount(text, '.') ?? parseAmount(text, ',')) !== undefined) return 'number';
  if (/^[^\s@]+@[^\s@]+\.\w+$/.test(text)) return 'email';
  return /^\S*\d{3}\S*$/.test(text) ? `code ${text.replace(/\d+/g, '0')}` : 'text';
}
