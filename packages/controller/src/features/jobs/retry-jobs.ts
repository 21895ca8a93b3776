import { getScopeOwner, setOrderingState, type StoredJob } from '@yardmaster/store';
import { getConfirmationReason, loadJobRecords } from './confirmation.ts';
import { prepareControlNumbers } from '../counters/retry-control-numbers.ts';
import type { CommitDependencies } from '../../leader-service.ts';

const RETRY_BATCH_SIZE = 200;

export interface RetryOptions {
  /** The operator has confirmed every reason that `getConfirmationReason` could give. */
  force?: boolean | undefined;
  includesDismissed?: boolean | undefined;
  /** Only collects `reasons`. */
  dryRun?: boolean;
}

/** Jobs that have succeeded are in neither list. */
export interface RetryResult {
  retriedIds: string[];
  /** One for each job that was left as it is for lack of a confirmation. */
  reasons: string[];
}

/** The `seq` of the jobs whose `orderBy` keys wait for `job`, its own included. */
export function getKeyHolders({ scopes = [] }: { scopes: string[] | undefined }): number[] {
  return scopes.flatMap((scope) => getScopeOwner(scope) ?? []);
}

/** Requeues failed and cancelled jobs, and resets their attempts. With `force`, a timer fires immediately. */
export async function retryJobs(
  { node: { store, catalog }, committer }: CommitDependencies,
  ids: string[],
  { force, includesDismissed, dryRun }: RetryOptions,
): Promise<RetryResult> {
  const result: RetryResult = { retriedIds: [], reasons: [] };
  const repetition = { action: 'retry', includesDismissed } as const;
  for (let offset = 0; offset < ids.length; offset += RETRY_BATCH_SIZE) {
    await committer.runExclusive(async (write) => {
      const jobs: StoredJob[] = [];
      for (const record of await loadJobRecords(store, ids.slice(offset, offset + RETRY_BATCH_SIZE), repetition)) {
        if (record.job.outcome?.status === 'succeeded') continue;
        const reason = force ? undefined : getConfirmationReason(record, repetition);
        if (reason === undefined) jobs.push(record.job);
        else result.reasons.push(reason);
      }
      if (dryRun) return;

      const endedJobs = await prepareControlNumbers(
        store,
        catalog,
        jobs.filter(({ outcome }) => outcome),
      );
      const scheduledJobs: StoredJob[] = [];
      // A job that waits for a switch or a target is in the state `timer` too, and must keep waiting.
      for (const job of jobs)
        if (job.state === 'timer' && !(await store.blocking.findBlockKey(job.seq))) scheduledJobs.push(job);
      const orderingEntries = await store.ordering.findEntries(endedJobs.flatMap(getKeyHolders));
      await write(scheduledJobs.length, (commit) => {
        for (const { seq, state } of orderingEntries.values())
          if (state === 'stuck') setOrderingState(commit, seq, 'holds');
        for (const job of endedJobs) {
          const holdsKey = (orderingEntries.get(job.seq)?.state ?? 'waits') !== 'waits';
          commit.reopen(job, job.outcome!.status, job.outcome!, job.outcome!.node, holdsKey);
        }
        for (const job of scheduledJobs) commit.enqueue({ ...job, attempts: 0 });
      });
      result.retriedIds.push(...jobs.map(({ id }) => id));
    });
  }
  return result;
}
