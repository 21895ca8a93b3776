import { getCellKind } from './cell-kinds.ts';
import { isBlank } from './cells.ts';
import type { Row } from './row.ts';
import type { TotalMatch } from './total-detector.ts';

const MAX_NOTE_COUNT = 30;
const AMBIGUOUS_REASON =
  'the row has the blank cells of earlier totals, but may be a record; set read.totalRow to keep, and remove totals ' +
  'with a filter step';

interface RowOutput {
  accept(row: Row): void;
  reject(row: Row, reason: string): void;
  skipsTotals(): boolean;
}

/** Applies `read.totalRow`. A total is buffered, with any notes below it, until it is known whether they end the table. */
export class TotalFilter {
  readonly #output: RowOutput;
  #buffered: { total: Row; match: TotalMatch; notes: Row[] } | undefined;

  constructor(output: RowOutput) {
    this.#output = output;
  }

  get hasBufferedRows(): boolean {
    return this.#buffered !== undefined;
  }

  add(row: Row, match: TotalMatch): void {
    const buffered = this.#buffered;
    if (buffered) {
      if (!match && buffered.notes.length < MAX_NOTE_COUNT && isNote(row)) return void buffered.notes.push(row);
      this.#buffered = undefined;
      if (buffered.match === 'total') this.#removeTotal(buffered.total, 'the row');
      else this.#output.accept(buffered.total);
      for (const note of buffered.notes) this.#output.accept(note);
    }
    if (match === undefined) this.#output.accept(row);
    else if (match === 'ambiguous') this.#output.reject(row, AMBIGUOUS_REASON);
    else this.#buffered = { total: row, match, notes: [] };
  }

  endTable(): void {
    if (!this.#buffered) return;
    const { total, notes } = this.#buffered;
    this.#buffered = undefined;
    this.#removeTotal(total, notes.length === 0 ? 'the last row' : 'the row');
    for (const note of notes) this.#remove(note, 'the row looks like a note below the totals');
  }

  #removeTotal(row: Row, subject: string): void {
    this.#remove(row, `${subject} looks like totals`);
  }

  #remove(row: Row, cause: string): void {
    if (this.#output.skipsTotals()) return;
    this.#output.reject(row, `${cause} rather than a record; set read.totalRow to skip or keep`);
  }
}

/** One cell of text, or a label and its value such as `Printed:,2027-01-05`. */
function isNote({ cells }: Row): boolean {
  const [first, ...others] = cells.filter((cell) => !isBlank(cell));
  if (typeof first !== 'string' || getCellKind(first) !== 'text') return false;
  return others.length === 0 || (others.length === 1 && first.trimEnd().endsWith(':'));
}
