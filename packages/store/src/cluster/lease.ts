import { sql } from 'kysely';
import type { Database } from '../database/database.ts';
import { getLeaderWriterId } from './fencing.ts';

export interface Lease {
  epoch: number;
  /** The leader's incarnation, or null after a release. */
  holder: string | null;
  expiresAt: number;
}

/** The leader lease, stored as a single row. */
export class LeaseStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  read(): Promise<Lease> {
    return this.#database.sql
      .selectFrom('lease')
      .select(['epoch', 'holder', 'expires_at as expiresAt'])
      .executeTakeFirstOrThrow();
  }

  /**
   * Starts the next epoch and fences the previous one.
   * Resolves with the new lease, or with `undefined` if the stored lease differs from `expected`.
   */
  acquire(expected: Lease, holder: string, leaseMs: number): Promise<Lease | undefined> {
    const epoch = expected.epoch + 1;
    return this.#database.sql.transaction().execute(async (trx) => {
      const acquired = await trx
        .updateTable('lease')
        .set({ epoch, holder, expires_at: sql`${this.#database.now} + ${leaseMs}` })
        .where('epoch', '=', expected.epoch)
        .where('expires_at', '=', expected.expiresAt)
        .returning('expires_at')
        .executeTakeFirst();
      if (!acquired) return undefined;
      await trx.deleteFrom('writer').where('id', '=', getLeaderWriterId(expected.epoch)).execute();
      await trx
        .insertInto('writer')
        .values({ id: getLeaderWriterId(epoch), serial: 0 })
        .execute();
      return { epoch, holder, expiresAt: acquired.expires_at };
    });
  }

  /** Resolves with the new expiry time. An expired lease can be renewed until another node acquires it. */
  async renew(epoch: number, leaseMs: number): Promise<number | undefined> {
    const row = await this.#database.sql
      .updateTable('lease')
      .set({ expires_at: sql`${this.#database.now} + ${leaseMs}` })
      .where('epoch', '=', epoch)
      .where('holder', 'is not', null)
      .returning('expires_at')
      .executeTakeFirst();
    return row?.expires_at;
  }

  async release(epoch: number): Promise<void> {
    await this.#database.sql.transaction().execute(async (trx) => {
      await trx.updateTable('lease').set({ holder: null, expires_at: 0 }).where('epoch', '=', epoch).execute();
      await trx.deleteFrom('writer').where('id', '=', getLeaderWriterId(epoch)).execute();
    });
  }
}
