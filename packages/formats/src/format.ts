import type { z } from 'zod';
import type { DataError, SourceLocation } from './data-error.ts';
import type { DateOrder } from './values/dates.ts';
import type { NumberReader } from './values/numbers.ts';

/** Records hold text, numbers, decimals, booleans, null, lists and plain objects. */
export interface RecordBatch {
  records: unknown[];
  /** Returns the location of `records[index]` in the input. Called only for errors, so it may be slow. */
  placeOf(index: number): SourceLocation;
  /** Invalid records after which reading can continue. They fail the job unless its profile has `rejects`. */
  rejected?: InvalidRecord[];
}

export interface InvalidRecord {
  error: DataError;
  /** The record before conversion. */
  raw: unknown;
}

/** Metadata that a reader detects in its input, for the steps and the writer. */
export interface InputShape {
  /** The input is one document rather than a list, so the output is one value unless the profile splits it. */
  single?: boolean;
  /** The input's column names. Set before the first record is returned, but possibly after empty batches. */
  columns?: string[];
  /** Parses numbers in this input's format, for the function `number()`. */
  numbers?: NumberReader;
  /** `read.dateOrder`, for the helpers `date()` and `dateTime()`. */
  dateOrder?: DateOrder;
  /** The root and record element names of an XML input, and the namespace declarations of its root. */
  elements?: {
    root: string;
    record?: string;
    declarations: Record<string, string>;
    /** The first name whose namespace was removed. If set, the records cannot be written back unchanged. */
    stripped?: string;
    /** The keys of the elements that were `xsi:nil`. A `null` under one of them is written that way again. */
    nilKeys?: ReadonlySet<string>;
  };
}

/** A record boundary at which a reader or writer has no buffered data. */
export interface SplitPoint {
  /**
   * The state accumulated since the first split point. After the same start, equal states process later data
   * identically.
   */
  state: string;
  /** Counters such as the line number. They affect only error messages. */
  counts: number[];
}

/** Lets several instances process parts of one large input. An implementation's `push` never returns an iterable. */
export interface Splittable {
  /** Returns the current split point, or undefined while a record is incomplete or buffered. */
  seam?(): SplitPoint | undefined;
  /** At a split point, skips a part that increased the counters by `counts` and did not change the state. */
  skip?(counts: readonly number[]): void;
}

/**
 * Estimates the offset of a split point in `bytes`, which come from the middle of an input. Returns 0 if there is none.
 */
export type FindSplitOffset = (bytes: Uint8Array) => number;

/** Reads one input. Throws a `DataError` if it cannot continue. */
export interface Reader extends Splittable {
  readonly shape: InputShape;
  /** `last` marks the final chunk, which may be empty. A small input is one call. */
  push(chunk: Uint8Array, last: boolean): RecordBatch | AsyncIterable<RecordBatch>;
  /** Called after the last chunk, or with the read `failure` that rejects the entire input. */
  acknowledgements?(failure: DataError | undefined): Promise<Acknowledgement[]>;
}

/** A report to the sender on the syntax of its input. */
export interface Acknowledgement {
  document: Uint8Array;
  /** It rejects at least one message or envelope, which the sender may then send again. */
  isRejection: boolean;
}

export interface Writer extends Splittable {
  /** `last` marks the final batch, which may be empty. */
  push(records: unknown[], last: boolean): Uint8Array | AsyncIterable<Uint8Array>;
}

/** Cluster-wide counters, for control numbers. A retried job gets the same numbers. */
export interface Counters {
  next(counter: string): Promise<number>;
}

export interface ReadContext {
  /** The charset that came with the input, as in HTTP. */
  charset?: string;
  /**
   * The fields that the profile references. A format with a header matches them ignoring case and spacing, and fails if
   * a required one is missing.
   */
  fields: {
    required: readonly string[];
    optional: readonly string[];
    /** The profile accesses no other field, so a reader may omit the others. */
    exhaustive?: boolean;
  };
  /** The base directory of relative paths in options. Default: the working directory. */
  filesRoot?: string;
  counters: Counters;
}

export interface WriteContext {
  /** The output has exactly one record, which is the entire document. */
  single: boolean;
  /** The reader's `shape.columns`, if the steps keep its records' fields. A table keeps that order and spelling. */
  columns?: readonly string[];
  /** The reader's `shape.elements`, which are the defaults of an XML output. */
  elements?: InputShape['elements'];
  /** No response delivers this output, so it may hold the data of several recipients. */
  undelivered?: boolean;
  /** The base directory of relative paths in options. Default: the working directory. */
  filesRoot?: string;
  counters: Counters;
}

/**
 * The option schemas are strict, omit `format`, and describe every option, since the reference is generated from them.
 */
export interface Format<Read extends z.ZodObject = z.ZodObject, Write extends z.ZodObject = z.ZodObject> {
  name: string;
  description: string;
  mediaType: string;
  extension: string;
  readOptions: Read;
  writeOptions: Write;
  /** Its writer calls `WriteContext.counters`, as for control numbers. */
  usesCounters?: boolean;
  /** Its reader implements `acknowledgements`, so a profile may have `acknowledge`. */
  acknowledges?: boolean;
  /** Its documents are zip files, which are not unpacked before they are read. */
  isZipContainer?: boolean;
  /** Overrides of the read options for a sample, which turn off checks that would hide its records. */
  sampleReadOptions?: Partial<z.input<Read>>;
  /** Called once per profile. The returned factory is called for each job, so it should be cheap. */
  reader(options: z.output<Read>): (context: ReadContext) => Reader;
  writer(options: z.output<Write>): (context: WriteContext) => Writer;
  /** Creates the split finder of a format whose reader implements `Splittable`. A wrong estimate only costs time. */
  cuts?(options: z.output<Read>): FindSplitOffset;
}

/** A container format, such as gzip or zip. */
export interface Wrapper {
  name: string;
  /** Each entry must be read to its end before the next is requested. */
  unwrap(chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>, name: string): AsyncIterable<WrappedEntry>;
  wrap(entry: WrappedEntry): AsyncIterable<Uint8Array>;
}

export interface WrappedEntry {
  name: string;
  chunks: AsyncIterable<Uint8Array>;
}
