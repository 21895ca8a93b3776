import type { BackupHeader, ProgressCallback } from '@yardmaster/store';
import { toMegabytes, createProgressBar } from '../progress.ts';

const LOG_INTERVAL_MS = 5000;

export function describeBackup({ rows, payloads, payloadBytes, takenAt }: BackupHeader): string {
  const large = payloads === 1 ? '1 large payload' : `${payloads} large payloads`;
  return `${rows} rows and ${large} (${toMegabytes(payloadBytes)} MB), as of ${new Date(takenAt).toISOString()}`;
}

/**
 * Runs `operation` with a progress bar on a TTY, otherwise with periodic log lines. SIGINT and SIGTERM abort its
 * `signal`.
 */
export async function runWithProgress<T>(
  verb: string,
  operation: (progress: ProgressCallback, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const bar = await createProgressBar();
  let loggedAt = performance.now();
  const progress: ProgressCallback = (part, ...counts) => {
    const [done, total] = part === 'rows' ? counts : [toMegabytes(counts[0]), toMegabytes(counts[1])];
    const unit = part === 'rows' ? 'rows' : 'MB';
    if (bar) bar.show(done, total, unit, `${verb} ${part}`);
    else if (performance.now() - loggedAt >= LOG_INTERVAL_MS) {
      loggedAt = performance.now();
      console.error(`${verb} ${part}: ${done} of ${total} ${unit}`);
    }
  };

  const abortController = new AbortController();
  const stop = (): void => abortController.abort(new Error('it was interrupted'));
  process.once('SIGINT', stop).once('SIGTERM', stop);
  try {
    return await operation(progress, abortController.signal);
  } catch (error) {
    throw abortController.signal.aborted ? abortController.signal.reason : error;
  } finally {
    process.off('SIGINT', stop).off('SIGTERM', stop);
    bar?.stop();
  }
}
