import type { InputInfo } from '@yardmaster/protocol';
import { sql, type SelectQueryBuilder } from 'kysely';
import type { Database } from '../database/database.ts';
import type { Tables } from '../database/tables.ts';
import { isInList, equalsByRange, type Condition } from '../database/conditions.ts';
import { hashIdempotencyKey } from '../jobs/unique-keys.ts';
import { fromJson, parseInfo, parseScopes } from '../jobs/open-job.ts';
import { getScopeOwner } from '../waits/scope-counts.ts';

/** The limit for counting a key's queued jobs. */
const MAX_COUNTED_JOBS = 10_000;
const IS_KEY_OWNER = sql<boolean>`turn.state <> 'waits'`;

/** A job whose ordering key has not been evaluated yet. */
export interface UnkeyedJob {
  place: number;
  seq: number;
  id: string;
  notBefore: number;
  /** The input's size if it is inline, otherwise 0. */
  size: number;
  info: InputInfo | undefined;
  /** The `seq` of its ancestors that had a key, the nearest first. */
  ancestors: number[];
}

export interface OrderingEntry {
  seq: number;
  line: string | null;
  state: 'waits' | 'holds' | 'stuck';
  notBefore: number;
}

export interface AcquiredKey {
  place: number;
  seq: number;
  profile: string;
  key: string;
  /** The id of the job that owns the key. */
  job: string;
  acceptedAt: number;
  /** The owner's chain has ended with a failed job. */
  isStuck: boolean;
  waiting: number;
  isCapped: boolean;
}

export function hashOrderingKey(profile: string, key: string): string {
  return hashIdempotencyKey(`:line:${profile}`, key);
}

/** The queues of `orderBy` keys. The cost of each read is independent of a queue's length. */
export class OrderingStore {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Returns the first profile that sorts after `name` and has jobs without a key. */
  async findNextUnkeyedProfile(name: string): Promise<string | undefined> {
    const row = await this.#database.sql
      .selectFrom('turn')
      .select('profile')
      .where('line', 'is', null)
      .where('profile', '>', name)
      .orderBy('profile')
      .limit(1)
      .executeTakeFirst();
    return row?.profile;
  }

