import { getRootId, type EndStatus, type JobDetail, type JobError, type Json } from '@yardmaster/protocol';
import { sql, type Expression, type ExpressionBuilder, type SqlBool } from 'kysely';
import { readCounter } from '../counters/counters.ts';
import type { Database } from '../database/database.ts';
import { WAITING_STATES, type PendingTable, type Tables } from '../database/tables.ts';
import { findUniqueKeyOwners } from './unique-keys.ts';
import type { AttemptResult } from './commit.ts';
import { selectBlockedJobs } from '../blocking/blocking-store.ts';
import { selectInSequence, getSequenceOrder } from './sequence-query.ts';
import { fromJson, parseInfo, parsePayload, parseScopes, type OpenJob } from './open-job.ts';

/** A job in any state, with all data needed for a state transition. */
export interface StoredJob extends OpenJob {
  state: PendingTable['state'] | undefined;
  /** Retention has purged the payloads, so `input` is empty. */
  payloadsPurged: boolean;
  /** The worker incarnation that runs it without the leader. */
  owner: string | null;
  outcome: (AttemptResult & { status: EndStatus; node: string | null; attempts: number }) | undefined;
}

type JobFilter = (where: ExpressionBuilder<Tables, 'job'>) => Expression<SqlBool>;

export function matchesJobId(id: string): JobFilter {
  return (where) =>
    id.includes('.')
      ? where.and({ 'job.root': getRootId(id), 'job.child_id': id })
      : where('job.seq', '=', Number(id)).and('job.root', 'is', null);
}

/** Returns the longest prefix of `rows` whose sizes fit `bytes`, but at least one row. */
function takeWithinBytes<Row extends { size: number | null }>(rows: Row[], bytes: number): Row[] {
  let total = 0;
  const overflowIndex = rows.findIndex(({ size }) => (total += size ?? 0) > bytes);
  return overflowIndex < 0 ? rows : rows.slice(0, Math.max(1, overflowIndex));
}

/** Bounds one page's scan: millions of ended or waiting jobs may lie between queued ones. */
const MAX_SCANNED_JOBS = 10_000;

interface QueuePageRequest {
  after: number;
  upTo: number;
  count: number;
  bytes: number;
  /** The maximum number of jobs to examine. */
  scan?: number;
}

const INPUT_SIZE = sql<number | null>`length(job.input)`.as('size');

/** The reads for dispatch and recovery. Their cost is independent of the number of finished jobs. */
export class JobStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async find(id: string): Promise<StoredJob | undefined> {
    return (await this.#load(matchesJobId(id)))[0];
  }

  /** In no particular order; unknown ids are omitted. Pass at most a few thousand `ids`. */
  async findAll(ids: string[]): Promise<StoredJob[]> {
    const roots = ids.filter((id) => !id.includes('.')).map(Number);
    const children = ids.filter((id) => id.includes('.'));
    const found = (await this.findBySequence(roots)).filter(({ id }) => !id.includes('.'));
    if (children.length === 0) return found;
    const chains = [...new Set(children.map(getRootId))];
    return found.concat(
      await this.#load((where) => where('job.root', 'in', chains).and('job.child_id', 'in', children)),
    );
  }

