import { DataError, type Wrapper, wrappers } from '@yardmaster/formats';
import type { Chunks } from '@yardmaster/protocol';
import { BYTES, findFormat, type FormatSpec } from '../definitions/format-options.ts';
import { collectChildInputs } from './children.ts';
import type { ChildInput, Children, Converted, JobContext } from './conversion.ts';
import { getInheritedInfo } from './scope.ts';

export const ARCHIVES: Record<string, { extension: string; mediaType: string }> = {
  gzip: { extension: '.gz', mediaType: 'application/gzip' },
  zip: { extension: '.zip', mediaType: 'application/zip' },
};

const ENTRY_STEP = 'entry';
const MAX_ARCHIVE_DEPTH = 2;

/** Returns the number of archives that enclosed the input of job `id`. */
function getArchiveDepth(id: string): number {
  const steps = id.split('.');
  return steps.length - 1 - steps.findLastIndex((step) => !step.startsWith(`${ENTRY_STEP}-`));
}

/** Returns the wrapper of an input that starts with `head`, if any. */
export function detectWrapper(
  read: FormatSpec | undefined,
  job: Pick<JobContext, 'id'>,
  head: Uint8Array,
): Wrapper | undefined {
  if (!read) return undefined;
  // An entry's job runs the same profile, but its input is already unpacked.
  const name = read.wrapper && getArchiveDepth(job.id) === 0 ? read.wrapper : matchSignature(read.format, head);
  return name === undefined ? undefined : wrappers.find((wrapper) => wrapper.name === name);
}

function matchSignature(format: string, head: Uint8Array): string | undefined {
  if (head[0] === 0x1f && head[1] === 0x8b) return format === BYTES ? undefined : 'gzip';
  const isZip = head[0] === 0x50 && head[1] === 0x4b && (head[2] === 3 || head[2] === 5) && head[3] === head[2] + 1;
  return isZip && format !== BYTES && !findFormat(format)?.isZipContainer ? 'zip' : undefined;
}

/** Yields the content of a wrapper that contains one input. */
export async function* unwrapContent(wrapper: Wrapper, chunks: Chunks, job: JobContext): AsyncIterable<Uint8Array> {
  for await (const entry of wrapper.unwrap(chunks, job.info?.name ?? job.id)) yield* entry.chunks;
}

/** Creates one job of `profile` for each entry. The archive's own job has no output. */
export async function unpackArchive(
  wrapper: Wrapper,
  chunks: Chunks,
  job: JobContext,
  profile: string,
): Promise<Converted> {
  if (getArchiveDepth(job.id) >= MAX_ARCHIVE_DEPTH)
    throw new DataError(`archives are nested more than ${MAX_ARCHIVE_DEPTH} deep`);
  async function* readEntries(): AsyncIterable<ChildInput> {
    for await (const entry of wrapper.unwrap(chunks, job.info?.name ?? job.id)) {
      if (entry.name === '[Content_Types].xml' || entry.name === 'mimetype') {
        throw new DataError('this is an office document, not an archive of inputs; "format: xlsx" reads a workbook');
      }
      const info = { ...getInheritedInfo(job.info), name: entry.name };
      if (job.info?.replay) info.replay = job.info.replay;
      yield { input: await job.payloads.write(entry.chunks), info };
    }
  }
  const inputs = await collectChildInputs(readEntries(), job.payloads);
  const children = [{ step: ENTRY_STEP, numbered: true, profile, inputs }];
  return { output: new Uint8Array(), mediaType: 'application/octet-stream', count: 0, children };
}

/** Returns the entry jobs, if the job's input was an archive. */
export function getArchiveEntries({ children }: Converted): Children | undefined {
  return children?.find(({ step }) => step === ENTRY_STEP);
}
