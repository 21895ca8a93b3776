import { sql } from 'kysely';
import type { Database } from '../database/database.ts';

const SIZE_QUERIES = {
  postgres: sql<{ bytes: number }>`select pg_database_size(current_database()) as bytes`,
  sqlite: sql<{ bytes: number }>`
    select (page_count - freelist_count) * page_size as bytes
    from pragma_page_count, pragma_freelist_count, pragma_page_size`,
};

/** Backlog and database size, at a cost independent of the number of jobs. */
export class UsageStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Counts queued and running jobs. */
  async countBacklog(): Promise<number> {
    const { rows } = await sql<{ jobs: number | null }>`select sum(open) as jobs from tally`.execute(
      this.#database.sql,
    );
    return Number(rows[0]!.jobs);
  }

  async getUsedBytes(): Promise<number> {
    return (await SIZE_QUERIES[this.#database.dialect].execute(this.#database.sql)).rows[0]!.bytes;
  }
}