  /** An upper bound on all sequence numbers and positions in use. */
  getHighestSequenceNumber(): Promise<number> {
    return readCounter(this.#database.sql, 'job');
  }

  listRateLimits(after: number): Promise<Tables['pace'][]> {
    return this.#database.sql.selectFrom('pace').selectAll().where('next_start_at', '>', after).execute();
  }

  listWatermarks(): Promise<Tables['lane'][]> {
    return this.#database.sql.selectFrom('lane').selectAll().execute();
  }

  /** Returns all queued jobs of `profile` with positions above `after` and up to `reached`, in order. */
  async readQueued(
    profile: string,
    { after, upTo, count, bytes, scan = MAX_SCANNED_JOBS }: QueuePageRequest,
  ): Promise<{ jobs: StoredJob[]; reached: number }> {
    const { dialect } = this.#database;
    const { found, areFresh, seenTo } = await this.#database.withIndexScans('sql', async (database) => {
      const requeued = await database
        .selectFrom('pending')
        .innerJoin('job', 'job.seq', 'pending.seq')
        .select(['job.seq', 'position', INPUT_SIZE])
        .$narrowType<{ position: number }>()
        .where('pending.profile', '=', profile)
        .where('position', '>', after)
        .where('position', '<=', upTo)
        .orderBy('position')
        .limit(count)
        .execute();
      const last = requeued[count - 1]?.position ?? upTo;
      const next = selectInSequence(database, dialect, profile, after);
      const fresh = await database
        .selectFrom(next.select(['profile', 'seq', INPUT_SIZE]).limit(scan).as('next'))
        .select(['seq', 'seq as position', 'size'])
        // As scalar subqueries these stay index probes. As "not exists" they may become a scan of all outcomes.
        .where(sql<boolean>`(select 1 from outcome where outcome.seq = next.seq) is null`)
        .where(sql<boolean>`(select 1 from pending where pending.seq = next.seq) is null`)
        .orderBy(getSequenceOrder(dialect))
        .limit(count)
        .execute();
      const end =
        fresh[count - 1] ??
        (await next
          .select('seq')
          .limit(1)
          .offset(scan - 1)
          .executeTakeFirst());
      return {
        found: [...fresh, ...requeued],
        areFresh: requeued.length === 0,
        seenTo: Math.min(end?.seq ?? last, last),
      };
    });

