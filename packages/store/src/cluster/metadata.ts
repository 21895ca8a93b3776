import type { Database } from '../database/database.ts';

type MetadataKey = 'cluster' | 'secret' | 'files' | 'limits';

/** Cluster-wide values in the table `fact`: the cluster id, the secret's key check value, the files root marker. */
export class ClusterMetadataStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async read(name: MetadataKey): Promise<string | undefined> {
    return (await this.#database.sql.selectFrom('fact').select('value').where('name', '=', name).executeTakeFirst())
      ?.value;
  }

  /** Inserts `initialValue` if `name` is absent, and resolves with the stored value. The first writer wins. */
  async getOrInsert(name: MetadataKey, initialValue: string): Promise<string> {
    const existing = await this.read(name);
    if (existing !== undefined) return existing;
    await this.#database.sql
      .insertInto('fact')
      .values({ name, value: initialValue })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return (await this.read(name))!;
  }

  async set(name: MetadataKey, value: string): Promise<void> {
    await this.#database.sql
      .insertInto('fact')
      .values({ name, value })
      .onConflict((conflict) => conflict.column('name').doUpdateSet({ value }))
      .execute();
  }
}
