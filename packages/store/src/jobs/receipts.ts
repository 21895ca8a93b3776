import { sql } from 'kysely';
import type { Database } from '../database/database.ts';

/** Maps a client's submissions to their jobs, until the client can no longer resend them. */
export class ReceiptStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async loadSince(session: string, first: number): Promise<Map<number, number>> {
    const runs = await this.#database.sql
      .selectFrom('receipt')
      .select(['n', 'count', 'seq'])
      .where('session', '=', session)
      .where(sql<number>`n + count`, '>', first)
      .execute();
    const jobs = new Map<number, number>();
    for (const { n, count, seq } of runs)
      for (let offset = 0; offset < count; offset++) jobs.set(n + offset, seq + offset);
    return jobs;
  }

  async deleteBelow(session: string, settled: number): Promise<void> {
    await this.#database.sql
      .deleteFrom('receipt')
      .where('session', '=', session)
      .where(sql<number>`n + count`, '<=', settled)
      .execute();
  }

  async sweep(olderThanMs: number): Promise<void> {
    await this.#database.sql
      .deleteFrom('receipt')
      .where('created_at', '<', sql<number>`${this.#database.now} - ${olderThanMs}`)
      .execute();
  }
}
