import { redactText } from './redaction.ts';

/** A position in an input. */
export interface SourceLocation {
  /** The form used in error messages: `line 14, column "qty"`, `segment 7 (QTY)`, `sheet "Orders", cell B4`. */
  text: string;
  line?: number;
}

/** The input is invalid, so a retry would fail the same way. `place` is the plugin API's name for its location. */
export class DataError extends Error {
  override name = 'DataError';
  readonly reason: string;
  readonly place?: SourceLocation;

  constructor(reason: string, location?: SourceLocation) {
    super(location ? `${location.text}: ${reason}` : reason);
    this.reason = reason;
    this.place = location;
  }
}

export function createLineLocation(line: number): SourceLocation {
  return { text: `line ${line}`, line };
}

/** Formats `value` for an error message: quoted, on one line, and truncated. */
export function quoteValue(value: string): string {
  return JSON.stringify(value.length > 60 ? redactText(value, 60) : value);
}

/** Adds a location to a `DataError` that has none. Rethrows any other error. */
export function withLocation(error: unknown, location: SourceLocation): DataError {
  if (!(error instanceof DataError)) throw error;
  return error.place ? error : new DataError(error.reason, location);
}
