import { runFenced } from '../cluster/fencing.ts';
import type { Database } from '../database/database.ts';
import type { OperationTables } from '../database/operation-tables.ts';

const MAX_RETAINED_RUNS = 50;

/** The progress of bulk actions, so that the next leader can resume them. */
export class BulkStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Returns the serialized states, newest first. */
  async list(): Promise<string[]> {
    const rows = await this.#database.sql.selectFrom('bulk').select('state').orderBy('started_at', 'desc').execute();
    return rows.map(({ state }) => state);
  }

  async save(leader: string, row: OperationTables['bulk']): Promise<void> {
    await runFenced(this.#database, leader, async (trx) => {
      await trx
        .insertInto('bulk')
        .values(row)
        .onConflict((conflict) => conflict.column('id').doUpdateSet(row))
        .execute();
      if (row.running) return;
      const latest = trx.selectFrom('bulk').select('id').orderBy('started_at', 'desc').limit(MAX_RETAINED_RUNS);
      await trx.deleteFrom('bulk').where('running', '=', 0).where('id', 'not in', latest).execute();
    });
  }
}
