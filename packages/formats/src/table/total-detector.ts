import { inferDecimalMark, type DecimalMark } from '../values/numbers.ts';
import { getCellText, isBlank, type Cell } from './cells.ts';
import { ColumnSums, getCellAmount } from './column-sums.ts';
import type { Row } from './row.ts';
import { mayBeTotalLabel, parseTotalLabel, type TotalLabel } from './total-labels.ts';

/**
 * `total-if-last` is a record unless it ends its table. `ambiguous` resembles earlier totals, but has too little
 * evidence to be skipped. Undefined is a record.
 */
export type TotalMatch = 'total' | 'total-if-last' | 'ambiguous' | undefined;

/** A key column is blank in at most this share of the records. */
const MAX_KEY_BLANK_SHARE = 0.05;
/** In a row without blank keys, a label is searched for in this many columns. */
const LABEL_COLUMN_COUNT = 3;
const MAX_PATTERN_COUNT = 1000;

/** The cells of a row that has a label or a blank key cell, by their part in the evidence. */
interface Candidate {
  label?: TotalLabel & { column: number };
  blankKeys: number[];
  /** The numbers other than zero. */
  amounts: { column: number; value: number }[];
  /** The cells that are neither blank, numbers nor the label. */
  texts: { column: number; text: string }[];
}

/**
 * Recognizes total and subtotal rows. A row needs a label or a blank key cell, and numbers that are sums.
 *
 * Sums are checked in the sample, which is the first rows of the input. A later row is compared with the sample's
 * totals and magnitudes only, so that its result does not depend on rows that another thread converts.
 */
export class TotalDetector {
  /** The columns that `mayMatch` reads. Set by `endSample`. */
  readonly labelColumns: number[] = [0];
  #keyColumns: number[] = [];

  readonly #sample: readonly Row[];
  readonly #explicitMark: DecimalMark | undefined;
  readonly #records: Cell[][] = [];
  readonly #blankCounts: number[];
  /** Indexes in `#records` at which a sum may start: 0, and after each total or repeated header. */
  readonly #groupStarts = new Set([0]);
  /** The layouts of the totals so far. */
  readonly #patterns = new Set<string>();
  #mark: DecimalMark | undefined;
  #columnSums: ColumnSums | undefined;

  constructor(sample: readonly Row[], columnCount: number, decimalMark: DecimalMark | undefined) {
    this.#sample = sample;
    this.#explicitMark = decimalMark;
    this.#blankCounts = Array.from({ length: columnCount }, () => 0);
  }

