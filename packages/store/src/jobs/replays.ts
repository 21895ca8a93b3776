import { getRootId, type EndStatus } from '@yardmaster/protocol';
import { sql, type SelectQueryBuilder } from 'kysely';
import type { Database } from '../database/database.ts';
import { WAITING_STATES, type Tables } from '../database/tables.ts';
import { isInList, joinWithOr } from '../database/conditions.ts';
import type { Commit } from './commit.ts';
import { parseScopes, type OpenJob } from './open-job.ts';

type JobRef = Pick<OpenJob, 'seq' | 'id'>;

/** A replay that repeats the job `seq`, directly or as part of an ancestor's chain. */
export interface ReplayRecord {
  seq: number;
  replayId: string;
  createdAt: number;
  /** The only response that the replay delivers, or null for all. */
  response: number | null;
  /** Retention may have removed the replay, which then counts as succeeded. */
  status: EndStatus | 'open';
}

/** A descendant job that has failed, was cancelled, or is waiting. */
export interface UnsettledDescendant extends JobRef {
  status: 'failed' | 'cancelled' | 'waiting';
  scopes: string[];
}

/** Records that `replay` repeats `job`. */
export function addReplay(
  commit: Commit,
  job: JobRef,
  replay: JobRef,
  response: number | undefined,
  replaces: boolean,
): void {
  commit.rows
    .getValues('addReplay')
    .push(getRootId(job.id), job.seq, replay.seq, commit.now, response ?? null, replaces ? 1 : 0, replay.id);
}

/** Marks the failure of job `seq` as resolved by `author`. */
export function resolveFailure(commit: Commit, seq: number, author: string, note: string): void {
  commit.rows.getValues('resolveFailure').push(commit.now, author, note, seq);
}

/** The reads that determine what a retry or a replay would repeat. Call them inside `GroupCommitter.runExclusive`. */
export class ReplayStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** By `seq`, the number of attempts before the outcome's, for those of `jobs` that had any. */
  async countEarlierAttempts(jobs: JobRef[]): Promise<Map<number, number>> {
    if (jobs.length === 0) return new Map();
    const rows = await this.#database.sql
      .selectFrom('attempt')
      .select(['seq', sql<number>`count(*)`.as('count')])
      .where(
        'seq',
        'in',
        jobs.map(({ seq }) => seq),
      )
      .groupBy('seq')
      .execute();
    return new Map(rows.map(({ seq, count }) => [seq, count]));
  }

  /** The replays of `jobs` by `seq`, newest first. */
  async findByJobs(jobs: JobRef[]): Promise<Map<number, ReplayRecord[]>> {
    if (jobs.length === 0) return new Map();
    const status = sql<ReplayRecord['status']>`coalesce(
      (select status from outcome where outcome.seq = replay.replay_seq),
      (select 'open' from job where job.seq = replay.replay_seq), 'succeeded')`;
    const rows = await this.#database.sql
      .selectFrom('replay')
      .select(['seq', 'replay_id as replayId', 'created_at as createdAt', 'response', status.as('status')])
      .where(joinWithOr(jobs.map(({ id, seq }) => sql<boolean>`(root = ${getRootId(id)} and seq = ${seq})`)))
      .orderBy('replay_seq', 'desc')
      .execute();
    return Map.groupBy(rows, ({ seq }) => seq);
  }

  async findUnsettledDescendants(ids: string[]): Promise<UnsettledDescendant[]> {
    if (ids.length === 0) return [];
    const status = sql<UnsettledDescendant['status']>`coalesce(
      (select status from outcome where outcome.seq = job.seq),
      (select 'waiting' from pending where pending.seq = job.seq and state in (${sql.join(WAITING_STATES)})))`;
    const rows = await this.#selectDescendants(ids)
      .select(['job.seq', 'child_id', 'info', status.as('status')])
      .where(sql<boolean>`${status} <> 'succeeded'`)
      .execute();
    return rows.map(({ seq, child_id, info, status }) => ({
      seq,
      id: child_id!,
      status,
      scopes: parseScopes(info) ?? [],
    }));
  }

  /** The ids of the descendants of `ids` that were dropped as duplicates. */
  async findDroppedDescendants(ids: string[]): Promise<string[]> {
    if (ids.length === 0) return [];
    const rows = await this.#selectDescendants(ids)
      .select('child_id')
      .where(sql<boolean>`(select 1 from duplicate where duplicate.seq = job.seq) is not null`)
      .execute();
    return rows.map((row) => row.child_id!);
  }

  /** The jobs of the chains `roots` that a replay has superseded. */
  async findSuperseded(roots: number[]): Promise<(JobRef & { hasFailed: boolean; scopes: string[] })[]> {
    if (roots.length === 0) return [];
    const { sql: database, dialect } = this.#database;
    const rows = await database
      .selectFrom('replay')
      .innerJoin('job', 'job.seq', 'replay.seq')
      .select(['job.seq', 'child_id', 'info'])
      .select(sql<number | null>`(select 1 from failure where failure.seq = replay.seq)`.as('failed'))
      .distinct()
      .where(isInList(dialect, 'replay.root', roots))
      .where('replaces', '=', 1)
      .execute();
    return rows.map(({ seq, child_id, info, failed }) => ({
      seq,
      id: child_id ?? String(seq),
      hasFailed: failed !== null,
      scopes: parseScopes(info) ?? [],
    }));
  }

  #selectDescendants(ids: string[]): SelectQueryBuilder<Tables, 'job', object> {
    // "/" is the character after ".", so each range is one prefix of the index on (root, child_id).
    const ranges = ids.map(
      (id) => sql<boolean>`(job.root = ${getRootId(id)} and child_id > ${`${id}.`} and child_id < ${`${id}/`})`,
    );
    return this.#database.sql.selectFrom('job').where(joinWithOr(ranges));
  }
}
