import { DataError, quoteValue, type SourceLocation } from '../data-error.ts';
import { parseExactNumber } from '../decimal.ts';
import { limits, createRecordTooLargeError } from '../limits.ts';
import type { Cell } from '../table/cells.ts';
import type { Row, RowDetails } from '../table/row.ts';
import { RichText, unescapeCellText } from './cell-text.ts';
import type { Attributes, PartListener } from './xml-tokenizer.ts';
import { formatSerial, getHiddenValue, type Display } from './number-formats.ts';
import { parseColumnIndex, createSheetLocation } from './references.ts';
import { removeRoundingError } from './rounding-error.ts';
import type { Worksheet } from './workbook.ts';

/** Rows are padded to the widest, so a few distant cells could make a small file very slow to read. */
const MAX_AREA = 200_000_000;

export type ErrorCells = 'refuse' | 'text' | 'blank';

/** Turns the XML of a worksheet into rows of cells. */
export class SheetRows implements PartListener {
  private row = 0;
  private cells: Cell[] | undefined;
  private details: RowDetails | undefined;
  private characters = 0;
  private maxWidth = 0;
  private area = 0;
  private column = -1;
  private type: string | undefined;
  private style: string | undefined;
  private value = '';
  private inValue = false;
  private hasFormula = false;
  private inFormula = false;
  private formula = '';
  private sharedFormulaId: string | undefined;
  /** A cell that shares a formula has only its id. */
  private readonly sharedTotalIds = new Set<string | undefined>();
  private hasInlineText = false;
  private readonly inline = new RichText();
  readonly #sheet: Worksheet;
  private readonly errorCells: ErrorCells;
  readonly #onRow: (row: Row) => void;

  constructor(sheet: Worksheet, errorCells: ErrorCells, onRow: (row: Row) => void) {
    this.#sheet = sheet;
    this.errorCells = errorCells;
    this.#onRow = onRow;
  }

  open(name: string, attributes: Attributes): void {
    if (name === 'row') this.openRow(attributes.r);
    else if (!this.cells) return;
    else if (name === 'c') this.openCell(attributes);
    else if (name === 'v') this.inValue = true;
    else if (name === 'f') this.openFormula(attributes.si);
    else if (name === 'is') this.hasInlineText = true;
    else this.inline.open(name);
  }

  text(text: string): void {
    if (!this.cells) return;
    if ((this.characters += text.length) > limits.recordSize) throw createRecordTooLargeError(this.getLocation());
    if (this.inValue) this.value += text;
    else if (this.inFormula) this.formula += text;
    else this.inline.text(text);
  }

  close(name: string): void {
    if (!this.cells) return;
    if (name === 'v') this.inValue = false;
    else if (name === 'c') this.closeCell(this.cells);
    else if (name === 'f') this.closeFormula();
    else if (name === 'row') {
      if (this.cells.length > 0) this.closeRow(this.cells);
      this.cells = this.details = undefined;
    } else this.inline.close(name);
  }

  private openRow(reference: string | undefined): void {
    const row = reference === undefined ? this.row + 1 : Number(reference);
    if (!Number.isInteger(row) || row <= this.row) {
      throw new DataError(`the sheet is damaged: row ${quoteValue(reference!)} follows`, this.getLocation());
    }
    this.row = row;
    this.cells = [];
    this.column = -1;
    this.characters = 0;
  }