    const all = found.filter(({ position }) => position <= seenTo).sort((a, b) => a.position - b.position);
    const selected = takeWithinBytes(all.slice(0, count), bytes);
    const jobs = await this.findBySequence(
      selected.map(({ seq }) => seq),
      areFresh,
    );
    return {
      jobs: jobs.sort((a, b) => a.position - b.position),
      reached: selected.length === all.length ? seenTo : selected.at(-1)!.position,
    };
  }

  /** Returns the earliest jobs due at `now`, and the due time of the next one. */
  async readDue(now: number, count: number, bytes: number): Promise<{ jobs: StoredJob[]; nextAt: number }> {
    const next = await this.#database.sql
      .selectFrom('pending')
      .innerJoin('job', 'job.seq', 'pending.seq')
      .select(['job.seq', 'due_at', INPUT_SIZE])
      .where('due_at', 'is not', null)
      .orderBy('due_at')
      .orderBy('pending.seq')
      .limit(count + 1)
      .execute();
    const selected = takeWithinBytes(next.filter((row) => row.due_at! <= now).slice(0, count), bytes);
    const jobs = await this.findBySequence(selected.map(({ seq }) => seq));
    return { jobs: jobs.sort((a, b) => a.seq - b.seq), nextAt: next[selected.length]?.due_at ?? Infinity };
  }

  /** Returns the oldest jobs blocked by `blockKey`. */
  async readBlocked(blockKey: string, count: number, bytes: number, afterSeq = 0): Promise<StoredJob[]> {
    const next = await selectBlockedJobs(this.#database.sql)
      .innerJoin('job', 'job.seq', 'gated.seq')
      .select(['job.seq', INPUT_SIZE])
      .where('gate', '=', blockKey)
      .where('gated.seq', '>', afterSeq)
      .orderBy('gated.seq')
      .limit(count)
      .execute();
    const jobs = await this.findBySequence(takeWithinBytes(next, bytes).map(({ seq }) => seq));
    return jobs.sort((a, b) => a.seq - b.seq);
  }

  async getNextDueAt(): Promise<number> {
    const next = await this.#database.sql
      .selectFrom('pending')
      .select('due_at')
      .where('due_at', 'is not', null)
      .orderBy('due_at')
      .limit(1)
      .executeTakeFirst();
    return next?.due_at ?? Infinity;
  }

  /** Returns local jobs whose worker has been fenced. */
  async readOrphaned(count: number): Promise<StoredJob[]> {
    const rows = await this.#database.sql
      .selectFrom('pending')
      .select('seq')
      .where('owner', 'is not', null)
      .where('owner', 'not in', this.#database.sql.selectFrom('writer').select('id'))
      .limit(count)
      .execute();
    return this.findBySequence(rows.map(({ seq }) => seq));
  }

  async hasCheckpoint(id: string): Promise<boolean> {
    const job = this.#database.sql.selectFrom('job').select('seq').where(matchesJobId(id));
    return (
      (await this.#database.sql.selectFrom('checkpoint').select('seq').where('seq', '=', job).executeTakeFirst()) !==
      undefined
    );
  }

  findUniqueKeyOwners(hashes: string[]): Promise<Map<string, number>> {
    return findUniqueKeyOwners(this.#database, hashes);
  }

  async readCursor(profile: string): Promise<Json | undefined> {
    const row = await this.#database.sql
      .selectFrom('agent_cursor')
      .select('value')
      .where('profile', '=', profile)
      .executeTakeFirst();
    return fromJson<Json>(row?.value ?? null);
  }

  /** In no particular order. With `areFresh`, skips `pending` and `outcome`, where the jobs must have no rows. */
  async findBySequence(sequenceNumbers: number[], areFresh = false): Promise<StoredJob[]> {
    // Inlined, since a parameter list would make the query builder the bottleneck.
    return sequenceNumbers.length === 0
      ? []
      : this.#load(() => sql<boolean>`job.seq in (${sql.raw(sequenceNumbers.map(Number).join())})`, areFresh);
  }

  async #load(filter: JobFilter, areFresh = false): Promise<StoredJob[]> {
    const rows = await this.#database.sql
      .selectFrom('job')
      .where(filter)
      .leftJoin('checkpoint as c', 'c.seq', 'job.seq')
      .select(['job.seq', 'child_id', 'job.profile', 'created_at', 'info', 'input', 'input_ref'])
      .select(['step', 'binding', 'c.state as checkpoint'])
      .$if(!areFresh, (query) =>
        query
          .leftJoin('pending as p', 'p.seq', 'job.seq')
          .leftJoin('outcome as o', 'o.seq', 'job.seq')
          .select(['p.state', 'owner', 'position', 'prefer', 'p.attempts', 'losses', 'status', 'version', 'node'])
          .select(['o.attempts as all_attempts', 'started_at', 'ended_at', 'error', 'detail', 'output', 'output_ref']),
      )
      .execute();
    return rows.map((row) => ({
      seq: row.seq,
      id: row.child_id ?? String(row.seq),
      profile: row.profile,
      createdAt: row.created_at,
      input: parsePayload(row.input, row.input_ref) ?? new Uint8Array(),
      info: parseInfo(row.info),
      scopes: parseScopes(row.info),
      position: row.status ? 0 : row.state ? (row.position ?? 0) : row.seq,
      attempts: row.attempts ?? 0,
      workerCrashCount: row.losses ?? 0,
      prefer: row.prefer ?? undefined,
      checkpoint: row.checkpoint ? { step: row.step!, binding: row.binding === 1, state: row.checkpoint } : undefined,
      pending: row.state ? (WAITING_STATES.includes(row.state) ? 'waiting' : 'open') : undefined,
      state: row.state ?? undefined,
      payloadsPurged: row.input === null && row.input_ref === null,
      owner: row.owner ?? null,
      outcome: row.status
        ? {
            status: row.status,
            version: row.version ?? undefined,
            node: row.node ?? null,
            attempts: row.all_attempts!,
            startedAt: row.started_at ?? undefined,
            endedAt: row.ended_at!,
            error: fromJson<JobError>(row.error ?? null),
            detail: fromJson<JobDetail>(row.detail ?? null),
            output: parsePayload(row.output ?? null, row.output_ref ?? null),
          }
        : undefined,
    }));
  }
}
