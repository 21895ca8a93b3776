import { DataError, withLocation, quoteValue, type SourceLocation } from '../data-error.ts';
import { isDecimal, type Decimal } from '../decimal.ts';
import type { InputShape, ReadContext, RecordBatch, InvalidRecord } from '../format.ts';
import { NumberReader, type DecimalMark } from '../values/numbers.ts';
import {
  createCellReader,
  getCellText,
  isBlank,
  readIdentifier,
  withBlanks,
  type Cell,
  type ReadCell,
} from './cells.ts';
import { getColumnRole } from './column-roles.ts';
import { findHeader } from './header-row.ts';
import { assignColumnNames, matchFields, type Field } from './layout.ts';
import { findValueInHeader, MissingHeaderError } from './missing-header.ts';
import type { TableReadOptions } from './options.ts';
import { compileRecordBuilder, type BuildRecord } from './record-builder.ts';
import { RepeatedHeader } from './repeated-header.ts';
import type { HiddenValue, Row, RowDetails } from './row.ts';
import { TotalDetector, type TotalMatch } from './total-detector.ts';
import { TotalFilter } from './total-filter.ts';

/** The format-specific behaviour of a tabular input. */
export interface TableSource {
  /** `column` counts from 0. */
  getLocation(row: number, column?: { index: number; name: string }): SourceLocation;
  /** The decimal mark that the kind of file implies, if any. */
  defaultDecimal?: DecimalMark;
  /** Rows may end early, as in a spreadsheet. Otherwise a short row is rejected. */
  ragged: boolean;
  /** Pad a short row with blank cells, although the format is not `ragged`. */
  padsShortRows?: boolean;
  /** For a format that honours `usedColumns`: returns all cells of the current row. */
  getAllCells?(): Cell[];
  /** Corrects a number that a typed column has read from text, and that a double cannot hold exactly. */
  correctDecimal?: (value: Decimal) => number | Decimal;
  /** Fills in merged cells. Called for each row below the header in order, with the column names. */
  completeRow?(row: Row, names: readonly (string | undefined)[]): void;
}

/** The size of the sample that is buffered to detect the header and date order, independent of chunk boundaries. */
const SAMPLE_LIMITS = { rows: 1000, characters: 1024 * 1024 };

const dosEndOfFile = '\x1a';

/** Converts the rows of one input to records. Call `add` for each row, and `takeBatch` after each chunk. */
export class TableReader {
  /** Once the header is known: false for the columns whose cells no record needs. */
  usedColumns: boolean[] | undefined;

  #sample: Row[] | undefined = [];
  #sampleLength = 0;
  #previousRow = 0;
  #afterGap = false;
  #names: (string | undefined)[] = [];
  #unnamed: number[] = [];
  #minCellCount = 0;
  #maxCellCount = Infinity;
  #listLength = 0;
  #readers: (ReadCell | undefined)[] = [];
  #build: BuildRecord = (cells, readers) =>
    cells.map((cell, column) => (readers[column] ? readers[column](cell) : cell));
  #header: RepeatedHeader | undefined;
  #types: (string | undefined)[] = [];
  /** Undefined with `totalRow: keep`. */
  #totalDetector: TotalDetector | undefined;
  readonly #totalFilter = new TotalFilter({
    accept: (row) => this.#convert(row.cells, row.number, false, row.details),
    reject: (row, reason) =>
      this.reject(new DataError(reason, this.#source.getLocation(row.number)), this.#toRawRecord(row.cells)),
    skipsTotals: () => this.#options.totalRow === 'skip',
  });
  #records: unknown[] = [];
  #rows: number[] = [];
  #rejected: InvalidRecord[] | undefined;
  readonly #options: TableReadOptions;
  readonly #fields: ReadContext['fields'];
  readonly #shape: InputShape;
  readonly #source: TableSource;

  constructor(options: TableReadOptions, fields: ReadContext['fields'], shape: InputShape, source: TableSource) {
    this.#options = options;
    this.#fields = fields;
    this.#shape = shape;
    this.#source = source;
  }

