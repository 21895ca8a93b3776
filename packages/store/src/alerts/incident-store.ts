import { sql, type Selectable } from 'kysely';
import { runFenced } from '../cluster/fencing.ts';
import type { Database } from '../database/database.ts';
import type { OperationTables } from '../database/operation-tables.ts';

export type Incident = Selectable<OperationTables['incident']>;

/** The changes from one evaluation of the alert rules. They are written atomically. */
export interface AlertChanges {
  ruleStates: OperationTables['watch'][];
  deletedRules: string[];
  opened: Pick<Incident, 'rule' | 'watcher' | 'kind' | 'subject' | 'message' | 'facts'>[];
  closed: { id: number; shouldNotify: boolean }[];
}

/** Incidents, and the alert rule state that must survive a failover. */
export class IncidentStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async readRuleStates(): Promise<Map<string, string>> {
    const rows = await this.#database.reader.selectFrom('watch').selectAll().execute();
    return new Map(rows.map(({ rule, memory }) => [rule, memory]));
  }

  listOpen(): Promise<Incident[]> {
    return this.#selectIncidents().where('closed_at', 'is', null).execute();
  }

  listPendingNotifications(): Promise<Incident[]> {
    return this.#selectIncidents().where('owes', '=', sql.lit(1)).orderBy('id').execute();
  }

  /** Newest first. */
  list(onlyOpen: boolean, limit: number, before = Number.MAX_SAFE_INTEGER): Promise<Incident[]> {
    return this.#selectIncidents()
      .where('id', '<', before)
      .$if(onlyOpen, (query) => query.where('closed_at', 'is', null))
      .orderBy('id', 'desc')
      .limit(limit)
      .execute();
  }

  async change(leader: string, { ruleStates, deletedRules, opened, closed }: AlertChanges): Promise<void> {
    if (ruleStates.length + deletedRules.length + opened.length + closed.length === 0) return;
    const { now } = this.#database;
    await runFenced(this.#database, leader, async (trx) => {
      for (const rule of deletedRules) await trx.deleteFrom('watch').where('rule', '=', rule).execute();
      for (const row of ruleStates) {
        await trx
          .insertInto('watch')
          .values(row)
          .onConflict((conflict) => conflict.column('rule').doUpdateSet(row))
          .execute();
      }
      for (const { id, shouldNotify } of closed) {
        await trx
          .updateTable('incident')
          .set({ closed_at: now, owes: shouldNotify ? 1 : 0 })
          .where('id', '=', id)
          .execute();
      }
      for (const incident of opened) {
        await trx
          .insertInto('incident')
          .values({ ...incident, opened_at: now, owes: 1 })
          .execute();
      }
    });
  }

  /** Records the notification `job`, which is null if the watching profile has been deleted. */
  async markNotified(leader: string, { id, closed_at }: Incident, job: number | null): Promise<void> {
    await runFenced(this.#database, leader, (trx) =>
      trx
        .updateTable('incident')
        .set({ [closed_at === null ? 'alert_job' : 'recovery_job']: job, owes: 0 })
        .where('id', '=', id)
        .execute(),
    );
  }

  #selectIncidents() {
    return this.#database.reader.selectFrom('incident').selectAll();
  }
}