  /** The layouts of the totals found so far, for `SplitPoint.state`. */
  get state(): string {
    return [...this.#patterns].join('\n');
  }

  /** Call for each row of the sample in order, except for repeated headers. */
  matchSampleRow(cells: Cell[], isMarkedTotal: boolean): TotalMatch {
    const blankCounts = this.#blankCounts;
    let hasBlank = false;
    let hasEvidence = false;
    for (let column = 0; column < blankCounts.length; column++) {
      if (isBlank(cells[column])) {
        hasBlank = true;
        hasEvidence ||= this.#isKey(column);
      } else if (column < LABEL_COLUMN_COUNT) hasEvidence ||= isLabel(cells[column]);
    }
    const candidate = hasEvidence ? this.#parseCandidate(cells) : undefined;
    const match = isMarkedTotal ? 'total' : candidate && this.#matchBySums(candidate, cells);
    if (match === 'total') {
      this.startGroup();
      if (candidate && !isMarkedTotal) this.#addPattern(candidate);
      return match;
    }
    this.#records.push(cells);
    if (!hasBlank) return match;
    for (let column = 0; column < blankCounts.length; column++) if (isBlank(cells[column])) blankCounts[column]!++;
    return match;
  }

  startGroup(): void {
    this.#groupStarts.add(this.#records.length);
  }

  /** Chooses the few columns that are inspected in every later row. */
  endSample(): void {
    const keyColumns = [...this.#blankCounts.keys()].filter((column) => this.#isKey(column));
    this.#keyColumns = [...new Set([...this.#keyColumns, ...keyColumns.slice(0, 2)])];
    const textColumn = this.#records[0]?.findIndex((cell) => typeof cell === 'string' && /\p{L}/u.test(cell)) ?? -1;
    if (textColumn !== -1 && !this.labelColumns.includes(textColumn)) this.labelColumns.push(textColumn);
  }

  /** Whether a row after the sample is worth a call of `matchLaterRow`. Runs for every row. */
  mayMatch(cells: readonly Cell[]): boolean {
    const keyColumns = this.#keyColumns;
    const { labelColumns } = this;
    for (let index = 0; index < keyColumns.length; index++) {
      const cell = cells[keyColumns[index]!];
      if (typeof cell === 'string' ? cell.length === 0 : cell === undefined) return true;
    }
    for (let index = 0; index < labelColumns.length; index++) if (isLabel(cells[labelColumns[index]!])) return true;
    return false;
  }

  matchLaterRow(cells: readonly Cell[]): TotalMatch {
    const candidate = this.#parseCandidate(cells);
    if (!candidate) return undefined;
    const { label, blankKeys, amounts, texts } = candidate;
    if (amounts.length > 0 && this.#patterns.has(getPattern(candidate))) {
      return label || texts.length === 0 ? 'total' : 'ambiguous';
    }
    const isSparse = label ? blankKeys.length > texts.length : texts.length === 0;
    const isLarge = amounts.some(({ column, value }) => this.#sums.reachesSum(column, value));
    if (amounts.length > 0 && (label ? isSparse || (isLarge && texts.length === 0) : isSparse && isLarge)) {
      if (label) this.#addPattern(candidate);
      return 'total';
    }
    const mayBeSum = isLarge || (texts.length === 0 && amounts.some(({ column }) => this.#sums.hasMixedSigns(column)));
    return mayBeSum && label?.kind !== 'qualified' ? 'total-if-last' : this.#matchByLabel(candidate, cells);
  }

  get #decimalMark(): DecimalMark {
    return (this.#mark ??= this.#explicitMark ?? inferDecimalMark(this.#sample.values().flatMap((row) => row.cells)));
  }

  get #sums(): ColumnSums {
    return (this.#columnSums ??= new ColumnSums(this.#records, this.#decimalMark));
  }

  #isKey(column: number): boolean {
    return this.#blankCounts[column]! <= this.#records.length * MAX_KEY_BLANK_SHARE;
  }

  #parseCandidate(cells: readonly Cell[]): Candidate | undefined {
    const candidate: Candidate = { blankKeys: [], amounts: [], texts: [] };
    for (let column = 0; column < this.#blankCounts.length; column++) {
      const cell = cells[column];
      if (isBlank(cell)) {
        if (this.#isKey(column)) candidate.blankKeys.push(column);
        continue;
      }
      const value = getCellAmount(cell, this.#decimalMark);
      const label = value === undefined && !candidate.label ? parseTotalLabel(getCellText(cell)) : undefined;
      if (label) candidate.label = { ...label, column };
      else if (value === undefined) candidate.texts.push({ column, text: getCellText(cell) });
      else if (value !== 0) candidate.amounts.push({ column, value });
    }
    return candidate.label || candidate.blankKeys.length > 0 ? candidate : undefined;
  }

  #matchBySums(candidate: Candidate, cells: readonly Cell[]): TotalMatch {
    const { label, blankKeys, amounts } = candidate;
    if (amounts.length === 0) return this.#matchByLabel(candidate, cells);
    const isKnown = this.#patterns.has(getPattern(candidate));
    const isSparseAndLabelled = label !== undefined && blankKeys.length > 0;
    if (isSparseAndLabelled && (isKnown || label.kind === 'explicit')) return 'total';

    // A total above its records sums the rest of the sample.
    const isFirst = this.#records.length === 0;
    const rows = isFirst && label ? this.#getUnlabelledRows() : this.#records;
    const sums = isFirst ? new ColumnSums(rows, this.#decimalMark) : this.#sums;
    const startIndexes = [...this.#groupStarts];
    // The group before this one may have had no subtotal.
    if (isSparseAndLabelled) startIndexes.push(rows.findLastIndex((row) => row[0] !== rows.at(-1)![0]) + 1);
    const isTotal = startIndexes.some((startIndex) => {
      const summed = amounts.filter(({ column, value }) => sums.equalsSum(column, value, startIndex));
      return summed.length > 0 && isConclusive(candidate, summed, rows.length - startIndex, rows.at(-1)!, isKnown);
    });
    return isTotal ? 'total' : this.#matchByLabel(candidate, cells);
  }

  /** For a row whose numbers are inconclusive. */
  #matchByLabel({ label, blankKeys, texts }: Candidate, cells: readonly Cell[]): TotalMatch {
    if (!label || label.kind === 'qualified' || this.#blankCounts.length < 2) return undefined;
    const isAlone = cells.every((cell, column) => column === label.column || isBlank(cell));
    const isSparse = blankKeys.length > texts.length || (label.kind === 'explicit' && texts.length === 0);
    return isAlone || isSparse ? 'total-if-last' : undefined;
  }

  #getUnlabelledRows(): Cell[][] {
    return this.#sample.map((row) => row.cells).filter((cells) => !cells.some(isLabel));
  }

  #addPattern(candidate: Candidate): void {
    if (this.#patterns.size >= MAX_PATTERN_COUNT) return;
    this.#patterns.add(getPattern(candidate));
    const [columns, column] = candidate.blankKeys.length
      ? [this.#keyColumns, candidate.blankKeys[0]!]
      : [this.labelColumns, candidate.label!.column];
    if (!columns.includes(column)) columns.push(column);
  }
}

function isLabel(cell: Cell | undefined): boolean {
  return typeof cell === 'string' && mayBeTotalLabel(cell) && parseTotalLabel(cell) !== undefined;
}

function getPattern({ label, blankKeys, texts }: Candidate): string {
  return `${label?.column} ${label?.pattern} ${blankKeys.join()} ${texts.length}`;
}

/**
 * Whether the `summed` amounts, which equal the sums of `rowCount` rows, are more than a coincidence such as the
 * quantities 1, 2, 3. The more a row resembles a record, the more is required. `isKnown`: an earlier total had its layout.
 */
function isConclusive(
  { label, blankKeys, amounts, texts }: Candidate,
  summed: Candidate['amounts'],
  rowCount: number,
  previous: readonly Cell[],
  isKnown: boolean,
): boolean {
  const isNontrivial = summed.some(({ value }) => Math.abs(value) >= 10 || !Number.isInteger(value));
  // A subtotal may repeat the key of its group.
  const newTexts = texts.filter(({ column, text }) => text !== previous[column]);
  if (rowCount === 1) {
    if (summed.length < amounts.length) return false;
    if (label) return blankKeys.length > 0 || newTexts.length === 0;
    return isKnown ? newTexts.length === 0 : texts.length === 0 && (isNontrivial || blankKeys.length > 1);
  }

  // Other numbers may be averages or counts, but a single small match may be that of the invoice numbers 1, 2, 3.
  const hasManyDigits = summed.some(({ value }) => /[1-9]\d+[1-9]/.test(String(value).replace('.', '')));
  const isMajority = summed.length * 2 > amounts.length;
  if (!isMajority && !hasManyDigits && !(isNontrivial && summed.at(-1) === amounts.at(-1))) return false;

  const isImprobable = hasManyDigits || (isNontrivial && (rowCount > 2 || summed.length > 1));
  if (!label)
    return texts.length === 0 || (newTexts.length === 0 ? isNontrivial : newTexts.length === 1 && isImprobable);
  if (blankKeys.length > 0 || isKnown || label.kind === 'explicit') return true;
  const maskDigits = (text: string): string => text.replace(/\d+/g, '0');
  const hasRecordKey = newTexts.some(
    ({ column, text }) => maskDigits(text) === maskDigits(getCellText(previous[column])),
  );
  if (hasRecordKey) return isImprobable;
  return isNontrivial || (label.kind === 'bare' && newTexts.length === 0);
}
