import { listDefinitionKinds, RequestError } from '@yardmaster/protocol';
import type { Database } from '../database/database.ts';
import { withNewRevision } from '../cluster/fencing.ts';

export interface SecretState {
  /** The key check value of the active secret. */
  proof: string;
  /** The previous secrets, encrypted with the active one. */
  retired?: string | undefined;
}

const NEXT_SECRET_PREFIX = 'next secret of ';

/** The active cluster secret, and the nodes that have the next one. Both are stored in the table `fact`. */
export class ClusterSecretStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Uses one statement, so that a concurrent rotation is seen atomically. */
  async read(): Promise<SecretState> {
    const rows = await this.#selectMetadata().where('name', 'in', ['secret', 'retired']).execute();
    const { secret = '', retired } = Object.fromEntries(rows.map(({ name, value }) => [name, value]));
    return { proof: secret, retired };
  }

  /** Records the key check value of the secret that `node` can rotate to, or clears it. */
  async announceNextSecret(node: string, keyCheckValue: string | undefined): Promise<void> {
    const { sql } = this.#database;
    const name = NEXT_SECRET_PREFIX + node;
    await sql.deleteFrom('fact').where('name', '=', name).execute();
    if (keyCheckValue) await sql.insertInto('fact').values({ name, value: keyCheckValue }).execute();
  }

  /** Returns the names of the nodes that announced `keyCheckValue`. */
  async listNodesWithSecret(keyCheckValue: string): Promise<string[]> {
    const rows = await this.#selectMetadata()
      .where('name', 'like', `${NEXT_SECRET_PREFIX}%`)
      .where('value', '=', keyCheckValue)
      .execute();
    return rows.map(({ name }) => name.slice(NEXT_SECRET_PREFIX.length));
  }

  /** Activates the secret `to` and re-encrypts the stored secrets, atomically. Resolves with the new revision. */
  rotate(leader: string, from: string, to: SecretState & { reencrypt(ciphertext: string): string }): Promise<number> {
    return withNewRevision(this.#database, leader, async (trx) => {
      await trx
        .updateTable('fact')
        .set({ value: to.proof })
        .where((where) => where.and({ name: 'secret', value: from }))
        .returning('name')
        .executeTakeFirstOrThrow(() => new RequestError(409, 'the cluster secret has just been rotated'));
      await trx
        .deleteFrom('fact')
        .where((where) => where('name', '=', 'retired').or('name', 'like', `${NEXT_SECRET_PREFIX}%`))
        .execute();
      await trx.insertInto('fact').values({ name: 'retired', value: to.retired! }).execute();
      const secrets = await trx
        .selectFrom('definition_version')
        .select(['kind', 'name', 'version', 'source'])
        .where('kind', 'in', listDefinitionKinds({ isSecret: true }))
        .where('source', '<>', '')
        .execute();
      for (const { source, ...key } of secrets) {
        await trx
          .updateTable('definition_version')
          .set({ source: to.reencrypt(source) })
          .where((where) => where.and(key))
          .execute();
      }
    });
  }

  #selectMetadata() {
    return this.#database.sql.selectFrom('fact').select(['name', 'value']);
  }
}
