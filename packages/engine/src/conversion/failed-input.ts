import { DataError, type Reader, type RecordBatch } from '@yardmaster/formats';
import { readContents, isArchive } from './read-ahead.ts';
import { findFormat } from '../definitions/format-options.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import { createAcknowledgementJobs, getReaderCounters, isAcknowledgementDue } from './acknowledgements.ts';
import type { Children, JobContext } from './conversion.ts';
import { toJobError } from './job-error.ts';
import { parseCharset } from './pipeline.ts';

/**
 * Creates the acknowledgements of an input whose attempt has failed. It reads the input again with no step and no
 * writer, so the result depends only on syntax and layout. Rejects only if the payload store or a counter does.
 */
export async function acknowledgeFailedInput(
  spec: ProfileSpec,
  job: JobContext,
): Promise<{ children: Children[]; logs: string[] }> {
  // Each entry of an archive is acknowledged by its own job.
  if (!(await isAcknowledgementDue(spec, job)) || (await isArchive(spec.read, job))) return { children: [], logs: [] };
  const { format, wrapper: _wrapper, ...options } = spec.read!;
  const reader = findFormat(format)!.reader(options)({
    charset: parseCharset(job.info?.contentType),
    fields: { required: [], optional: [] },
    counters: getReaderCounters(job),
  });
  try {
    return {
      children: await createAcknowledgementJobs(spec, job, reader, await findReadError(spec, job, reader)),
      logs: [],
    };
  } catch (error) {
    return { children: [], logs: [`No acknowledgement could be made. ${toJobError(error, job.info).message}`] };
  }
}

/** Reads the input with `reader`. Resolves with the error for which the profile rejects the entire input, if any. */
async function findReadError(
  { read, rejects }: ProfileSpec,
  job: JobContext,
  reader: Reader,
): Promise<DataError | undefined> {
  let firstError: DataError | undefined;
  let rejectedCount = 0;
  function pushChunk(chunk: Uint8Array, last: boolean): void {
    const { rejected = [] } = reader.push(chunk, last) as RecordBatch;
    firstError ??= rejected[0]?.error;
    rejectedCount += rejected.length;
  }
  try {
    for await (const content of readContents(read!, job)) for await (const chunk of content) pushChunk(chunk, false);
    pushChunk(new Uint8Array(), true);
  } catch (error) {
    if (error instanceof DataError) return error;
    throw error;
  }
  const maxRejectedCount = rejects ? (rejects.max ?? Infinity) : 0;
  return rejectedCount > maxRejectedCount ? firstError : undefined;
}
