import { quoteValue, type SourceLocation } from '../data-error.ts';

/** The column of a reference such as `AB12`, from 0. */
export function parseColumnIndex(reference: string): number {
  let number = 0;
  for (let offset = 0; offset < reference.length; offset++) {
    const letter = (reference.charCodeAt(offset) | 32) - 96;
    if (letter < 1 || letter > 26) break;
    number = number * 26 + letter;
  }
  return number - 1;
}

/** Rows count from 1, and columns from 0. */
export interface CellRange {
  firstRow: number;
  lastRow: number;
  firstColumn: number;
  lastColumn: number;
}

/** Parses a range such as `A2:B5`. */
export function parseRange(reference: string): CellRange | undefined {
  const [, firstColumn, firstRow, lastColumn, lastRow] = /^([A-Z]{1,3})(\d+):([A-Z]{1,3})(\d+)$/i.exec(reference) ?? [];
  if (!firstColumn) return undefined;
  return {
    firstRow: Number(firstRow),
    lastRow: Number(lastRow),
    firstColumn: parseColumnIndex(firstColumn),
    lastColumn: parseColumnIndex(lastColumn!),
  };
}

export function formatColumnLetters(index: number): string {
  return (index >= 26 ? formatColumnLetters(Math.floor(index / 26) - 1) : '') + String.fromCharCode(65 + (index % 26));
}

export function createSheetLocation(
  sheet: string,
  row: number,
  column?: { index: number; name: string },
): SourceLocation {
  const named = column && column.name !== String(column.index + 1) ? ` (column ${quoteValue(column.name)})` : '';
  const position = column ? `cell ${formatColumnLetters(column.index)}${row}${named}` : `row ${row}`;
  return { text: `sheet ${quoteValue(sheet)}, ${position}`, line: row };
}
