import type { SelectQueryBuilder } from 'kysely';
import { addAuditEntries, type AuditEntry } from '../access/audit.ts';
import { withNewRevision } from '../cluster/fencing.ts';
import type { Database, Sql } from '../database/database.ts';
import type { Tables } from '../database/tables.ts';

/** Selects the rows of `gated` whose jobs are still blocked. */
export function selectBlockedJobs(sql: Sql): SelectQueryBuilder<Tables, 'gated' | 'pending', object> {
  return sql
    .selectFrom('gated')
    .innerJoin('pending', 'pending.seq', 'gated.seq')
    .where('pending.state', '=', 'timer')
    .where('pending.due_at', 'is', null);
}

/** Switches, and the jobs that are blocked by a switch or an unavailable target. */
export class BlockingStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  listSwitchedOff(): Promise<Tables['switched_off'][]> {
    return this.#database.sql.selectFrom('switched_off').selectAll().execute();
  }

  /** Resolves with the revision that propagates the change to every node. */
  setSwitch(leader: string, blockKey: string, on: boolean, audit: AuditEntry): Promise<number> {
    const database = this.#database;
    return withNewRevision(database, leader, async (trx) => {
      await trx.deleteFrom('switched_off').where('gate', '=', blockKey).execute();
      if (!on)
        await trx
          .insertInto('switched_off')
          .values({ gate: blockKey, author: audit.actor, at: database.now })
          .execute();
      await addAuditEntries(database, trx, [audit]);
    });
  }

  /** Returns the distinct keys in `gated`, including stale ones, with one index probe per key. */
  async listBlockKeys(): Promise<string[]> {
    const blockKeys: string[] = [];
    for (;;) {
      const next = await this.#database.sql
        .selectFrom('gated')
        .select('gate')
        .where('gate', '>', blockKeys.at(-1) ?? '')
        .orderBy('gate')
        .limit(1)
        .executeTakeFirst();
      if (!next) return blockKeys;
      blockKeys.push(next.gate);
    }
  }

  /** Deletes the rows of jobs that were cancelled while blocked. Call it inside `GroupCommitter.runExclusive`. */
  async deleteStaleRows(blockKey: string): Promise<void> {
    const { sql } = this.#database;
    const waiting = selectBlockedJobs(sql).select('gated.seq').where('gate', '=', blockKey);
    await sql.deleteFrom('gated').where('gate', '=', blockKey).where('seq', 'not in', waiting).execute();
  }

  async countBlockedJobs(): Promise<Map<string, number>> {
    const rows = await selectBlockedJobs(this.#database.reader)
      .select(({ fn }) => ['gate', fn.countAll<number>().as('count')])
      .groupBy('gate')
      .execute();
    return new Map(rows.map(({ gate: blockKey, count }) => [blockKey, count]));
  }

  async findBlockKey(seq: number): Promise<string | undefined> {
    return (await selectBlockedJobs(this.#database.sql).select('gate').where('gated.seq', '=', seq).executeTakeFirst())
      ?.gate;
  }
}
