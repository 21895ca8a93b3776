import { sql } from 'kysely';
import type { Database } from '../database/database.ts';
import { matchesBusinessKey, type JobQuery, type RunningJobs } from './conditions.ts';
import { isInList, type Condition } from '../database/conditions.ts';
import { countJobs } from './job-counts.ts';

/** Rows that an index yields in the order of `seq`, without reading any others. */
export interface IndexScan {
  table: 'job' | 'outcome' | 'pending' | 'job_key';
  where: Condition;
  /** The lowest `seq`. It is separate from `where`, since SQLite may seek by the weaker of two lower bounds. */
  low?: number;
  /** The index is not ordered by `seq`, so rows are sorted. PostgreSQL must not scan all jobs to avoid the sort. */
  unordered?: boolean;
}

const MAX_QUEUE_SCANS = 8;
const MATCH_ALL: Condition = sql`1 = 1`;

export function createListScan({ dialect }: Database, numbers: number[]): IndexScan {
  return { table: 'job', where: isInList(dialect, 'job.seq', numbers) };
}

function createProfileScan(profile: string | undefined): IndexScan {
  return { table: 'job', where: profile === undefined ? MATCH_ALL : sql`job.profile = ${profile}` };
}

function createBusinessKeyScan(key: NonNullable<JobQuery['key']>): IndexScan {
  // Two keys of a job can have the same value, and a scan must yield each job once.
  const isFirstKey = sql`job_key.name = (select min(name) from job_key as same where (same.folded, same.seq) = (job_key.folded, job_key.seq))`;
  return {
    table: 'job_key',
    where: key.name === undefined ? sql`${matchesBusinessKey(key)} and ${isFirstKey}` : matchesBusinessKey(key),
  };
}

/** An unfinished job is above its profile's watermark, or has a row in `pending`. */
async function planUnfinishedScans({ reader }: Database, profile: string | undefined): Promise<IndexScan[]> {
  const watermarks = await reader
    .selectFrom('lane')
    .selectAll()
    .where((where) => where.and({ profile }))
    .orderBy('watermark')
    .execute();
  const scannedQueues = watermarks.length > MAX_QUEUE_SCANS ? [{ ...watermarks[0]!, profile: undefined }] : watermarks;
  return [
    { table: 'pending', where: MATCH_ALL },
    ...scannedQueues.map((queue): IndexScan => ({ ...createProfileScan(queue.profile), low: queue.watermark + 1 })),
  ];
}

/** Returns the smallest index scans that together cover every job that `query` can match. */
export async function planIndexScans(database: Database, query: JobQuery, running: RunningJobs): Promise<IndexScan[]> {
  const { profile, status, root } = query;
  if (root !== undefined)
    return [createListScan(database, [root]), { table: 'job', where: sql`job.root = ${root}`, unordered: true }];
  if (query.key) return [createBusinessKeyScan(query.key)];
  if (status === undefined) return [createProfileScan(profile)];
  if (status === 'running') return [createListScan(database, [...running.keys()])];
  if (status === 'queued' || status === 'unfinished') return planUnfinishedScans(database, profile);

  const countsByProfile = await countJobs(database);
  const profileCounts = profile === undefined ? undefined : countsByProfile.get(profile);
  const statusTotal = [...countsByProfile.values()].reduce((sum, counts) => sum + counts[status], 0);
  if ((profile === undefined ? statusTotal : (profileCounts?.[status] ?? 0)) === 0) return [];
  const profileTotal = profileCounts
    ? profileCounts.open +
      profileCounts.waiting +
      profileCounts.succeeded +
      profileCounts.failed +
      profileCounts.cancelled
    : Infinity;
  if (profileTotal <= statusTotal) return [createProfileScan(profile)];
  if (status === 'waiting') return [{ table: 'pending', where: MATCH_ALL }];
  if (status === 'succeeded')
    return [profileCounts ? createProfileScan(profile) : { table: 'outcome', where: MATCH_ALL }];
  // Both planners use the partial index only if the query contains its condition literally.
  return [{ table: 'outcome', where: sql`outcome.status <> 'succeeded' and outcome.status = ${sql.lit(status)}` }];
}
