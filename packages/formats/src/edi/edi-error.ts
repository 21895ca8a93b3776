import { DataError, type SourceLocation } from '../data-error.ts';

/** The causes that an acknowledgement has a code for. */
export type EdiErrorKind =
  | 'count'
  | 'control'
  | 'trailer'
  | 'test'
  | 'type'
  | 'unexpectedSegment'
  | 'missingSegment'
  | 'repeatedSegment'
  | 'value';

/** An error in an envelope or a message, with the details that an acknowledgement reports. */
export class EdiError extends DataError {
  readonly kind: EdiErrorKind;
  /** The invalid segment. `position` is 1 for the message header. */
  readonly segment?: { tag: string; position: number };

  constructor(
    kind: EdiErrorKind,
    reason: string,
    location: SourceLocation,
    segment?: { tag: string; position: number },
  ) {
    super(reason, location);
    this.kind = kind;
    this.segment = segment;
  }
}
