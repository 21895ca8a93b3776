import type { BulkCount, BulkRequest } from '@yardmaster/api';
import { RequestError, type JobStatus } from '@yardmaster/protocol';
import type { SearchResult, JobQuery } from '@yardmaster/store';
import {
  countJobsByProfile,
  createJobQuery,
  getRunningJobNodes,
  sumJobCounts,
  type RunningJobDependencies,
} from '../jobs/lookup.ts';
import { ReplayFactory, type ReplayDependencies } from '../jobs/replay.ts';

const JOBS_PER_STEP = 500;
const COUNT_BUDGET_MS = 2000;
const STEP_BUDGET_MS = 100;

const ELIGIBLE_STATUSES: Record<BulkRequest['action'], JobStatus[]> = {
  retry: ['failed', 'cancelled'],
  cancel: ['queued', 'running', 'waiting'],
  dismiss: ['failed'],
  replay: ['succeeded', 'failed', 'cancelled'],
};
const DEFAULT_STATUS = { retry: 'failed', cancel: 'unfinished', dismiss: 'failed', replay: undefined } as const;

export interface CountDependencies extends RunningJobDependencies, ReplayDependencies {
  /** The database's clock. */
  now: () => number;
}

/** Builds the query for the jobs of a bulk action, limited to those created up to `now`. */
export function createBulkQuery(
  { action, filter, version, response, note, force }: BulkRequest,
  now: number,
): JobQuery {
  const query = createJobQuery(filter, true);
  if (query.status && !ELIGIBLE_STATUSES[action].some((taken) => taken === query.status)) {
    throw new RequestError(
      400,
      `"${action}" takes jobs that are ${ELIGIBLE_STATUSES[action].join(' or ')}, not ${query.status} ones`,
    );
  }
  if (action === 'replay' && filter.profile === undefined) {
    throw new RequestError(
      400,
      'a replay needs a profile in its filter: it runs whole chains, whose later jobs would run twice',
    );
  }
  if ((action !== 'replay' && (version ?? response)) || (action !== 'dismiss' && note)) {
    throw new RequestError(400, '"version" and "response" go with a replay, and "note" goes with a dismissal');
  }
  if (force && action !== 'retry' && action !== 'replay')
    throw new RequestError(400, '"force" goes with a retry or a replay');
  const status = query.status ?? DEFAULT_STATUS[action];
  return {
    ...query,
    status,
    to: Math.min(query.to ?? Infinity, now + 1),
    ended: action === 'replay',
    withoutDuplicates: action === 'replay',
    // A failure that was replayed would otherwise be delivered a second time.
    resolved: query.resolved ?? (status === 'failed' || action === 'replay' ? false : undefined),
  };
}

export async function findNextBatch(
  dependencies: RunningJobDependencies,
  query: JobQuery,
  cursor: number | undefined,
  oldestFirst: boolean,
): Promise<SearchResult> {
  const options = { limit: JOBS_PER_STEP, budgetMs: STEP_BUDGET_MS, cursor, oldestFirst };
  return dependencies.store.history.search(query, await getRunningJobNodes(dependencies), options);
}

async function countFromJobCounts(
  dependencies: RunningJobDependencies,
  { action, filter }: BulkRequest,
  { status }: JobQuery,
): Promise<number> {
  const jobs = sumJobCounts(await countJobsByProfile(dependencies), filter.profile);
  const unresolved = [...(await dependencies.store.failures.countUnresolved())];
  jobs.failed = unresolved.reduce((sum, [name, count]) => sum + (name === (filter.profile ?? name) ? count : 0), 0);
  if (action === 'replay')
    jobs.succeeded = Math.max(0, jobs.succeeded - (await dependencies.store.duplicates.countDropped(filter.profile!)));
  const statuses = status === undefined || status === 'unfinished' ? ELIGIBLE_STATUSES[action] : [status];
  return statuses.reduce((sum, one) => sum + jobs[one], 0);
}

export async function countBulk(dependencies: CountDependencies, request: BulkRequest): Promise<BulkCount> {
  const query = createBulkQuery(request, dependencies.now());
  const { profile, status: _, ...otherFilters } = request.filter;
  if (request.action === 'replay' && request.version !== 'original') {
    await new ReplayFactory(dependencies, profile!, request).version();
  }
  if (Object.values(otherFilters).every((value) => value === undefined)) {
    return { count: await countFromJobCounts(dependencies, request, query), exact: true };
  }
  const deadline = performance.now() + COUNT_BUDGET_MS;
  let count = 0;
  let cursor: number | undefined;
  do {
    const { numbers, next } = await findNextBatch(dependencies, query, cursor, false);
    count += numbers.length;
    cursor = next;
  } while (cursor !== undefined && performance.now() < deadline);
  return { count, exact: cursor === undefined };
}
