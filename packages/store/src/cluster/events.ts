import type { Database } from '../database/database.ts';

export interface ClusterEvent {
  id: number;
  at: number;
  node: string;
  kind: string;
  message: string;
}

const MAX_RETAINED_EVENTS = 10_000;

/** The log of membership and leadership changes. */
export class EventStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async add(event: Omit<ClusterEvent, 'id' | 'at'>): Promise<void> {
    const { sql, now } = this.#database;
    const { id } = await sql
      .insertInto('event')
      .values({ ...event, at: now })
      .returning('id')
      .executeTakeFirstOrThrow();
    if (id > MAX_RETAINED_EVENTS)
      await sql
        .deleteFrom('event')
        .where('id', '<=', id - MAX_RETAINED_EVENTS)
        .execute();
  }

  /** Events after `id` whose time is at least `since`, oldest first. */
  listAfter(id: number, since: number): Promise<ClusterEvent[]> {
    return this.#database.reader
      .selectFrom('event')
      .selectAll()
      .where('id', '>', id)
      .where('at', '>=', since)
      .orderBy('id')
      .execute();
  }

  /** Newest first. */
  list(limit: number, before = Number.MAX_SAFE_INTEGER): Promise<ClusterEvent[]> {
    return this.#database.reader
      .selectFrom('event')
      .selectAll()
      .where('id', '<', before)
      .orderBy('id', 'desc')
      .limit(limit)
      .execute();
  }

  /** The database time of the latest restore among the retained events, or 0. */
  async getLastRestoreTime(): Promise<number> {
    const restores = await this.#database.sql.selectFrom('event').select('at').where('kind', '=', 'restored').execute();
    return Math.max(0, ...restores.map(({ at }) => at));
  }
}
