import type { InputInfo, JobDetail, JobError, JobStatus } from '@yardmaster/protocol';
import { sql } from 'kysely';
import type { Database } from '../database/database.ts';
import { WAITING_STATES } from '../database/tables.ts';
import { fromJson } from '../jobs/open-job.ts';
import type { JobQuery, RunningJobs } from './conditions.ts';
import { isInList } from '../database/conditions.ts';
import { searchBusinessKeysFirst } from './business-key-search.ts';
import { findSequenceNumber, type SearchResult, type SearchOptions } from './search.ts';

const MAX_LISTED_ATTEMPTS = 100;

/** A job's list entry, without its payloads. */
export interface JobRow {
  id: string;
  profile: string;
  version: number | null;
  status: JobStatus;
  node: string | null;
  attempts: number;
  name: string | null;
  error: JobError | undefined;
  createdAt: number;
  startedAt: number | null;
  endedAt: number | null;
  dueAt: number | null;
}

export interface AttemptRow {
  version: number | null;
  node: string | null;
  startedAt: number | null;
  endedAt: number;
  error: JobError | undefined;
  detail: JobDetail | undefined;
}

/** Job queries for operators. None blocks dispatch, or has a cost that grows with the number of stored jobs. */
export class JobHistory {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  search(query: JobQuery, running: RunningJobs, options: SearchOptions): Promise<SearchResult> {
    return searchBusinessKeysFirst(this.#database, query, running, options);
  }

  findSequenceNumber(id: string): Promise<number | undefined> {
    return findSequenceNumber(this.#database, id);
  }

  /** Returns the jobs that workers have accepted and run without the leader. */
  listLocalJobs(): Promise<{ seq: number; profile: string; node: string }[]> {
    return this.#database.reader
      .selectFrom('pending')
      .innerJoin('node', 'node.incarnation', 'pending.owner')
      .select(['seq', 'profile', 'node.name as node'])
      .where('owner', 'is not', null)
      .execute();
  }

  /** Returns the sequence numbers of the descendants of `root` with ids above `after`, ordered by id. */
  async listDescendants(root: number, after: string, limit: number): Promise<number[]> {
    const rows = await this.#database.reader
      .selectFrom('job')
      .select('seq')
      .where('root', '=', root)
      .where('child_id', '>', after)
      .orderBy('child_id')
      .limit(limit)
      .execute();
    return rows.map(({ seq }) => seq);
  }

  /** In the order of `sequenceNumbers`. Deleted jobs are omitted. */
  async readRows(sequenceNumbers: number[], running: RunningJobs): Promise<JobRow[]> {
    if (sequenceNumbers.length === 0) return [];
    const { reader, dialect } = this.#database;
    const lastError = sql<string | null>`case when outcome.seq is not null then outcome.error
      else (select error from attempt where attempt.seq = job.seq order by ended_at desc limit 1) end`;
    const rows = await reader
      .selectFrom('job')
      .leftJoin('outcome', 'outcome.seq', 'job.seq')
      .leftJoin('pending', 'pending.seq', 'job.seq')
      .select(['job.seq', 'child_id', 'job.profile', 'created_at', 'info', 'state', 'due_at', lastError.as('error')])
      .select(['status', 'version', 'node', 'started_at', 'ended_at', 'outcome.attempts', 'pending.attempts as tried'])
      .where(isInList(dialect, 'job.seq', sequenceNumbers))
      .execute();
    const bySeq = new Map(rows.map((row) => [row.seq, row]));
    return sequenceNumbers.flatMap((seq): JobRow | [] => {
      const row = bySeq.get(seq);
      if (!row) return [];
      const status =
        row.status ?? (WAITING_STATES.includes(row.state) ? 'waiting' : running.has(seq) ? 'running' : 'queued');
      return {
        id: row.child_id ?? String(seq),
        profile: row.profile,
        version: row.version,
        status,
        node: status === 'running' ? running.get(seq)! : row.node,
        attempts: row.attempts ?? (row.tried ?? 0) + (status === 'running' ? 1 : 0),
        name: fromJson<InputInfo>(row.info)?.name ?? null,
        error: fromJson<JobError>(row.error),
        createdAt: row.created_at,
        startedAt: row.started_at,
        endedAt: row.ended_at,
        dueAt: status === 'waiting' ? row.due_at : null,
      };
    });
  }

  /** A job's business keys, by name. */
  async readBusinessKeys(seq: number): Promise<Record<string, string[]>> {
    const rows = await this.#database.reader
      .selectFrom('job_key')
      .select(['name', 'value'])
      .where('seq', '=', seq)
      .orderBy('name')
      .orderBy('folded')
      .execute();
    const keys = new Map(rows.map(({ name }): [string, string[]] => [name, []]));
    for (const { name, value } of rows) keys.get(name)!.push(value);
    return Object.fromEntries(keys);
  }

  /** The attempts before a job's outcome, oldest first. */
  async listAttempts(seq: number): Promise<AttemptRow[]> {
    const rows = await this.#database.reader
      .selectFrom('attempt')
      .select(['version', 'node', 'started_at as startedAt', 'ended_at as endedAt', 'error', 'detail'])
      .where('seq', '=', seq)
      .orderBy('ended_at', 'desc')
      .limit(MAX_LISTED_ATTEMPTS - 1)
      .execute();
    return rows
      .reverse()
      .map((row) => ({ ...row, error: fromJson<JobError>(row.error), detail: fromJson<JobDetail>(row.detail) }));
  }
}