  private closeRow(cells: Cell[]): void {
    this.maxWidth = Math.max(this.maxWidth, cells.length);
    if ((this.area += this.maxWidth) > MAX_AREA) {
      throw new DataError(`the table spans more than the limit of ${MAX_AREA} cells`, this.getLocation());
    }
    if (this.#sheet.totalRows.has(this.row)) (this.details ??= {}).isTotal = true;
    this.#onRow({ cells, number: this.row, details: this.details });
  }

  private openFormula(sharedId: string | undefined): void {
    this.hasFormula = this.inFormula = true;
    this.formula = '';
    this.sharedFormulaId = sharedId;
  }

  private closeFormula(): void {
    this.inFormula = false;
    const { formula, sharedFormulaId } = this;
    if (formula === '' ? !this.sharedTotalIds.has(sharedFormulaId) : !isTotalFormula(formula, this.row, this.column))
      return;
    (this.details ??= {}).isTotal = true;
    if (sharedFormulaId !== undefined) this.sharedTotalIds.add(sharedFormulaId);
  }

  private openCell({ r: reference, t: type, s: style }: Attributes): void {
    const column = reference === undefined ? this.column + 1 : parseColumnIndex(reference);
    if (column <= this.column || column >= limits.columns) {
      throw new DataError(
        `the sheet is damaged: the cell ${quoteValue(reference ?? '')} is out of place`,
        this.getLocation(),
      );
    }
    this.column = column;
    this.type = type;
    this.style = style;
    this.value = '';
    this.hasFormula = this.hasInlineText = false;
  }

  private closeCell(cells: Cell[]): void {
    let cell: Cell;
    try {
      cell = this.parseCell();
    } catch (error) {
      if (!(error instanceof DataError)) throw error;
      ((this.details ??= {}).unreadable ??= []).push({ column: this.column, reason: error.reason });
      cell = this.value || '#';
    }
    // Cells that are only formatted may reach to the sheet's last column.
    if (cell === '') return;
    while (cells.length < this.column) cells.push('');
    cells.push(cell);
  }

  private parseCell(): Cell {
    const { type, value } = this;
    if (this.hasInlineText) return this.inline.takeText();
    if (type === 'str' || type === 'inlineStr') return unescapeCellText(value);
    if (value === '') {
      if (!this.hasFormula) return '';
      throw new DataError('the formula has no saved result; open the workbook in a spreadsheet program and save it');
    }
    switch (type) {
      case 's': {
        const text = this.#sheet.sharedStrings[Number(value)];
        if (text === undefined) throw new DataError(`the workbook is damaged: it lacks the text ${quoteValue(value)}`);
        return text;
      }
      case 'b':
        return value === '1' || value === 'true';
      case 'e':
        if (this.errorCells !== 'refuse') return this.errorCells === 'text' ? value : '';
        throw new DataError(`the cell shows the error ${quoteValue(value)}; fix it, or set read.errorCells`);
      case 'd':
        if (this.#sheet.displays[Number(this.style ?? 0)]?.kind !== 'date') return value;
        this.addHiddenValue(value);
        return value.split('T')[0]!;
      default:
        return this.parseNumber(value);
    }
  }

  private parseNumber(text: string): Cell {
    const number = Number(text);
    if (!Number.isFinite(number) || text.trim() === '') throw new DataError(`${quoteValue(text)} is not a number`);
    const display = this.#sheet.displays[Number(this.style ?? 0)];
    if (text.length > 15 && /^-?\d+$/.test(text) && !Number.isSafeInteger(number)) return parseExactNumber(text);
    if (display && display.kind !== 'digits') return this.applyDisplay(number, display);
    const value = text.length > 15 ? removeRoundingError(number, this.hasFormula) : number;
    return display ? this.applyDisplay(value, display) : value;
  }

  private applyDisplay(number: number, display: Display): Cell {
    const cell = formatSerial(number, display, this.#sheet.dateSystem);
    const hidden = getHiddenValue(number, display, this.#sheet.dateSystem);
    if (hidden !== undefined) this.addHiddenValue(hidden);
    return cell;
  }

  private addHiddenValue(value: string | number): void {
    ((this.details ??= {}).hiddenValues ??= []).push({ column: this.column, value });
  }

  private getLocation(): SourceLocation {
    return createSheetLocation(this.#sheet.name, this.row);
  }
}

const REFERENCE = /\$?([A-Z]{1,3})\$?(\d+)\b/g;
/** What may remain of a sum without its references: calls of summing functions, and `+`. */
const SUM_SYNTAX = /^(?:(?:SUM|ROUND)\(|(?:SUBTOTAL|(?:_xlfn\.)?AGGREGATE)\((?:9|109)(?:,\d)?|,\d\)|[\s+,:()])*$/i;
/** The formula that Excel puts in a table's totals row. */
const TABLE_TOTAL = /^SUBTOTAL\(1\d\d,\s*[^[\]!(),]*\[[^[\]@#]+\]\)$/i;

/**
 * Whether `formula`, in the cell at `row` and `column` (from 0), does nothing but add other rows of its own column.
 * A sum across the row, a running balance and a share of a sum all refer to another column.
 */
function isTotalFormula(formula: string, row: number, column: number): boolean {
  let referenceCount = 0;
  REFERENCE.lastIndex = 0;
  for (let match; (match = REFERENCE.exec(formula)); referenceCount++) {
    if (parseColumnIndex(match[1]!) !== column || Number(match[2]) === row) return TABLE_TOTAL.test(formula);
  }
  if (referenceCount === 0) return TABLE_TOTAL.test(formula);
  return (referenceCount > 1 || /SUM|SUBTOTAL/i.test(formula)) && SUM_SYNTAX.test(formula.replace(REFERENCE, ''));
}
