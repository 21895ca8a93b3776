import type { Reader } from '@yardmaster/formats';
import type { Expression } from '@yardmaster/profile';
import { readBatches } from '../authoring/peek.ts';
import type { JobContext } from './conversion.ts';
import { splitChunks, prependChunk } from './converter.ts';
import { parseCharset } from './pipeline.ts';
import { detectWrapper } from './unpacking.ts';
import { findFormat, type FormatSpec } from '../definitions/format-options.ts';

export interface RecordStream {
  shape: Reader['shape'];
  /** Batches of records, possibly empty. Reading stops when the caller stops iterating. */
  records: AsyncIterable<unknown[]>;
}

/** Returns a function that reads a job's input before its conversion, with the fields that `expression` references. */
export function compileReadAhead(
  read: FormatSpec,
  expression: Expression | undefined,
): (job: JobContext) => RecordStream {
  const { format, wrapper: _wrapper, ...options } = read;
  const createReader = findFormat(format)!.reader(options);
  const fields = { required: [], optional: [...(expression?.uses.get('record')?.members ?? [])] };
  return (job) => {
    const { counters, filesRoot, info } = job;
    const reader = createReader({ fields, counters, filesRoot, charset: parseCharset(info?.contentType) });
    async function* readRecordBatches(): AsyncIterable<unknown[]> {
      for await (const content of readContents(read, job)) {
        for await (const batch of readBatches(reader, content, true)) yield batch.records;
        return;
      }
    }
    return { shape: reader.shape, records: readRecordBatches() };
  };
}

/** Yields the input's bytes, or those of each entry if it has a wrapper. */
export async function* readContents(read: FormatSpec, job: JobContext): AsyncIterable<AsyncIterable<Uint8Array>> {
  const source = splitChunks(job.payloads.read(job.input));
  try {
    const { value: head = new Uint8Array() } = await source.next();
    const wrapper = detectWrapper(read, job, head);
    if (!wrapper) return yield prependChunk(head, source);
    for await (const entry of wrapper.unwrap(prependChunk(head, source), job.info?.name ?? job.id)) yield entry.chunks;
  } finally {
    await source.return(undefined);
  }
}

export async function isArchive(read: FormatSpec | undefined, job: JobContext): Promise<boolean> {
  for await (const head of job.payloads.read(job.input)) return detectWrapper(read, job, head)?.name === 'zip';
  return false;
}
