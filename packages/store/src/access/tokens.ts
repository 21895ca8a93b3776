import { RequestError, type Principal } from '@yardmaster/protocol';
import { sql } from 'kysely';
import type { Database } from '../database/database.ts';
import { hashSecret, generateSecret } from './credentials.ts';
import { withNewRevision } from '../cluster/fencing.ts';
import { parseProfiles } from './tables.ts';

export interface Token extends Principal {
  author: string;
  createdAt: number;
  expiresAt: number | null;
}

/** API tokens. Only their hashes are stored. */
export class TokenStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async list(): Promise<Token[]> {
    return (await this.#selectTokens().orderBy('name').execute()).map(parseProfiles);
  }

  /** Includes expired tokens. */
  async find(secret: string): Promise<Token | undefined> {
    const row = await this.#selectTokens().where('hash', '=', hashSecret(secret)).executeTakeFirst();
    return row && parseProfiles(row);
  }

  /** Resolves with the token's secret, which cannot be retrieved later. */
  async create(
    leader: string | undefined,
    { name, role, profiles }: Principal,
    { author, lifeMs, replace }: { author: string; lifeMs?: number; replace?: boolean },
  ): Promise<string> {
    const { now } = this.#database;
    const secret = generateSecret();
    const row = { name, role, author, profiles: JSON.stringify(profiles), hash: hashSecret(secret), created_at: now };
    await withNewRevision(this.#database, leader, async (trx) => {
      if (replace) await trx.deleteFrom('token').where('name', '=', name).execute();
      await trx
        .insertInto('token')
        .values({ ...row, expires_at: lifeMs === undefined ? null : sql`${now} + ${lifeMs}` })
        .onConflict((conflict) => conflict.doNothing())
        .returning('name')
        .executeTakeFirstOrThrow(() => new RequestError(409, `there already is a token "${name}"`));
    });
    return secret;
  }

  /** Resolves with the revision from which nodes reject the token. */
  revoke(leader: string, name: string): Promise<number> {
    return withNewRevision(this.#database, leader, (trx) =>
      trx
        .deleteFrom('token')
        .where('name', '=', name)
        .returning('name')
        .executeTakeFirstOrThrow(() => new RequestError(404, `there is no token "${name}"`)),
    );
  }

  #selectTokens() {
    return this.#database.reader
      .selectFrom('token')
      .select(['name', 'role', 'profiles', 'author', 'created_at as createdAt', 'expires_at as expiresAt']);
  }
}
