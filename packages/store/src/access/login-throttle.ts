import { sql } from 'kysely';
import type { Database, Sql } from '../database/database.ts';

const WINDOW_MS = 5 * 60_000;

/** The per-address limit is below the per-account one, so that one address cannot lock a user out everywhere. */
function getAttemptLimits(account: string, address: string) {
  return [
    { key: { account, address }, maxAttempts: 10 },
    { key: { account: '', address }, maxAttempts: 50 },
    { key: { account, address: '' }, maxAttempts: 100 },
  ];
}

/** Rate-limits failed logins across the cluster. */
export class LoginThrottle {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /**
   * Counts an attempt before its password is checked, so that concurrent attempts all count.
   * Resolves with the milliseconds to wait, or with 0 if the attempt may proceed.
   */
  async recordAttempt(account: string, address: string): Promise<number> {
    const { now, reader } = this.#database;
    // Attempts that are already throttled cause no writes.
    const currentWaitMs = await this.#getWaitMs(reader, account, address, 0);
    if (currentWaitMs > 0) return currentWaitMs;
    await this.#database.sql.deleteFrom('login_try').where('expires_at', '<=', now).execute();
    return this.#database.sql.transaction().execute(async (trx) => {
      for (const { key } of getAttemptLimits(account, address)) {
        await trx
          .insertInto('login_try')
          .values({ ...key, count: 1, expires_at: sql`${now} + ${WINDOW_MS}` })
          .onConflict((conflict) =>
            conflict.columns(['account', 'address']).doUpdateSet({ count: sql`login_try.count + 1` }),
          )
          .execute();
        const waitMs = await this.#getWaitMs(trx, account, address, 1);
        if (waitMs > 0) return waitMs;
      }
      return 0;
    });
  }

  /** Reverts the count of an attempt whose password was correct. */
  async refundAttempt(account: string, address: string): Promise<void> {
    for (const [index, { key }] of getAttemptLimits(account, address).entries()) {
      await this.#database.sql
        .updateTable('login_try')
        .set({ count: index === 0 ? 0 : sql`count - 1` })
        .where((where) => where.and(key))
        .execute();
    }
  }

  async #getWaitMs(from: Sql, account: string, address: string, ownAttemptCount: number): Promise<number> {
    const exceededLimits = await from
      .selectFrom('login_try')
      .select(sql<number>`expires_at - ${this.#database.now}`.as('ms'))
      .where((where) =>
        where.or(
          getAttemptLimits(account, address).map(({ key, maxAttempts }) =>
            where.and(key).and('count', '>=', maxAttempts + ownAttemptCount),
          ),
        ),
      )
      .execute();
    return Math.max(0, ...exceededLimits.map(({ ms }) => ms));
  }
}