  /** `cells` may be reused by the caller. Empty rows may be left out where `row` counts rows, not lines. */
  add(cells: Cell[], row: number, details?: RowDetails): void {
    if (isBlank(cells[0]) && cells.every(isBlank)) this.#afterGap = true;
    else if (cells.length === 1 && cells[0] === dosEndOfFile) return;
    else if (this.#sample) this.#bufferSampleRow(this.#sample, cells, row, details);
    else this.#addLaterRow(cells, row, details);
  }

  /** Records a row that the format could not read. */
  reject(error: DataError, raw: unknown): void {
    // If the header row is invalid, the next row must not become the header.
    if (this.#sample?.length === 0 && this.#options.header === true) throw error;
    (this.#rejected ??= []).push({ error, raw });
  }

  takeBatch(last: boolean): RecordBatch {
    if (last && this.#sample) this.#processSample(this.#sample, true);
    if (last) this.#totalFilter.endTable();
    const rows = this.#rows;
    const batch: RecordBatch = { records: this.#records, placeOf: (index) => this.#source.getLocation(rows[index]!) };
    if (this.#rejected)
      batch.rejected = this.#rejected.sort((a, b) => (a.error.place?.line ?? 0) - (b.error.place?.line ?? 0));
    [this.#records, this.#rows, this.#rejected] = [[], [], undefined];
    return batch;
  }

  /** Whether some added rows have not been converted yet. */
  get hasBufferedRows(): boolean {
    return this.#sample !== undefined || this.#totalFilter.hasBufferedRows;
  }

  /** The state accumulated since the header, for `SplitPoint.state`. */
  get state(): string {
    return this.#shape.numbers!.state + (this.#totalDetector?.state ?? '');
  }

  #bufferSampleRow(sampleRows: Row[], cells: Cell[], row: number, details?: RowDetails): void {
    if (typeof this.#options.header === 'number' && row < this.#options.header) return;
    const afterGap = this.#afterGap || (this.#source.ragged && row > this.#previousRow + 1);
    sampleRows.push({ cells: cells.slice(), number: row, afterGap, details });
    this.#afterGap = false;
    this.#previousRow = row;
    for (const cell of cells) this.#sampleLength += typeof cell === 'string' ? cell.length + 1 : 8;
    if (sampleRows.length >= SAMPLE_LIMITS.rows || this.#sampleLength >= SAMPLE_LIMITS.characters)
      this.#processSample(sampleRows, false);
  }

  #processSample(sampleRows: Row[], isComplete: boolean): void {
    this.#sample = undefined;
    const { header, columns = {} } = this.#options;
    let rows = sampleRows;
    if (header === false) {
      const typed = Object.entries(columns).map(([key, type]) => ({ key, column: Number(key) - 1, type }));
      const named = typed.find(({ column }) => !Number.isInteger(column) || column < 0);
      if (named)
        throw new DataError(`with header: false, columns go by their number from 1, not ${quoteValue(named.key)}`);
      // A spreadsheet leaves out the blank cells at the end of a row.
      if (this.#source.ragged) this.#listLength = Math.max(0, ...rows.map((row) => row.cells.length));
      this.#createReaders(typed, rows);
    } else if (Array.isArray(header)) {
      this.#useHeader(header, rows, this.#source.getLocation(1));
    } else {
      if (sampleRows.length === 0) throw new DataError('the input has no header row');
      const headerIndex = header === true ? this.#findHeaderIndex(sampleRows) : 0;
      rows = sampleRows.slice(headerIndex + 1);
      if (this.#options.repeatedHeader === 'skip') this.#header = new RepeatedHeader(sampleRows[headerIndex]!.cells);
      const headings = sampleRows[headerIndex]!.cells.map((cell) => getCellText(cell).trim());
      // A spreadsheet leaves out the empty headings at the end of the row.
      if (this.#source.ragged) for (const { cells } of rows) while (headings.length < cells.length) headings.push('');
      this.#useHeader(headings, rows, this.#source.getLocation(sampleRows[headerIndex]!.number));
    }
    this.#addSample(rows, isComplete);
  }

  #findHeaderIndex(rows: Row[]): number {
    const { index, isNamed } = findHeader(rows, [
      ...this.#fields.required,
      ...Object.keys(this.#options.columns ?? {}),
    ]);
    const value = isNamed ? undefined : findValueInHeader(rows, index);
    if (value === undefined) return index;
    throw new MissingHeaderError(value, rows[index]!.cells.length, this.#source.getLocation(rows[index]!.number));
  }

  #useHeader(headings: string[], rows: Row[], location: SourceLocation): void {
    const names = assignColumnNames(headings, (column) => rows.some((row) => !isBlank(row.cells[column])));
    let fields: Field[];
    try {
      fields = matchFields(names, this.#fields, this.#options.columns);
    } catch (error) {
      throw withLocation(error, location);
    }
    this.#names = names;
    this.#shape.columns = names.filter((name) => name !== undefined);
    this.#minCellCount = names.findLastIndex((name) => name !== undefined) + 1;
    this.#unnamed = names.flatMap((name, column) =>
      name === undefined && column < this.#minCellCount ? [column] : [],
    );
    // An extra blank cell is harmless if every row has it. In a single row, it indicates an unquoted delimiter.
    if (!this.#source.ragged)
      this.#maxCellCount = Math.max(
        names.length,
        rows.reduce((count, row) => Math.min(count, row.cells.length), Infinity),
      );
    this.usedColumns = names.map((name) => name === undefined);
    for (const { column } of fields) this.usedColumns[column] = true;
    this.#createReaders(fields, rows);
    for (const { column, type } of fields) {
      if ((type && this.#types[column] !== 'number') || getColumnRole(names[column]!) !== 'identifier') continue;
      const readNumber = this.#readers[column];
      this.#readers[column] = type ? (cell) => readNumber!(readIdentifier(cell)) : readIdentifier;
    }
    this.#build = compileRecordBuilder(fields, this.#readers);
  }

  #createReaders(fields: Field[], rows: Row[]): void {
    const numbers = new NumberReader(this.#options.decimal, this.#source.defaultDecimal);
    this.#shape.numbers = numbers;
    this.#shape.dateOrder = this.#options.dateOrder;
    for (const { column, type } of fields) {
      if (!type) continue;
      this.#types[column] = typeof type === 'string' ? type : type.type;
      const sample = this.#types[column].startsWith('date') ? rows.map((row) => row.cells[column] ?? '') : [];
      try {
        const read = withBlanks(
          createCellReader(type, numbers, this.#options.dateOrder, sample, column),
          this.#options.blanks,
        );
        const correct = this.#types[column] === 'number' ? this.#source.correctDecimal : undefined;
        this.#readers[column] = !correct
          ? read
          : (cell) => {
              const value = read(cell);
              return typeof value === 'object' && isDecimal(value) ? correct(value) : value;
            };
      } catch (error) {
        throw withLocation(error, this.#getCellLocation(rows[0]!.number, column));
      }
    }
  }

  /** Converts the sample `rows`. Unless the input `isComplete`, prepares total detection for later rows. */
  #addSample(rows: Row[], isComplete: boolean): void {
    const columnCount = this.#names.length || Math.max(0, ...rows.map((row) => row.cells.length));
    const detector =
      this.#options.totalRow === 'keep' ? undefined : new TotalDetector(rows, columnCount, this.#options.decimal);
    this.#totalDetector = detector;
    for (const row of rows) {
      this.#source.completeRow?.(row, this.#names);
      if (this.#endsTable(row.cells, row.number, false)) detector?.startGroup();
      else this.#totalFilter.add(row, detector?.matchSampleRow(row.cells, row.details?.isTotal ?? false));
    }
    if (isComplete || !detector) return;
    detector.endSample();
    // Labels are found alike whichever columns the profile uses.
    if (this.usedColumns && this.#source.getAllCells)
      for (const column of detector.labelColumns) this.usedColumns[column] = true;
  }

  #addLaterRow(cells: Cell[], number: number, details?: RowDetails): void {
    if (this.#source.completeRow) {
      const row = { cells, number, details };
      this.#source.completeRow(row, this.#names);
      details = row.details;
    }
    if (this.#endsTable(cells, number, true)) return;
    const detector = this.#totalDetector;
    if (!detector || !(details?.isTotal || this.#totalFilter.hasBufferedRows || detector.mayMatch(cells))) {
      return this.#convert(cells, number, true, details);
    }
    const allCells = this.#source.getAllCells?.() ?? cells;
    const match: TotalMatch = details?.isTotal ? 'total' : detector.matchLaterRow(allCells);
    this.#totalFilter.add({ cells: allCells, number, details }, match);
  }

  /** Ends the current table if the row is a repeated header. */
  #endsTable(cells: Cell[], row: number, isCurrent: boolean): boolean {
    if (!this.#header?.mayStartWith(cells[0]!) || !this.#isHeader(cells, row, isCurrent)) return false;
    this.#totalFilter.endTable();
    return true;
  }

  #isHeader(cells: Cell[], row: number, isCurrent: boolean): boolean {
    const comparison = this.#header!.compare((isCurrent && this.#source.getAllCells?.()) || cells);
    if (comparison !== 'reordered') return comparison === 'same';
    throw new DataError(
      'the header comes again with its columns in another order; send the tables apart, or set read.repeatedHeader to keep',
      this.#source.getLocation(row),
    );
  }

  #convert(cells: Cell[], row: number, isCurrent: boolean, details?: RowDetails): void {
    if (details?.hiddenValues) cells = this.#applyHiddenValues(cells, details.hiddenValues);
    const cellError = details?.unreadable?.find(({ column }) => this.usedColumns?.[column] ?? true);
    if (cellError)
      return this.reject(
        new DataError(cellError.reason, this.#getCellLocation(row, cellError.column)),
        this.#toRawRecord(cells),
      );
    try {
      if (cells.length !== this.#minCellCount || this.#unnamed.length > 0) this.#normalizeWidth(cells);
      this.#records.push(this.#build(cells, this.#readers));
      this.#rows.push(row);
    } catch (error) {
      const fullRow = (isCurrent && this.#source.getAllCells?.()) || cells;
      this.reject(this.#locateError(error, cells, row), this.#toRawRecord(fullRow));
    }
  }

  /** Gives a typed column the stored value of a cell, where that has the column's type. */
  #applyHiddenValues(shown: Cell[], hiddenValues: HiddenValue[]): Cell[] {
    const cells = shown.slice();
    for (const { column, value } of hiddenValues) {
      const type = this.#types[column];
      if (typeof value === 'number') cells[column] = type === 'integer' || type === 'number' ? value : cells[column]!;
      else if (type === 'datetime') cells[column] = value;
      else if (type === 'date') cells[column] = value.slice(0, 10);
    }
    return cells;
  }

  #normalizeWidth(cells: Cell[]): void {
    if (this.#options.header === false) {
      while (cells.length < this.#listLength) cells.push('');
      return;
    }
    const width = this.#minCellCount;
    const describeCounts = (): string =>
      `the row has ${cells.length} ${cells.length === 1 ? 'cell' : 'cells'} but the header has ${width}`;
    if (cells.length > this.#maxCellCount || cells.some((cell, column) => column >= width && !isBlank(cell))) {
      const hint = this.#source.ragged ? 'give the column a heading' : 'quote values that hold the delimiter';
      throw new DataError(`${describeCounts()}; ${hint}, or set read.header to the header's line`);
    }
    if (cells.length < width && !this.#source.ragged && !this.#source.padsShortRows) {
      throw new DataError(`${describeCounts()}; if the input is not cut off, set read.shortRows to pad`);
    }
    while (cells.length < width) cells.push('');
    const stray = this.#unnamed.find((column) => !isBlank(cells[column]));
    if (stray !== undefined) {
      throw new DataError(`${quoteValue(getCellText(cells[stray]))} stands in column ${stray + 1}, which has no name`);
    }
  }

  /** Finds the invalid cell by converting each again, so that valid rows need no position tracking. */
  #locateError(error: unknown, cells: Cell[], row: number): DataError {
    const cellError = withLocation(error, this.#source.getLocation(row));
    for (const [column, cell] of cells.entries()) {
      try {
        this.#readers[column]?.(cell);
      } catch (readError) {
        if (readError instanceof DataError && readError.reason === cellError.reason)
          return withLocation(readError, this.#getCellLocation(row, column));
      }
    }
    return cellError;
  }

  #getCellLocation(row: number, index: number): SourceLocation {
    return this.#source.getLocation(row, { index, name: this.#names[index] ?? String(index + 1) });
  }

  #toRawRecord(cells: Cell[]): unknown {
    if (cells.length !== this.#minCellCount || this.#unnamed.length > 0) return cells.slice();
    return Object.fromEntries(cells.map((cell, column) => [this.#names[column], cell]));
  }
}