  /** In the order of acceptance. */
  async listUnkeyed(profile: string, count: number): Promise<UnkeyedJob[]> {
    const rows = await this.#database.sql
      .selectFrom(this.#selectUnkeyed(profile).select('not_before').limit(count).as('turn'))
      .innerJoin('job', 'job.seq', 'turn.seq')
      .select(['place', 'job.seq', 'child_id', 'not_before', 'info'])
      .select(sql<number>`coalesce(length(job.input), 0)`.as('size'))
      .orderBy('place')
      .execute();
    return rows.map(({ place, seq, child_id: id, not_before: notBefore, size, info }) => ({
      place,
      size,
      seq,
      id: id ?? String(seq),
      notBefore,
      info: parseInfo(info),
      ancestors:
        id === null
          ? []
          : parseScopes(info)!
              .flatMap((scope) => getScopeOwner(scope) ?? [])
              .reverse()
              .slice(1),
    }));
  }

  /** Maps `seq` to ordinal for the jobs without a key whose ordinal is at most `upTo`. */
  async readUnkeyedOrdinals(profile: string, upTo: number): Promise<Map<number, number>> {
    return new Map(
      (await this.#selectUnkeyed(profile).where('place', '<=', upTo).execute()).map(({ seq, place }) => [seq, place]),
    );
  }

  /** By `seq`. */
  async findEntries(sequenceNumbers: number[]): Promise<Map<number, OrderingEntry>> {
    if (sequenceNumbers.length === 0) return new Map();
    const rows = await this.#database.sql
      .selectFrom('turn')
      .select(['seq', 'line', 'state', 'not_before as notBefore'])
      .where(isInList(this.#database.dialect, 'seq', sequenceNumbers))
      .execute();
    return new Map(rows.map((entry) => [entry.seq, entry]));
  }

  /** Returns the owner of each acquired key in `keyHashes`, with the id of the latest replay that supersedes it. */
  async findKeyOwners(keyHashes: string[]): Promise<Map<string, { seq: number; replayId: string | null }>> {
    if (keyHashes.length === 0) return new Map();
    const replayId = sql<string | null>`(select replay_id from replay
      where replay.root = turn.root and replay.seq = turn.seq and replaces = 1 order by replay_seq desc limit 1)`;
    const rows = await this.#database.sql
      .selectFrom('turn')
      .select(['line', 'seq', replayId.as('replayId')])
      .where('line', 'in', keyHashes)
      .where(IS_KEY_OWNER)
      .execute();
    return new Map(rows.map(({ line, ...owner }) => [line!, owner]));
  }

  /** Returns the next entry for each key owned by a job in `leaving`, skipping all jobs in `leaving`. */
  async findSuccessors(leaving: number[]): Promise<OrderingEntry[]> {
    if (leaving.length === 0) return [];
    const { sql: database, dialect } = this.#database;
    const next = sql<number | null>`(select seq from turn as later
      where ${equalsByRange('later.line', sql`turn.line`)} and not (${isInList(dialect, 'later.seq', leaving)})
      order by later.line, later.place limit 1)`;
    const rows = await database
      .selectFrom('turn')
      .select(next.as('next'))
      .where(isInList(dialect, 'turn.seq', leaving))
      .where(sql<boolean>`turn.state || '' <> 'waits'`)
      .execute();
    return [...(await this.findEntries(rows.flatMap((row) => row.next ?? []))).values()];
  }

  /** Oldest first. */
  async listAcquiredKeys(
    filter: { profile?: string; key?: string; state?: 'holds' | 'stuck'; after?: number },
    limit: number,
  ): Promise<AcquiredKey[]> {
    const { profile, key, state, after = 0 } = filter;
    const isSingleKey = profile !== undefined && key !== undefined;
    const pages = await Promise.all(
      (state ? [state] : ['holds', 'stuck']).map((entryState) =>
        this.#loadAcquiredKeys(
          sql`${equalsByRange('turn.state', entryState)} and turn.place > ${after}
            ${isSingleKey ? sql`and turn.line = ${hashOrderingKey(profile, key)}` : profile === undefined ? sql`` : sql`and turn.profile = ${profile}`}`,
          limit,
        ),
      ),
    );
    return pages
      .flat()
      .sort((a, b) => a.place - b.place)
      .slice(0, limit);
  }

  /** Returns the key that the job `seq` owns or waits for. */
  async findAcquiredKey(seq: number): Promise<AcquiredKey | undefined> {
    return (await this.#loadAcquiredKeys(sql`turn.line = (select line from turn where seq = ${seq})`, 1))[0];
  }

  /** Counts, per profile, the keys that are blocked by a failed job. */
  async countStuckKeys(): Promise<Map<string, number>> {
    const rows = await this.#database.reader
      .selectFrom('turn')
      .select(['profile', sql<number>`count(*)`.as('count')])
      .where(IS_KEY_OWNER)
      .where(sql<boolean>`turn.state = 'stuck'`)
      .groupBy('profile')
      .execute();
    return new Map(rows.map(({ profile, count }) => [profile, count]));
  }

  async #loadAcquiredKeys(condition: Condition, limit: number): Promise<AcquiredKey[]> {
    const queueLength = sql<number>`(select count(*) from (select 1 from turn as later
      where ${equalsByRange('later.line', sql`turn.line`)} order by later.line limit ${sql.lit(MAX_COUNTED_JOBS + 2)}) as counted)`;
    const rows = await this.#database.reader
      .selectFrom('turn')
      .innerJoin('job', 'job.seq', 'turn.seq')
      .select(['place', 'turn.seq', 'turn.profile', 'key', 'state', 'child_id', 'created_at', queueLength.as('inLine')])
      .where(IS_KEY_OWNER)
      .where(condition)
      .orderBy('state')
      .orderBy('place')
      .limit(limit)
      .execute();
    return rows.map((row) => ({
      place: row.place,
      seq: row.seq,
      profile: row.profile,
      key: fromJson<string>(row.key)!,
      job: row.child_id ?? String(row.seq),
      acceptedAt: row.created_at,
      isStuck: row.state === 'stuck',
      waiting: Math.min(row.inLine - 1, MAX_COUNTED_JOBS),
      isCapped: row.inLine - 1 > MAX_COUNTED_JOBS,
    }));
  }

  #selectUnkeyed(profile: string): SelectQueryBuilder<Tables, 'turn', { place: number; seq: number }> {
    return this.#database.sql
      .selectFrom('turn')
      .select(['place', 'seq'])
      .where('line', 'is', null)
      .where(equalsByRange('profile', profile))
      .orderBy('profile')
      .orderBy('place');
  }
}
