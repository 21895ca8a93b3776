import type { PayloadRecords } from '@yardmaster/api';
import { DataError, type Format, type Reader, type RecordBatch } from '@yardmaster/formats';
import type { InputInfo, Json } from '@yardmaster/protocol';
import { toJobError } from '../conversion/job-error.ts';
import { parseCharset } from '../conversion/pipeline.ts';
import { detectWrapper } from '../conversion/unpacking.ts';
import { findFormat, type FormatSpec } from '../definitions/format-options.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import { toPlainValue } from './plain-values.ts';

const MAX_RECORDS = 200;
const MAX_CHARACTERS = 512 * 1024;
const CHUNK_BYTES = 16 * 1024;
/** Only acknowledgements use counters, and none is created here. */
const NO_COUNTERS = { next: () => Promise.reject(new Error('there are no counters here')) };

export interface PayloadSample {
  side: 'input' | 'output';
  /** The payload, or a prefix of it unless `isComplete`. */
  bytes: Uint8Array;
  whole: boolean;
  info?: InputInfo;
}

/** Returns the options with which to read an output: those of `writeSpec` that the reader also accepts. */
function toReadOptions(format: Format, writeSpec: FormatSpec): Record<string, unknown> {
  const shape = format.readOptions.shape as Record<string, Format['readOptions'] | undefined>;
  const options = Object.entries(writeSpec);
  return format.readOptions.parse(
    Object.fromEntries(options.filter(([key, value]) => shape[key]?.safeParse(value).success)),
  );
}

export async function* readBatches(
  reader: Reader,
  chunks: AsyncIterable<Uint8Array>,
  isComplete: boolean,
): AsyncIterable<RecordBatch> {
  async function* push(chunk: Uint8Array, last: boolean): AsyncIterable<RecordBatch> {
    const read = reader.push(chunk, last);
    yield* Symbol.asyncIterator in read ? read : [read];
  }
  for await (const chunk of chunks) {
    for (let offset = 0; offset < chunk.length; offset += CHUNK_BYTES)
      yield* push(chunk.subarray(offset, offset + CHUNK_BYTES), false);
  }
  if (isComplete) yield* push(new Uint8Array(), true);
}

/** Returns the first records of a job's input or output, for display. Reading continues after an invalid record. */
export async function peekRecords(
  spec: Pick<ProfileSpec, 'read' | 'write'> | undefined,
  { side, bytes, whole: isComplete, info }: PayloadSample,
  filesRoot?: string,
): Promise<PayloadRecords> {
  const formatSpec = side === 'input' ? spec?.read : spec?.write;
  const format = findFormat(formatSpec?.format);
  const records: Json[] = [];
  const result: PayloadRecords = { format: format?.name ?? null, records, truncated: !isComplete, error: null };
  if (!format || !formatSpec) return result;

  async function* readContent(): AsyncIterable<Uint8Array> {
    const wrapper = detectWrapper(formatSpec, { id: '1' }, bytes);
    if (!wrapper) return yield bytes;
    let entryCount = 0;
    for await (const entry of wrapper.unwrap([bytes], info?.name ?? side)) {
      if (entryCount++ > 0) return void (result.truncated = true);
      yield* entry.chunks;
    }
  }

  const budget = { remaining: MAX_CHARACTERS };
  const fields = { required: [], optional: [] };
  try {
    const reader = format.reader(side === 'input' ? formatSpec : toReadOptions(format, formatSpec));
    const context = { fields, filesRoot, charset: parseCharset(info?.contentType), counters: NO_COUNTERS };
    for await (const batch of readBatches(reader(context), readContent(), isComplete)) {
      if (batch.rejected?.[0]) result.error ??= toJobError(batch.rejected[0].error, info);
      for (const record of batch.records) {
        if (records.length === MAX_RECORDS || budget.remaining < 0) return { ...result, truncated: true };
        records.push(toPlainValue(record, budget));
      }
    }
  } catch (error) {
    if (!(error instanceof DataError)) throw error;
    // A truncated archive is expected to end with an error.
    if (isComplete) result.error ??= toJobError(error, info);
  }
  return result;
}
