import type { JobCounts, JobFilter } from '@yardmaster/api';
import { isJobId, RequestError, getRootId, type Payload } from '@yardmaster/protocol';
import type { JobQuery, OpenJob, RunningJobs, Store, StoredJob } from '@yardmaster/store';
import { createNotFoundError } from '../../http/problems.ts';
import type { Scheduler } from '../../dispatch/scheduler.ts';

export interface RunningJobDependencies {
  store: Store;
  scheduler: Pick<Scheduler<OpenJob>, 'assignments'>;
}

/** Combines the scheduler's assignments with the jobs that workers accepted locally. */
async function listRunningJobs({
  scheduler,
  store,
}: RunningJobDependencies): Promise<{ seq: number; profile: string; node: string }[]> {
  const jobs = await store.history.listLocalJobs();
  for (const { job, workerState } of scheduler.assignments.values())
    jobs.push({ seq: job.seq, profile: job.profile, node: workerState.name });
  return jobs;
}

export async function getRunningJobNodes(dependencies: RunningJobDependencies): Promise<RunningJobs> {
  return new Map((await listRunningJobs(dependencies)).map(({ seq, node }) => [seq, node]));
}

export interface ProfileCounts {
  jobs: JobCounts;
  runMs: number;
}

export async function countJobsByProfile(
  dependencies: RunningJobDependencies,
  withRemoved = false,
): Promise<Map<string, ProfileCounts>> {
  const tallies = await dependencies.store.activity.countByProfile(withRemoved);
  const runningCounts = new Map<string, number>();
  for (const { profile } of await listRunningJobs(dependencies))
    runningCounts.set(profile, (runningCounts.get(profile) ?? 0) + 1);
  return new Map(
    [...tallies].map(([profile, { open: openCount, run_ms: runMs, ...others }]) => {
      // The counts and the assignments are not read atomically.
      const started = Math.min(openCount, runningCounts.get(profile) ?? 0);
      return [profile, { jobs: { queued: openCount - started, running: started, ...others }, runMs }];
    }),
  );
}

/** Sums the counts of `profile`, or of all profiles if it is omitted. */
export function sumJobCounts(counts: Map<string, ProfileCounts>, profile?: string): JobCounts {
  const total: JobCounts = { queued: 0, running: 0, waiting: 0, succeeded: 0, failed: 0, cancelled: 0 };
  for (const one of profile === undefined ? counts.values() : [counts.get(profile)]) {
    for (const [status, count] of Object.entries(one?.jobs ?? {})) total[status as keyof JobCounts] += count;
  }
  return total;
}

export function createJobQuery(
  { profile, status, node, root, from, to, q, key, resolved }: JobFilter,
  deep: boolean,
): JobQuery {
  if (key !== undefined && !deep)
    throw new RequestError(403, 'business keys are data, so only an operator can search them');
  const [name, ...value] = key?.split('=') ?? [];
  return {
    profile,
    status: status ?? (resolved && 'failed'),
    resolved: resolved && resolved === 'true',
    key: name === undefined ? undefined : { name, value: value.join('=') },
    node,
    root: root === undefined ? undefined : getRootId(root),
    from: from === undefined ? undefined : Date.parse(from),
    to: to === undefined ? undefined : Date.parse(to),
    text: q?.trim() || undefined,
    deep,
  };
}

export async function requireJob({ store }: { store: Store }, id: string): Promise<StoredJob> {
  const job = isJobId(id) ? await store.jobs.find(id) : undefined;
  if (!job) throw createNotFoundError('job', id);
  return job;
}

export function assertPayloadsRetained({ id, payloadsPurged }: StoredJob): void {
  if (payloadsPurged) throw new RequestError(410, `the input and output of job ${id} have been cleaned up`);
}

export function requirePayload(job: StoredJob, side: 'input' | 'output'): Payload {
  assertPayloadsRetained(job);
  const payload = side === 'input' ? job.input : job.outcome?.output;
  if (!payload) throw new RequestError(404, `job ${job.id} has no output${job.outcome ? '' : ' yet'}`);
  return payload;
}
