import { createErrorHandlerJob, type Catalog } from '@yardmaster/engine';
import type { Commit, AttemptResult, OpenJob } from '@yardmaster/store';
import type { CommitDependencies } from '../leader-service.ts';
import type { Scheduler } from './scheduler.ts';
import type { QueueBuffers } from './queue-buffers.ts';
import type { CompletionNotifier } from './completion-notifier.ts';

/**
 * The last three crashes happen in quarantine, so a job that only shared a worker with the cause stays below
 * this limit.
 */
const MAX_WORKER_CRASHES = 5;
const ORPHAN_BATCH_SIZE = 200;

export interface RequeueDependencies extends CommitDependencies {
  scheduler: Scheduler<OpenJob>;
  queueBuffers: QueueBuffers;
  completions: CompletionNotifier;
  requestDispatch: () => void;
}

function createCrashLimitResult(commit: Commit): AttemptResult {
  const message = `the job was given up: ${MAX_WORKER_CRASHES} times in a row its worker died while holding it, so it probably kills workers, for instance by running out of memory`;
  return { endedAt: commit.now, error: { kind: 'system', message } };
}

/** Fails `job` without a worker's report. Needs one sequence number, for a possible `onError` job. */
export function failJob(
  commit: Commit,
  catalog: Catalog,
  job: OpenJob,
  ending: AttemptResult,
  node: string | null,
): void {
  const child = createErrorHandlerJob(catalog, job, ending.error!, commit.now);
  if (child) commit.report(job, { status: 'progress', version: 0, startedAt: 0, endedAt: 0, children: [child] }, '');
  commit.end(job, 'failed', ending, node);
}

/**
 * Increments each job's crash count, and fails those that reach `MAX_WORKER_CRASHES`. Returns the failed jobs' results.
 */
function recordWorkerCrashes(
  commit: Commit,
  catalog: Catalog,
  jobs: OpenJob[],
  node: string | null,
  requeue: (job: OpenJob) => void,
): Map<OpenJob, AttemptResult> {
  const failed = new Map<OpenJob, AttemptResult>();
  for (const job of jobs) {
    if (job.workerCrashCount + 1 < MAX_WORKER_CRASHES) {
      requeue({ ...job, workerCrashCount: job.workerCrashCount + 1 });
      continue;
    }
    const ending = createCrashLimitResult(commit);
    failJob(commit, catalog, job, ending, node);
    failed.set(job, ending);
  }
  return failed;
}

/** Requeues the jobs of `worker` without using an attempt. If `hasCrashed`, their crash counts are committed first. */
export async function requeueWorkerJobs(
  dependencies: RequeueDependencies,
  worker: string,
  hasCrashed: boolean,
): Promise<number> {
  const { committer, scheduler, queueBuffers, completions } = dependencies;
  await committer.flush();
  return committer.runExclusive(async (write) => {
    const jobs = scheduler.removeWorker(worker);
    let failed = new Map<OpenJob, AttemptResult>();
    if (hasCrashed)
      await write(
        jobs.length,
        (commit) =>
          (failed = recordWorkerCrashes(commit, dependencies.node.catalog.current, jobs, worker, (job) =>
            commit.markReady(job),
          )),
      );
    for (const job of jobs) {
      const ending = failed.get(job);
      if (ending) completions.notify(job, 'failed', ending, worker);
      else
        queueBuffers.requeueJob(
          hasCrashed ? { ...job, workerCrashCount: job.workerCrashCount + 1, pending: 'open' } : job,
        );
    }
    dependencies.requestDispatch();
    return jobs.length;
  });
}

/** Takes over the jobs that workers had accepted through their HTTP agents before they were lost. */
export async function adoptOrphans({ node, committer }: CommitDependencies): Promise<void> {
  while (
    await committer.runExclusive(async (write) => {
      const jobs = await node.store.jobs.readOrphaned(ORPHAN_BATCH_SIZE);
      if (jobs.length > 0)
        await write(jobs.length, (commit) =>
          recordWorkerCrashes(commit, node.catalog.current, jobs, null, (job) => commit.enqueue(job)),
        );
      return jobs.length === ORPHAN_BATCH_SIZE;
    })
  );
}
