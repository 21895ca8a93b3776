import type { Cell } from './cells.ts';

/** A row that is not empty, with its line or row number. */
export interface Row {
  cells: Cell[];
  number: number;
  /** An empty row precedes it. */
  afterGap?: boolean;
  details?: RowDetails;
}

/** Spreadsheet metadata of a row, beyond its displayed values. Most rows have none. */
export interface RowDetails {
  unreadable?: UnreadableCell[];
  hiddenValues?: HiddenValue[];
  /** The row sums its own column with a formula, or is the totals row of a table. */
  isTotal?: boolean;
}

/** A cell with no usable value, such as `#DIV/0!`. It rejects its row only if a record needs its column. */
export interface UnreadableCell {
  column: number;
  reason: string;
}

/** The stored value of a cell whose number format shows something else. A column of a matching type reads it. */
export interface HiddenValue {
  column: number;
  /** An ISO date and time, or the number behind a digit mask. */
  value: string | number;
}
