// Progress goes to standard error, and only if that is a terminal.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Chunks } from '@yardmaster/protocol';

const MB = 1024 * 1024;
const MIN_PROGRESS_BYTES = 8 * MB;
const POLL_INTERVAL_MS = 250;

interface ProgressBar {
  /** A different `label` restarts the bar. */
  show(done: number, total: number, unit: string, label?: string): void;
  stop(): void;
}

export const toMegabytes = (bytes: number): number => Math.ceil(bytes / MB);

/** Resolves with `undefined` if standard error is not a TTY. */
export async function createProgressBar(): Promise<ProgressBar | undefined> {
  if (!process.stderr.isTTY) return undefined;
  const { SingleBar } = await import('cli-progress');
  const bar = new SingleBar({
    format: '{label}{bar} {percentage}%  {value} of {total} {unit}  {eta_formatted} left',
    barsize: 20,
    clearOnComplete: true,
    linewrap: true,
  });
  let currentLabel: string | undefined;
  return {
    show(done, total, unit, label = '') {
      if (label === currentLabel) return bar.update(done);
      currentLabel = label;
      bar.stop();
      bar.start(total, done, { unit, label: label && `${label} ` });
    },
    stop: () => bar.stop(),
  };
}

/** Resolves with `undefined` without a TTY, or if `size` is below `MIN_PROGRESS_BYTES`. */
export async function createByteProgressBar(
  size: number,
): Promise<{ update(bytes: number): void; stop(): void } | undefined> {
  const bar = size >= MIN_PROGRESS_BYTES ? await createProgressBar() : undefined;
  if (!bar) return undefined;
  const update = (bytes: number): void => bar.show(toMegabytes(bytes), toMegabytes(size), 'MB');
  update(0);
  return { update, stop: () => bar.stop() };
}

/** Yields `chunks` unchanged, and shows the progress towards `size` bytes. */
export async function* withByteProgress(chunks: Chunks, size: number): AsyncGenerator<Uint8Array> {
  const bar = await createByteProgressBar(size);
  let bytes = 0;
  try {
    for await (const chunk of chunks) {
      bar?.update((bytes += chunk.length));
      yield chunk;
    }
  } finally {
    bar?.stop();
  }
}

/** Polls `fetchState` until `getPendingMessage` returns false, and shows that message on one status line. */
export async function pollWhile<State>(
  first: State,
  fetchState: () => Promise<State>,
  getPendingMessage: (state: State) => string | false,
): Promise<State> {
  const show = (text: string) => process.stderr.isTTY && process.stderr.write(`\r\x1b[K${text}`);
  let state = first;
  try {
    for (let text; (text = getPendingMessage(state)); state = await fetchState()) {
      show(text);
      await sleep(POLL_INTERVAL_MS);
    }
    return state;
  } finally {
    show('');
  }
}
