import { DataError, quoteValue, type SourceLocation } from '../data-error.ts';
import { getCellKind, type CellKind } from './cell-kinds.ts';
import { getCellText, isBlank, type Cell } from './cells.ts';
import type { Row } from './row.ts';

const COMPARED_ROW_COUNT = 20;

/** The row that would be the header is a record. */
export class MissingHeaderError extends DataError {
  readonly columnCount: number;

  constructor(value: Cell, columnCount: number, location: SourceLocation) {
    super(
      `the input seems to have no header, since ${quoteValue(getCellText(value))} is a value and no column name; add a ` +
        'header row, or set read.header to a list of column names, to false, or to the line of the header',
      location,
    );
    this.columnCount = columnCount;
  }
}

/**
 * Returns a cell which shows that `rows[headerIndex]` is a record: a value of the same kind as those below it.
 * Years, a series such as `36,38,40`, and any row with a name above a column of values are accepted as a header.
 */
export function findValueInHeader(rows: readonly Row[], headerIndex: number): Cell | undefined {
  const { cells } = rows[headerIndex]!;
  if (cells.every((cell) => typeof cell === 'string' && !/[\d@]/.test(cell))) return undefined;
  const body = rows.slice(headerIndex + 1, headerIndex + 1 + COMPARED_ROW_COUNT);
  const values: Cell[] = [];
  for (const [column, cell] of cells.entries()) {
    if (isBlank(cell)) continue;
    const kind = getCellKind(cell);
    const kindsBelow = body.flatMap((row) => (isBlank(row.cells[column]) ? [] : [getCellKind(row.cells[column]!)]));
    if (kindsBelow.length > 0 && isNameOfValues(cell, kind, kindsBelow)) return undefined;
    const sameKindCount = kindsBelow.filter(
      (other) => other === kind || (kind === 'number' && other === 'year'),
    ).length;
    const isValue =
      body.length === 0
        ? kind === 'number' || kind === 'date' || kind === 'email'
        : kind !== 'text' && sameKindCount > 0 && sameKindCount * 2 >= kindsBelow.length;
    if (isValue) values.push(cell);
  }
  return isSeries(values) ? undefined : values[0];
}

function isNameOfValues(cell: Cell, kind: CellKind, kindsBelow: CellKind[]): boolean {
  if (kind === 'date') return kindsBelow.every((other) => other === 'number');
  // A placeholder such as `n/a` also occurs in records.
  if (kind !== 'text' || /^(?:\W+|n\/?a|null|none|nan)$/i.test(getCellText(cell).trim())) return false;
  return kindsBelow.every((other) => other !== 'text');
}

function isSeries(values: Cell[]): boolean {
  const numbers = values.map(Number);
  const step = numbers[1]! - numbers[0]!;
  return numbers.length > 2 && step > 0 && numbers.every((value, index) => value === numbers[0]! + index * step);
}
