import type { Principal } from '@yardmaster/protocol';
import { sql } from 'kysely';
import type { Database } from '../database/database.ts';
import { hashSecret, generateSecret } from './credentials.ts';
import { parseProfiles } from './tables.ts';

/** Browser sessions. They are stored in the database, so that they survive a failover. */
export class SessionStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Resolves with the cookie's value, or `undefined` if the password hash is no longer `verifiedHash`. */
  open(account: string, verifiedHash: string, ttlMs: number): Promise<string | undefined> {
    const { now } = this.#database;
    return this.#database.sql.transaction().execute(async (trx) => {
      const user = await trx
        .updateTable('account')
        .set({ last_login_at: now })
        .where((where) => where.and({ name: account, password: verifiedHash }))
        .returning('name')
        .executeTakeFirst();
      if (!user) return undefined;
      const secret = generateSecret();
      await trx.deleteFrom('session').where('expires_at', '<=', now).execute();
      await trx
        .insertInto('session')
        .values({ hash: hashSecret(secret), account, expires_at: sql`${now} + ${ttlMs}` })
        .execute();
      return secret;
    });
  }

  /** Reads the user's current row, so that a role change applies from the next request. */
  async find(secret: string): Promise<Principal | undefined> {
    const row = await this.#database.reader
      .selectFrom('session')
      .innerJoin('account', 'account.name', 'session.account')
      .select(['name', 'role', 'profiles'])
      .where('hash', '=', hashSecret(secret))
      .where('expires_at', '>', this.#database.now)
      .executeTakeFirst();
    return row && parseProfiles(row);
  }

  async close(secret: string): Promise<void> {
    await this.#database.sql.deleteFrom('session').where('hash', '=', hashSecret(secret)).execute();
  }
}
