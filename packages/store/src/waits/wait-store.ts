import {
  getRootId,
  type EndStatus,
  type InputInfo,
  type JobError,
  type TaskRole,
  type WaitStatus,
  type WaitCondition,
} from '@yardmaster/protocol';
import { sql } from 'kysely';
import type { Database, Sql } from '../database/database.ts';
import { joinWithAnd, isInList, type Condition } from '../database/conditions.ts';
import { fromJson } from '../jobs/open-job.ts';
import type { ScopeTable } from './tables.ts';
import { hashMessageKey, type Wait } from './wait-transitions.ts';

/** A scope without open members. `fanIn` is the number of its wait, once the split has created all children. */
export type CompletedScope = ScopeTable & { fanIn: number | null };

export interface UnsuccessfulJob {
  id: string;
  profile: string;
  status: EndStatus;
  error: JobError | undefined;
}

export interface WaitFilter {
  kind?: WaitCondition['kind'] | undefined;
  status?: WaitStatus | undefined;
  profile?: string | undefined;
  root?: number | undefined;
  key?: string | undefined;
  assignee?: string | undefined;
  dueBefore?: number | undefined;
  /** The wait number after which the page starts. */
  cursor?: number | undefined;
}

/** Tasks, message waits and fan-ins, and the completed scopes that fan-ins and ordering keys wait for. */
export class WaitStore {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Uses one statement, so that counts and wait are consistent despite concurrent commits by workers. */
  listCompletedScopes(count: number): Promise<CompletedScope[]> {
    return this.#database.sql
      .selectFrom('scope')
      .selectAll()
      .select(sql<number | null>`(select n from wait where wait.root = scope.root and wait.id = scope.id)`.as('fanIn'))
      .where(sql<boolean>`open = 0 and changes > 0`)
      .orderBy('root')
      .limit(count)
      .execute();
  }

  async find(id: string): Promise<Wait | undefined> {
    return (await this.#load(this.#database.sql, sql`root = ${getRootId(id)} and id = ${id}`, 1))[0];
  }

  /** By number. */
  async findByNumbers(numbers: number[]): Promise<Map<number, Wait>> {
    if (numbers.length === 0) return new Map();
    const waits = await this.#load(this.#database.sql, isInList(this.#database.dialect, 'n', numbers), numbers.length);
    return new Map(waits.map((wait) => [wait.n, wait]));
  }

  /** Returns the waits' JSON data and results, by number. */
  async readContents(numbers: number[]): Promise<Map<number, { data: Uint8Array; result: Uint8Array | null }>> {
    if (numbers.length === 0) return new Map();
    const { sql: database, dialect } = this.#database;
    const query = database
      .selectFrom('wait')
      .select(['n', 'data', 'result'])
      .where(isInList(dialect, 'n', numbers));
    return new Map((await query.execute()).map(({ n, ...content }) => [n, content]));
  }

  /** Open ones come oldest first, and others newest first. */
  list({ kind, status, profile, root, key, assignee, dueBefore, cursor }: WaitFilter, limit: number): Promise<Wait[]> {
    const isOpen = status === 'open';
    const condition = joinWithAnd([
      kind && sql`kind = ${kind}`,
      status && sql`status = ${sql.lit(status)}`,
      profile !== undefined && sql`profile = ${profile}`,
      root !== undefined && sql`root = ${root}`,
      key !== undefined && sql`match = ${hashMessageKey(key)}`,
      assignee !== undefined && sql`assignee = ${assignee}`,
      dueBefore !== undefined && sql`due_at <= ${dueBefore}`,
      cursor !== undefined && (isOpen ? sql`n > ${cursor}` : sql`n < ${cursor}`),
    ]);
    return this.#load(this.#database.reader, condition, limit, isOpen ? 'asc' : 'desc');
  }

  /** Returns the descendants of `root` with ids above `after`, ordered by id. */
  async listChainJobs(root: number, after: string, limit: number): Promise<{ id: string; hasEnded: boolean }[]> {
    const rows = await this.#database.reader
      .selectFrom('job')
      .select(['child_id', sql<number | null>`(select 1 from outcome where outcome.seq = job.seq)`.as('ended')])
      .where('root', '=', root)
      .where('child_id', '>', after)
      .orderBy('child_id')
      .limit(limit)
      .execute();
    return rows.map((row) => ({ id: row.child_id!, hasEnded: row.ended !== null }));
  }

  /** Returns the jobs at or below the id or step `id` that have one of `statuses`. It may scan all of them. */
  async listUnsuccessful(id: string, statuses: EndStatus[], limit: number): Promise<UnsuccessfulJob[]> {
    const root = getRootId(id);
    // "-" and "." sort before "/", and digits and letters after it.
    const below = sql<boolean>`job.root = ${root} and child_id >= ${id} and child_id < ${`${id}/`}`;
    const parts = await Promise.all(
      (id.includes('.') ? [below] : [sql<boolean>`job.seq = ${root}`, below]).map((part) =>
        this.#database.reader
          .selectFrom('job')
          .innerJoin('outcome', 'outcome.seq', 'job.seq')
          .select(['child_id', 'profile', 'status', 'error'])
          .where(part)
          .where(sql<EndStatus>`status || ''`, 'in', statuses)
          .orderBy('child_id')
          .limit(limit)
          .execute(),
      ),
    );
    return parts
      .flat()
      .slice(0, limit)
      .map(({ child_id: child, error, ...rest }) => ({ id: child ?? id, ...rest, error: fromJson<JobError>(error) }));
  }

  async #load(database: Sql, condition: Condition, limit: number, order: 'asc' | 'desc' = 'asc'): Promise<Wait[]> {
    const rows = await database
      .selectFrom('wait')
      .select(['n', 'id', 'status', 'profile', 'next', 'prefer', 'scopes', 'info', 'terms', 'assignee', 'role'])
      .select(['created_at as createdAt', 'due_at as dueAt', 'check_at as checkAt', 'escalated_at as escalatedAt'])
      .select(['ended_at as endedAt', 'ended_by as endedBy'])
      .where(condition)
      .orderBy('n', order)
      .limit(limit)
      .execute();
    return rows.map((row) => ({
      ...row,
      role: row.role as TaskRole | null,
      scopes: fromJson<string[]>(row.scopes),
      info: fromJson<InputInfo>(row.info),
      terms: fromJson<WaitCondition>(row.terms)!,
    }));
  }
}
