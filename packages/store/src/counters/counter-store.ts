import { getRootId } from '@yardmaster/protocol';
import { addAuditEntries, type AuditEntry } from '../access/audit.ts';
import type { Database } from '../database/database.ts';
import { encodeCounterName, INITIAL_VALUE_COUNTER, IS_CONTROL_NUMBER_COUNTER } from './control-numbers.ts';
import { lockCounter, readCounter, writeCounter } from './counters.ts';
import { runFenced } from '../cluster/fencing.ts';

/** Lists and sets control number counters. A counter with a very long name is identified by its hash. */
export class CounterStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** In no particular order. `value` is the last number allocated, before any wrap-around. */
  async list(): Promise<{ name: string; value: number }[]> {
    const rows = await this.#database.sql.selectFrom('counter').selectAll().where(IS_CONTROL_NUMBER_COUNTER).execute();
    return rows.map(({ name, value }) => ({ name: name.startsWith('#') ? name : (JSON.parse(name) as string), value }));
  }

  /** Makes the next attempts of `jobIds` allocate new numbers. None of the jobs may be running. */
  async deleteAllocations(jobIds: string[]): Promise<void> {
    if (jobIds.length === 0) return;
    // The column `job` is the id, then `#` and a scope. In byte order, `$` follows `#`.
    await this.#database.sql
      .deleteFrom('counter_use')
      .where((where) =>
        where.or(jobIds.map((id) => where('root', '=', getRootId(id)).and('job', '>=', id).and('job', '<', `${id}$`))),
      )
      .execute();
  }

  /** Sets or creates a counter. `validate` receives the current value under its lock, and throws to abort. */
  set(
    leader: string,
    name: string,
    value: number,
    audit: AuditEntry,
    validate: (current: number) => void,
  ): Promise<void> {
    const counter = name.startsWith('#') ? name : encodeCounterName(name);
    return runFenced(this.#database, leader, async (trx) => {
      validate(await lockCounter(trx, counter, await readCounter(trx, INITIAL_VALUE_COUNTER)));
      await writeCounter(trx, counter, value);
      await addAuditEntries(this.#database, trx, [audit]);
    });
  }
}
