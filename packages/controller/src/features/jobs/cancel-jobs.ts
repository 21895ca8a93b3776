import { setTimeout as sleep } from 'node:timers/promises';
import { getMonotonicMs } from '@yardmaster/protocol';
import { endWait, type StoredJob, type WriteCommit, type OpenJob } from '@yardmaster/store';
import type { WorkerRegistry } from '../../dispatch/worker-registry.ts';
import type { CommitDependencies } from '../../leader-service.ts';
import type { Scheduler } from '../../dispatch/scheduler.ts';
import type { CompletionNotifier } from '../../dispatch/completion-notifier.ts';

const CANCEL_BATCH_SIZE = 200;
const CHAIN_BATCH_SIZE = 1000;
/** In leases. By then an unresponsive worker is marked lost, and the leader owns its jobs. */
const CANCEL_TIMEOUT_LEASES = 3;

export interface CancelDependencies extends CommitDependencies {
  scheduler: Scheduler<OpenJob>;
  completions: CompletionNotifier;
  workerRegistry: WorkerRegistry;
  requestDispatch: () => void;
}

async function processInBatches(ids: string[], change: (ids: string[]) => Promise<string[]>): Promise<string[]> {
  const changed: string[] = [];
  for (let index = 0; index < ids.length; index += CANCEL_BATCH_SIZE)
    changed.push(...(await change(ids.slice(index, index + CANCEL_BATCH_SIZE))));
  return changed;
}

async function cancelNow(dependencies: CancelDependencies, jobs: StoredJob[], write: WriteCommit): Promise<void> {
  const { node, scheduler, completions, workerRegistry } = dependencies;
  const ending = { endedAt: node.membership.now() };
  const workers = jobs.map(({ position }) => scheduler.assignments.get(position)?.workerState.name ?? null);
  await write(0, (commit) => jobs.forEach((job, index) => commit.end(job, 'cancelled', ending, workers[index]!)));
  for (const [index, job] of jobs.entries()) {
    const worker = scheduler.remove(job);
    if (worker !== undefined) workerRegistry.getLink(worker)?.revoke(job.position);
    completions.notify(job, 'cancelled', ending, workers[index]!);
  }
  dependencies.requestDispatch();
}

/**
 * Ends jobs as cancelled and stops them where they run. Resolves with those that had not ended yet.
 * `beforeCancel` runs first, with no other commit in between.
 */
export function cancelJobs(
  dependencies: CancelDependencies,
  ids: string[],
  beforeCancel?: (write: WriteCommit) => Promise<unknown>,
): Promise<string[]> {
  const { node, committer, workerRegistry } = dependencies;
  return processInBatches(ids, async (batchIds) => {
    const cancelled: string[] = [];
    const deadline = getMonotonicMs() + node.leaseMs * CANCEL_TIMEOUT_LEASES;
    for (let remainingIds = batchIds, delayMs = 10; ; delayMs = Math.min(delayMs * 2, 250)) {
      const wasRequested = remainingIds !== batchIds;
      const owned = await committer.runExclusive(async (write) => {
        await beforeCancel?.(write);
        const jobs = await node.store.jobs.findAll(remainingIds);
        const leaderJobs = jobs.filter(({ outcome, owner }) => !outcome && owner === null);
        await cancelNow(dependencies, leaderJobs, write);
        const byWorkers = wasRequested ? jobs.filter(({ outcome }) => outcome?.status === 'cancelled') : [];
        cancelled.push(...[...leaderJobs, ...byWorkers].map(({ id }) => id));
        return jobs.filter(({ owner }) => owner !== null);
      });
      if (owned.length === 0 || getMonotonicMs() > deadline) return cancelled;
      // A worker is the only writer of a locally accepted job until it releases or completes the job.
      for (const incarnation of new Set(owned.map(({ owner }) => owner!))) {
        const workerJobIds = owned.filter(({ owner }) => owner === incarnation).map(({ id }) => id);
        workerRegistry.getLinkByIncarnation(incarnation)?.link.send({ type: 'cancel', ids: workerJobIds });
      }
      remainingIds = owned.map(({ id }) => id);
      await sleep(delayMs);
    }
  });
}

/** Cancels a chain's jobs, tasks and waits, and repeats until the chain stops growing. */
export async function cancelChain(
  dependencies: CancelDependencies,
  root: number,
  by: string,
): Promise<{ jobs: number; waits: number }> {
  const { waits: store } = dependencies.node.store;
  const cancelled = { jobs: 0, waits: 0 };
  // Cancel these first, or cancelling the children would complete their fan-in.
  const cancelWaits = async (write: WriteCommit): Promise<boolean> => {
    const waits = await store.list({ root, status: 'open' }, CHAIN_BATCH_SIZE);
    await write(0, (commit) => waits.forEach((wait) => endWait(commit, wait, 'cancelled', { by })));
    cancelled.waits += waits.length;
    return waits.length === CHAIN_BATCH_SIZE;
  };
  const cancel = async (ids: string[]): Promise<void> => {
    const { length } = await cancelJobs(dependencies, ids, cancelWaits);
    cancelled.jobs += length;
  };
  // The chain can grow during a pass, since jobs that complete meanwhile may create children.
  for (let [size, lastSize] = [0, -1]; size !== lastSize;) {
    [size, lastSize] = [0, size];
    while (await dependencies.committer.runExclusive(cancelWaits));
    await cancel([String(root)]);
    for (let after: string | undefined = ''; after !== undefined;) {
      const jobs = await store.listChainJobs(root, after, CHAIN_BATCH_SIZE);
      await cancel(jobs.filter(({ hasEnded }) => !hasEnded).map(({ id }) => id));
      size += jobs.length;
      after = jobs.at(CHAIN_BATCH_SIZE - 1)?.id;
    }
  }
  return cancelled;
}
