import { setTimeout as sleep } from 'node:timers/promises';
import type { Node } from '@yardmaster/node';
import { getStoredCompletion, type CompletedJob, type CompletionNotifier } from './completion-notifier.ts';

const POLL_INTERVAL_MS = 250;

export interface CompletionDependencies {
  node: Node;
  completions: CompletionNotifier;
  /** Aborts when the epoch ends, after which `completions` notifies of nothing. */
  signal: AbortSignal;
}

/** Resolves once the job has ended, also under a later leader, or with `undefined` once `signal` aborts. */
export async function waitForCompletion(
  { node, completions, signal: epochSignal }: CompletionDependencies,
  id: string,
  signal: AbortSignal,
): Promise<CompletedJob | undefined> {
  let completedJob: CompletedJob | undefined;
  const waiting = new AbortController();
  const stop = (): void => waiting.abort();
  const unsubscribe = completions.on(id, (ended) => {
    completedJob = ended;
    stop();
  });
  signal.addEventListener('abort', stop);
  try {
    while (!completedJob && !signal.aborted) {
      const job = await node.store.jobs.find(id).catch(() => null);
      // Retention has removed the job, and only its idempotency key remains.
      if (job === undefined) break;
      completedJob ??= getStoredCompletion(job ?? undefined);
      if (!completedJob)
        await sleep(epochSignal.aborted ? POLL_INTERVAL_MS : POLL_INTERVAL_MS * 4, undefined, {
          signal: waiting.signal,
        }).catch(() => {});
    }
    return completedJob;
  } finally {
    unsubscribe();
    signal.removeEventListener('abort', stop);
  }
}
