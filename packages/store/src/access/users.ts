import { OIDC_USER_PREFIX, RequestError, type Principal } from '@yardmaster/protocol';
import type { Database, Trx } from '../database/database.ts';
import { hashPassword, hashSecret, verifyPassword } from './credentials.ts';
import { withNewRevision } from '../cluster/fencing.ts';
import { parseProfiles } from './tables.ts';

export interface User extends Principal {
  createdAt: number;
  lastLoginAt: number | null;
}

type Permissions = Omit<Principal, 'name'>;

/** With `expected`, the change fails with 412 unless the user still has these permissions. */
type UserChange = Partial<Permissions & { password: string; expected: Permissions }>;

async function assertAdminRemains(trx: Trx): Promise<void> {
  // OIDC users do not count: the provider may be unavailable, or revoke the role.
  const withPassword = trx.selectFrom('account').select('name').where('password', 'not like', `${OIDC_USER_PREFIX}%`);
  if (!(await withPassword.where('role', '=', 'admin').executeTakeFirst())) {
    throw new RequestError(409, 'this is the last admin: make another user an admin first');
  }
}

/** User accounts. Each change resolves with the cluster's new revision. */
export class UserStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async list(): Promise<User[]> {
    const rows = await this.#database.reader
      .selectFrom('account')
      .select(['name', 'role', 'profiles', 'created_at as createdAt', 'last_login_at as lastLoginAt'])
      .orderBy('name')
      .execute();
    return rows.map(parseProfiles);
  }

  /** Resolves with the stored hash if `password` is correct. `SessionStore.open` requires that hash. */
  async verify(name: string, password: string): Promise<string | undefined> {
    const row = await this.#database.reader
      .selectFrom('account')
      .select('password')
      .where('name', '=', name)
      .where('password', 'not like', `${OIDC_USER_PREFIX}%`)
      .executeTakeFirst();
    return (await verifyPassword(password, row?.password)) ? row?.password : undefined;
  }

  async create(leader: string | undefined, { name, role, profiles }: Principal, password: string): Promise<number> {
    const row = { name, role, profiles: JSON.stringify(profiles), password: await hashPassword(password) };
    return withNewRevision(this.#database, leader, (trx) =>
      trx
        .insertInto('account')
        .values({ ...row, created_at: this.#database.now })
        .onConflict((conflict) => conflict.doNothing())
        .returning('name')
        .executeTakeFirstOrThrow(() => new RequestError(409, `there already is a user "${name}"`)),
    );
  }

  /**
   * Creates or updates an OIDC user, and resolves with the hash that `SessionStore.open` requires. `subject`, the
   * provider's stable id, is hashed into the password column: a reassigned name must not inherit permissions.
   */
  async upsertOidcUser(subject: string, { name, role, profiles }: Principal): Promise<string> {
    const permissions = { role, profiles: JSON.stringify(profiles) };
    const password = OIDC_USER_PREFIX + hashSecret(subject);
    await this.removeOidcUser(subject, name);
    const conflictMessage = `another of the provider's users has signed in as "${name}" before; an admin can delete that user`;
    await this.#database.sql
      .insertInto('account')
      .values({ name, password, ...permissions, created_at: this.#database.now })
      .onConflict((conflict) =>
        conflict.column('name').doUpdateSet(permissions).where('account.password', '=', password),
      )
      .returning('name')
      .executeTakeFirstOrThrow(() => new RequestError(409, conflictMessage));
    return password;
  }

  /** Removes the OIDC user `subject` and their sessions, unless the user's name is `excluded`. */
  removeOidcUser(subject: string, excluded = ''): Promise<void> {
    return this.#database.sql.transaction().execute(async (trx) => {
      const deleted = await trx
        .deleteFrom('account')
        .where('password', '=', OIDC_USER_PREFIX + hashSecret(subject))
        .where('name', '<>', excluded)
        .returning('name')
        .execute();
      for (const { name } of deleted) await trx.deleteFrom('session').where('account', '=', name).execute();
    });
  }

  /** A new password ends the user's sessions, except the session `excluded`, and resets their login throttle. */
  async update(leader: string | undefined, name: string, change: UserChange, excluded = ''): Promise<number> {
    if (name.startsWith(OIDC_USER_PREFIX))
      throw new RequestError(409, `the role and the password of "${name}" are kept by the identity provider`);
    const password = change.password === undefined ? undefined : await hashPassword(change.password);
    return withNewRevision(this.#database, leader, async (trx) => {
      const before = await trx
        .selectFrom('account')
        .select(['role', 'profiles'])
        .where('name', '=', name)
        .executeTakeFirstOrThrow(() => new RequestError(404, `there is no user "${name}"`));
      const { expected } = change;
      if (expected && (expected.role !== before.role || JSON.stringify(expected.profiles) !== before.profiles)) {
        throw new RequestError(
          412,
          `the rights of "${name}" have changed in the meantime; the role is now ${before.role}`,
        );
      }
      await trx
        .updateTable('account')
        .set({ name, password, role: change.role, profiles: change.profiles && JSON.stringify(change.profiles) })
        .where('name', '=', name)
        .execute();
      await assertAdminRemains(trx);
      if (password === undefined) return;
      await trx.deleteFrom('session').where('account', '=', name).where('hash', '<>', hashSecret(excluded)).execute();
      await trx.deleteFrom('login_try').where('account', '=', name).execute();
    });
  }

  remove(leader: string, name: string): Promise<number> {
    return withNewRevision(this.#database, leader, async (trx) => {
      await trx
        .deleteFrom('account')
        .where('name', '=', name)
        .returning('name')
        .executeTakeFirstOrThrow(() => new RequestError(404, `there is no user "${name}"`));
      await assertAdminRemains(trx);
      await trx.deleteFrom('session').where('account', '=', name).execute();
    });
  }

  /** Creates the user `admin` and, with `token`, a token of that name. Resolves false if any user exists. */
  async bootstrap(password: string, token: string | undefined): Promise<boolean> {
    const { sql, now } = this.#database;
    if (await sql.selectFrom('account').select('name').limit(1).executeTakeFirst()) return false;
    const hashed = await hashPassword(password);
    const admin = { name: 'admin', role: 'admin', profiles: '[]', created_at: now } as const;
    return sql.transaction().execute(async (trx) => {
      const inserted = await trx
        .insertInto('account')
        .values({ ...admin, password: hashed })
        .onConflict((conflict) => conflict.doNothing())
        .returning('name')
        .executeTakeFirst();
      if (inserted && token !== undefined) {
        await trx
          .insertInto('token')
          .values({ ...admin, hash: hashSecret(token), author: 'system' })
          .execute();
      }
      return inserted !== undefined;
    });
  }
}
