import { sql } from 'kysely';
import { runFenced } from '../cluster/fencing.ts';
import type { Database } from '../database/database.ts';
import type { Tables } from '../database/tables.ts';
import type { JobCounts } from '../jobs/commit-rows.ts';
import { countJobs } from './job-counts.ts';

const SAMPLED_OUTCOMES = 500;
const SAMPLED_FAILURES = 2000;

export type SeriesRow = Tables['series'];

/** By profile. If `capped`, the sample limit was reached and the counts are lower bounds. */
export interface FailureCounts {
  counts: Map<string, number>;
  capped: boolean;
}

/** Cluster statistics, at a cost independent of the number of jobs. */
export class ActivityStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  countByProfile(withRemoved = false): Promise<Map<string, JobCounts>> {
    return countJobs(this.#database, withRemoved);
  }

  /** Returns the job counts per profile and writing node. */
  listCountsByWriter(): Promise<Tables['tally'][]> {
    return this.#database.reader.selectFrom('tally').selectAll().execute();
  }

  /** Samples the newest outcomes, and returns those that ended after the time `after`. */
  sampleOutcomes(after: number): Promise<{ node: string | null; latencyMs: number }[]> {
    const { reader } = this.#database;
    const newest = reader
      .selectFrom('outcome')
      .select(['seq', 'node', 'status', 'ended_at'])
      .orderBy('seq', 'desc')
      .limit(SAMPLED_OUTCOMES);
    return reader
      .selectFrom(newest.as('newest'))
      .select(['node', sql<number>`ended_at - (select created_at from job where seq = newest.seq)`.as('latencyMs')])
      .where('ended_at', '>', after)
      .where('status', '<>', 'cancelled')
      .execute();
  }

  /** Samples the newest failed jobs, and counts the unresolved ones that failed after `time`. */
  async countFailuresAfter(time: number): Promise<FailureCounts> {
    const { rows } = await sql<{ profile: string; count: number }>`
      select (select profile from job where job.seq = newest.seq) as profile, count(*) as count
      from (select seq, ended_at from outcome where status <> 'succeeded' and status = 'failed'
            order by seq desc limit ${SAMPLED_FAILURES}) as newest
      where ended_at > ${time} and (select resolved_at from failure where failure.seq = newest.seq) is null
      group by 1`.execute(this.#database.reader);
    return {
      counts: new Map(rows.map(({ profile, count }) => [profile, count])),
      capped: rows.reduce((sum, { count }) => sum + count, 0) === SAMPLED_FAILURES,
    };
  }

  readSeries(step: number, from: number): Promise<SeriesRow[]> {
    return this.#database.reader
      .selectFrom('series')
      .selectAll()
      .where('step', '=', step)
      .where('at', '>=', from)
      .execute();
  }

  /** Upserts `rows`, and deletes points more than `retainedStepCount` steps older. */
  async putSeries(leader: string, rows: SeriesRow[], retainedStepCount: number): Promise<void> {
    const columns = ['succeeded', 'failed', 'ended', 'run_ms', 'backlog', 'latencies'];
    await runFenced(this.#database, leader, async (trx) => {
      await trx
        .insertInto('series')
        .values(rows)
        .onConflict((conflict) =>
          conflict
            .columns(['step', 'at'])
            .doUpdateSet(Object.fromEntries(columns.map((column) => [column, sql.ref(`excluded.${column}`)]))),
        )
        .execute();
      await trx
        .deleteFrom('series')
        .where((where) =>
          where.or(rows.map(({ step, at }) => where('step', '=', step).and('at', '<', at - retainedStepCount * step))),
        )
        .execute();
    });
  }
}
