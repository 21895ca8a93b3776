import { getRootId } from '@yardmaster/protocol';
import { sql } from 'kysely';
import type { Database } from '../database/database.ts';
import { batchCalls, type BatchedCall } from '../database/batch-calls.ts';

const CHECK_BATCH_SIZE = 500;
const SWEEP_BATCH_SIZE = 2000;

/** A job that failed before any delivery must not cause its resubmitted input to be dropped as a duplicate. */
export const FAILED_BEFORE_DELIVERY = sql<boolean>`(
  exists (select 1 from outcome where outcome.seq = seen.seq and status <> 'succeeded')
  and not exists (select 1 from checkpoint where checkpoint.seq = seen.seq and binding = 1))`;

interface DuplicateQuery {
  job: string;
  fingerprint: string;
  withinMs: number;
}

type DuplicateCheck = BatchedCall<DuplicateQuery, string | undefined>;

export interface DuplicateRow {
  seq: number;
  id: string;
  profile: string;
  of: string;
  arrivedAt: number;
}

/** The first job with each input fingerprint, and the jobs that were dropped as duplicates. */
export class DuplicateStore {
  #database: Database;
  #check = batchCalls<DuplicateQuery, string | undefined>(CHECK_BATCH_SIZE, (checks) => this.#runChecks(checks));

  constructor(database: Database) {
    this.#database = database;
  }

  /**
   * Returns the id of the job that the stored `job` duplicates, if any. Among concurrent jobs on any nodes, exactly one
   * is the original, also on a retry. `withinMs` compares arrival times, so a backlog has no effect. Calls are batched.
   */
  findOriginalJob(job: string, fingerprint: string, withinMs: number): Promise<string | undefined> {
    return this.#check({ job, fingerprint, withinMs });
  }

  /** Newest first. */
  async list(profile: string | undefined, count: number, before: number | undefined): Promise<DuplicateRow[]> {
    const rows = await this.#database.reader
      .selectFrom('duplicate')
      .innerJoin('job', 'job.seq', 'duplicate.seq')
      .select(['job.seq', 'child_id', 'job.profile', 'original as of', 'created_at as arrivedAt'])
      .$if(profile !== undefined, (query) => query.where('duplicate.profile', '=', profile!))
      .$if(before !== undefined, (query) => query.where('duplicate.seq', '<', before!))
      .orderBy('duplicate.seq', 'desc')
      .limit(count)
      .execute();
    return rows.map(({ child_id: child, ...row }) => ({ ...row, id: child ?? String(row.seq) }));
  }

  async countDropped(profile: string): Promise<number> {
    const { count } = await this.#database.reader
      .selectFrom('duplicate')
      .select(({ fn }) => fn.countAll<number>().as('count'))
      .where('profile', '=', profile)
      .executeTakeFirstOrThrow();
    return count;
  }

  async sweep(expiredBefore: number): Promise<void> {
    const { sql: database } = this.#database;
    const expired = database.selectFrom('seen').select('fingerprint').where('expires_at', '<', expiredBefore);
    const removal = database
      .deleteFrom('seen')
      .where('fingerprint', 'in', expired.limit(SWEEP_BATCH_SIZE))
      .where('expires_at', '<', expiredBefore);
    while (Number((await removal.executeTakeFirst()).numDeletedRows) === SWEEP_BATCH_SIZE);
  }

  async #runChecks(checks: DuplicateCheck[]): Promise<void> {
    const { sql: database } = this.#database;
    const jobs = await this.#loadJobs(checks.map(({ job }) => job));
    const entries = checks.flatMap((check) => {
      const { job, fingerprint, withinMs } = check;
      if (!jobs.has(job)) {
        check.reject(new Error('the job cannot be checked for duplicates before it is stored'));
        return [];
      }
      const { seq, profile, created_at: arrivedAt } = jobs.get(job)!;
      return {
        check,
        profile,
        row: { fingerprint, seq, job, arrived_at: arrivedAt, expires_at: arrivedAt + withinMs },
      };
    });
    if (entries.length === 0) return;
    // The same order on all nodes prevents deadlocks, and makes the earliest job the original.
    entries.sort(({ row: a }, { row: b }) =>
      a.fingerprint === b.fingerprint ? a.seq - b.seq : a.fingerprint < b.fingerprint ? -1 : 1,
    );
    await database
      .insertInto('seen')
      .values(entries.map(({ row }) => row))
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    const originals = await database
      .selectFrom('seen')
      .selectAll()
      .select(sql<number>`case when ${FAILED_BEFORE_DELIVERY} then 1 else 0 end`.as('yields'))
      .where('fingerprint', 'in', [...new Set(checks.map(({ fingerprint }) => fingerprint))])
      .execute();
    const originalByFingerprint = new Map(originals.map((original) => [original.fingerprint, original]));

    const dropped: { check: DuplicateCheck; row: { seq: number; profile: string; original: string } }[] = [];
    for (const { check, profile, row } of entries) {
      const original = originalByFingerprint.get(row.fingerprint);
      const intervalMs = row.arrived_at - (original?.arrived_at ?? 0);
      // The entries of an archive may have the key of the job that unpacked them.
      if (original && (`${row.job}.`.startsWith(`${original.job}.`) || intervalMs <= -check.withinMs)) {
        check.resolve(undefined);
      } else if (original && intervalMs < check.withinMs && !original.yields) {
        dropped.push({ check, row: { seq: row.seq, profile, original: original.job } });
      } else {
        const { numUpdatedRows } = await database
          .updateTable('seen')
          .set(row)
          .where('fingerprint', '=', row.fingerprint)
          .where('seq', '=', original?.seq ?? 0)
          .$if(intervalMs < check.withinMs, (query) => query.where(FAILED_BEFORE_DELIVERY))
          .executeTakeFirst();
        if (Number(numUpdatedRows) > 0) check.resolve(undefined);
        else this.#check(check).then(check.resolve, check.reject);
      }
    }
    if (dropped.length === 0) return;
    await database
      .insertInto('duplicate')
      .values(dropped.map(({ row }) => row))
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    for (const { check, row } of dropped) check.resolve(row.original);
  }

  async #loadJobs(ids: string[]): Promise<Map<string, { seq: number; profile: string; created_at: number }>> {
    const jobs = this.#database.sql.selectFrom('job').select(['seq', 'child_id', 'profile', 'created_at']);
    const roots = ids.filter((id) => !id.includes('.')).map(Number);
    const children = ids.filter((id) => id.includes('.'));
    const rows = roots.length === 0 ? [] : await jobs.where('seq', 'in', roots).execute();
    if (children.length > 0) {
      const chains = [...new Set(children.map(getRootId))];
      rows.push(...(await jobs.where('root', 'in', chains).where('child_id', 'in', children).execute()));
    }
    return new Map(rows.map((row) => [row.child_id ?? String(row.seq), row]));
  }
}
