import type { ZipEntry } from '../archive/zip-reader.ts';
import { DataError, quoteValue } from '../data-error.ts';
import { getCellText } from '../table/cells.ts';
import { getColumnRole } from '../table/column-roles.ts';
import type { Row } from '../table/row.ts';
import { parseRange, type CellRange } from './references.ts';

const MAX_RANGE_COUNT = 1_000_000;
const MAX_TAG_LENGTH = 256;
const MERGE_TAG = /<(?:\w+:)?mergeCell\s[^<>]*?ref\s*=\s*["']([^"'<>]*)["']/g;

/**
 * Repeats the value of a cell that is merged down in each row that it covers. A worksheet lists its merged ranges after
 * its rows, so they take a second pass, which is made only for a sheet with a blank cell below a value.
 */
export class MergedCells {
  readonly #entry: ZipEntry;
  readonly #fillsAll: boolean;
  /** The ranges that have not begun, the next one last. Undefined before the second pass. */
  #upcoming: CellRange[] | undefined;
  #active: CellRange[] = [];
  #lastInspected: Row | undefined;
  #previous: Row | undefined;

  /** Without `fillsAll`, a number outside a key column rejects its rows, since repeating an amount multiplies its sum. */
  constructor(entry: ZipEntry, fillsAll: boolean) {
    this.#entry = entry;
    this.#fillsAll = fillsAll;
  }

  /** Call for all rows in order, before `fill` gets them. */
  async loadRangesIfNeeded(rows: readonly Row[]): Promise<void> {
    for (const row of rows) {
      if (this.#upcoming) return;
      const above = this.#lastInspected?.cells ?? [];
      this.#lastInspected = row;
      for (let column = 0; column < above.length && !this.#upcoming; column++) {
        if ((row.cells[column] ?? '') === '' && above[column] !== '') this.#upcoming = await readRanges(this.#entry);
      }
    }
  }

  /** Call for the rows below the header in order. `names` are the column names. */
  fill(row: Row, names: readonly (string | undefined)[]): void {
    const previous = this.#previous;
    this.#previous = row;
    if (!this.#upcoming || !previous) return;
    while ((this.#upcoming.at(-1)?.firstRow ?? Infinity) <= previous.number) this.#active.push(this.#upcoming.pop()!);
    if (this.#active.length === 0) return;
    this.#active = this.#active.filter(({ lastRow }) => lastRow >= row.number);
    for (const range of this.#active) this.#fillCell(row, previous, range, names);
  }

  #fillCell(row: Row, previous: Row, range: CellRange, names: readonly (string | undefined)[]): void {
    const column = range.firstColumn;
    const value = previous.cells[column] ?? '';
    if (value === '' || (row.cells[column] ?? '') !== '') return;
    const isAllowed =
      this.#fillsAll ||
      column === names.findIndex((name) => name !== undefined) ||
      getColumnRole(names[column] ?? '') === 'identifier';
    // A block of several columns is a remark, not a value of its first column.
    if (!isAllowed && range.lastColumn > column) return;
    while (row.cells.length < column) row.cells.push('');
    row.cells[column] = value;

    const details = (row.details ??= {});
    const hidden = previous.details?.hiddenValues?.find((cell) => cell.column === column);
    if (hidden) (details.hiddenValues ??= []).push(hidden);
    let reason = previous.details?.unreadable?.find((cell) => cell.column === column)?.reason;
    if (!isAllowed && typeof value !== 'string' && typeof value !== 'boolean') {
      reason =
        `the number ${quoteValue(getCellText(value))} is merged down from row ${range.firstRow}; set read.mergedCells to ` +
        'fill if it applies to each row, or to blank if it counts once';
    }
    if (reason) (details.unreadable ??= []).push({ column, reason });
  }
}

/** Searches the bytes for the tags, which costs a small fraction of parsing the sheet again. */
async function readRanges(entry: ZipEntry): Promise<CellRange[]> {
  const ranges: CellRange[] = [];
  let tail: Buffer = Buffer.alloc(0);
  for await (const chunk of entry.read()) {
    const bytes = Buffer.concat([tail, chunk]);
    const end = Math.max(bytes.lastIndexOf('>') + 1, bytes.length - MAX_TAG_LENGTH);
    tail = bytes.subarray(end);
    // The rest of the tag's name, from a letter that is rare in a sheet.
    if (!bytes.includes('geCell')) continue;
    for (const [, reference] of bytes.toString('latin1', 0, end).matchAll(MERGE_TAG)) {
      const range = parseRange(reference!);
      if (range && range.lastRow > range.firstRow && ranges.push(range) > MAX_RANGE_COUNT) {
        throw new DataError(
          `the sheet has more than the limit of ${MAX_RANGE_COUNT} merged ranges; set read.mergedCells to blank`,
        );
      }
    }
  }
  return ranges.sort((a, b) => b.firstRow - a.firstRow);
}
