import type { StateResult, StateValue } from '@yardmaster/protocol';
import { advanceCounter, readCounter } from '../counters/counters.ts';
import { runFenced } from '../cluster/fencing.ts';
import type { Database, Sql } from '../database/database.ts';

const COUNTER = 'state';
const SWEEP_BATCH_SIZE = 1000;

export interface StateRow {
  key: string;
  revision: number;
  changedAt: number;
  /** It may have expired. */
  entry: StateValue | null;
}

const selectState = (sql: Sql) => sql.selectFrom('state').selectAll();

async function loadRows(query: ReturnType<typeof selectState>): Promise<StateRow[]> {
  return (await query.execute()).map(({ key, revision, changed_at: changedAt, value, expires_at: expiresAt }) => ({
    key,
    revision,
    changedAt,
    entry: value === null ? null : { value, expiresAt },
  }));
}

/** The shared state of scripts. Changes are serialized, and each has its own revision for cache invalidation. */
export class StateStore {
  /** How long a removed key's tombstone is kept. A cache that is stale for a large part of this must be cleared. */
  static readonly TOMBSTONE_TTL_MS = 3_600_000;
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  readRevision(): Promise<number> {
    return readCounter(this.#database.sql, COUNTER);
  }

  async find(key: string): Promise<StateRow | undefined> {
    return (await loadRows(selectState(this.#database.sql).where('key', '=', key)))[0];
  }

  /** The oldest change first. */
  listChangedAfter(revision: number, limit: number): Promise<StateRow[]> {
    return loadRows(selectState(this.#database.sql).where('revision', '>', revision).orderBy('revision').limit(limit));
  }

  /** The newest change first. */
  listChangedBefore(revision: number, limit: number): Promise<StateRow[]> {
    return loadRows(
      selectState(this.#database.sql).where('revision', '<', revision).orderBy('revision', 'desc').limit(limit),
    );
  }

  /** Returns the keys with `prefix` that have a value, in order. */
  list(prefix: string, after: string, limit: number): Promise<StateRow[]> {
    const { reader, now } = this.#database;
    return loadRows(
      selectState(reader)
        .where('key', '>=', prefix)
        .where('key', '<=', prefix + '\u{10ffff}'.repeat(2))
        .where('key', '>', after)
        .where((where) => where('expires_at', 'is', null).or('expires_at', '>', now))
        .orderBy('key')
        .limit(limit),
    );
  }

  /** Atomically applies the result of `decide`, which receives the stored value, database time and key revision. */
  change(
    writer: string,
    key: string,
    decide: (stored: StateValue | null, now: number, keyRevision: number | undefined) => StateResult,
  ): Promise<StateResult & { revision: number }> {
    return runFenced(this.#database, writer, async (trx) => {
      const revision = await advanceCounter(trx, COUNTER);
      const { now } = await trx.selectNoFrom(this.#database.now.as('now')).executeTakeFirstOrThrow();
      const [stored] = await loadRows(selectState(trx).where('key', '=', key));
      const result = decide(stored?.entry ?? null, now, stored?.revision);
      if (result.applied) {
        const { value = null, expiresAt = now } = result.entry ?? {};
        const row = { revision, changed_at: now, expires_at: expiresAt, value };
        await trx
          .insertInto('state')
          .values({ key, ...row })
          .onConflict((conflict) => conflict.column('key').doUpdateSet(row))
          .execute();
      }
      return { ...result, revision };
    });
  }

  /** Deletes keys that were removed or expired more than `TOMBSTONE_TTL_MS` before `now`. */
  async sweep(now: number): Promise<void> {
    const { sql } = this.#database;
    const before = now - StateStore.TOMBSTONE_TTL_MS;
    const expired = sql.selectFrom('state').select('key').where('expires_at', '<', before).limit(SWEEP_BATCH_SIZE);
    const sweep = sql.deleteFrom('state').where('key', 'in', expired).where('expires_at', '<', before).returning('key');
    while ((await sweep.execute()).length === SWEEP_BATCH_SIZE);
  }
}
