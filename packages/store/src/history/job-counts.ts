import { sql } from 'kysely';
import type { Database } from '../database/database.ts';
import type { JobCounts } from '../jobs/commit-rows.ts';
import { REMOVED_JOBS_WRITER } from '../retention/retention-writer.ts';

const COLUMNS = ['open', 'waiting', 'succeeded', 'failed', 'cancelled', 'run_ms'] as const;

/** Counts each profile's jobs by state, at a cost independent of the number of jobs. */
export async function countJobs({ reader }: Database, withRemoved = false): Promise<Map<string, JobCounts>> {
  const rows = await reader
    .selectFrom('tally')
    .select(['profile', ...COLUMNS.map((column) => sql<number>`sum(${sql.ref(column)})`.as(column))])
    .$if(withRemoved, (query) => query.where('writer', '<>', REMOVED_JOBS_WRITER))
    .groupBy('profile')
    .execute();
  return new Map(rows.map(({ profile, ...counts }) => [profile, counts]));
}
