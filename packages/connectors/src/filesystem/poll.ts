import { sleepUnlessAborted } from '../schedule.ts';
import { getLockOwner } from './file-lock.ts';
import type { ReadableFileSystem } from './file-system.ts';
import { ProcessedFileKeys } from './processed-file-keys.ts';
import type { PollOptions } from './options.ts';
import { createScanner, type ScannedFile } from './scan.ts';
import { getFileKey, STREAMING_THRESHOLD_BYTES, FileIngester, type PollContext } from './file-ingester.ts';
import { StabilityTracker } from './stability-tracker.ts';

const MAX_BATCH_FILES = 256;
const MAX_BATCH_BYTES = 16 * 1024 * 1024;
const MIN_POLL_DELAY_MS = 50;
/** Limits listing to a fifth of the time while no file is due. */
const IDLE_DELAY_FACTOR = 4;

/** Submits each complete file in `options.directory` once, until `context.signal` aborts. Closes `fileSystem`. */
export async function pollDirectory(
  fileSystem: ReadableFileSystem,
  options: PollOptions,
  context: PollContext,
): Promise<void> {
  const { signal } = context;
  const owner = getLockOwner(context.profile);

  const stabilityTracker = new StabilityTracker(options.stableFor);
  const processedKeys = new ProcessedFileKeys(context);
  const ingester = new FileIngester(fileSystem, options, context, stabilityTracker, processedKeys, owner);
  const close = (): void => fileSystem.close();
  let reportedError: string | null | undefined;

  signal.addEventListener('abort', close);
  try {
    await processedKeys.load();
    const scan = await createScanner(fileSystem, options, owner);
    while (!signal.aborted) {
      const startedAt = performance.now();
      const { files, foreignLocks, errors } = await scan();
      const endedAt = performance.now();
      const due = await excludeOpenFiles(stabilityTracker.update(files, startedAt, endedAt));
      for (const batch of splitIntoBatches(due)) if (!signal.aborted) await ingester.ingestBatch(batch);
      await processedKeys.save(files, getFileKey);

      const errorMessage = summarizeErrors([
        ...errors,
        ...stabilityTracker.getErrors(),
        ...stabilityTracker.checkOrphanedLocks(foreignLocks, endedAt),
      ]);
      if (errorMessage !== reportedError && !signal.aborted) context.problem((reportedError = errorMessage));
      const idleDelayMs = Math.max(options.every, due.length === 0 ? (endedAt - startedAt) * IDLE_DELAY_FACTOR : 0);
      const untilDueMs = Math.max(stabilityTracker.getNextDueAt() - performance.now(), MIN_POLL_DELAY_MS);
      await sleepUnlessAborted(Math.min(idleDelayMs, untilDueMs), signal);
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    signal.removeEventListener('abort', close);
    close();
    // After a change of `after`, only the cursor identifies the processed files. Fails if leadership is lost.
    await processedKeys.flush().catch(() => {});
  }

  async function excludeOpenFiles(due: ScannedFile[]): Promise<ScannedFile[]> {
    if (due.length === 0 || !fileSystem.findOpenForWriting) return due;
    const paths = due.map(({ path }) => path);
    const openPaths = await fileSystem.findOpenForWriting(options.directory, paths);
    for (const file of due) if (openPaths.has(file.path)) stabilityTracker.postpone(file, performance.now());
    return due.filter(({ path }) => !openPaths.has(path));
  }
}

/** A streamed file gets its own batch, which keeps the jobs in order. */
function* splitIntoBatches(files: ScannedFile[]): Generator<ScannedFile[]> {
  let batch: ScannedFile[] = [];
  let bytes = 0;
  for (const file of files) {
    const weight = file.entry.size > STREAMING_THRESHOLD_BYTES ? Infinity : file.entry.size;
    if (batch.length === MAX_BATCH_FILES || (batch.length > 0 && bytes + weight > MAX_BATCH_BYTES)) {
      yield batch;
      batch = [];
      bytes = 0;
    }
    batch.push(file);
    bytes += weight;
  }
  if (batch.length > 0) yield batch;
}

function summarizeErrors([first, ...others]: string[]): string | null {
  if (first === undefined) return null;
  return others.length === 0 ? first : `${first} (and ${others.length} more)`;
}
