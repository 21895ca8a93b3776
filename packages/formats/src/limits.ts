import { resourceLimits } from 'node:worker_threads';
import { DataError, type SourceLocation } from './data-error.ts';

/** The limits on values suit the default `threadMemory` of 512 MiB, and shrink with a smaller heap. */
const heapScale = Math.min(1, (resourceLimits.maxOldGenerationSizeMb ?? 512) / 512);

/** Input that exceeds a limit is rejected, so that it cannot exhaust a job thread's heap or stack. */
export const limits = {
  /** Characters in one record: a row, a line, a message, or a document that is not streamed. */
  recordSize: 32 * 1024 * 1024,
  /** Values in one JSON record, weighted by their memory in `value-count.ts`. */
  jsonValues: Math.floor(10_000_000 * heapScale),
  /** Elements and attributes in one XML record, weighted by their memory in `node-count.ts`. */
  xmlNodes: Math.floor(4_000_000 * heapScale),
  /** Bytes of JSON or XML that are written per batch. Indentation, names and exponents can multiply a record's size. */
  outputSize: 256 * 1024 * 1024,
  /** Levels of lists, objects or elements inside each other. */
  nesting: 256,
  /** Cells in one row, as in a spreadsheet. */
  columns: 16_384,
  /** Characters in a numeral, and the size of its exponent: decimals are written out in full. */
  digits: 1000,
  /** Characters that the entities of an XML document may expand to in all. */
  entityExpansion: 4_000_000,
  /** Entities that an XML document may declare. */
  entities: 100_000,
  /** Characters in a document that is checked against an XML schema, which cannot be streamed. */
  validatedSize: 32 * 1024 * 1024,
} as const;

export function createRecordTooLargeError(location: SourceLocation, hint?: string): DataError {
  const reason = `the record is larger than the limit of ${limits.recordSize / 1024 / 1024} MiB`;
  return new DataError(hint ? `${reason}; ${hint}` : reason, location);
}

export function createOutputTooLargeError(): DataError {
  return new DataError(
    `the output of one record is larger than the limit of ${limits.outputSize / 1024 / 1024} MiB; split the record, or lower write.indent`,
  );
}

export function createNestingError(location?: SourceLocation): DataError {
  return new DataError(`the data is nested deeper than the limit of ${limits.nesting} levels`, location);
}
