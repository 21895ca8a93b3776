import { ACKNOWLEDGEMENT_STEP, getParentId, getRootId, type AcknowledgementStatus } from '@yardmaster/protocol';
import type { Database } from '../database/database.ts';
import type { OpenJob } from './open-job.ts';

/** `suffix` starts with a digit for an acceptance. In a rejection it is `rejected`, or from release 0.1.0 a time in base 36. */
const ACKNOWLEDGEMENT_ID_PATTERN = new RegExp(`^(?<acknowledgedId>.+)\\.${ACKNOWLEDGEMENT_STEP}-(?<suffix>[^.]+)`);

/** Whether inputs have been acknowledged. An acknowledgement is a child job, and its id is the only record. */
export class AcknowledgementStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Whether the job `id` itself has an acknowledgement. It takes one index probe. */
  async isAcknowledged(id: string): Promise<boolean> {
    const acknowledgement = await this.#database.sql
      .selectFrom('job')
      .select('child_id')
      .where('root', '=', getRootId(id))
      // In byte order, `.` follows `-`.
      .where('child_id', '>', `${id}.${ACKNOWLEDGEMENT_STEP}-`)
      .where('child_id', '<', `${id}.${ACKNOWLEDGEMENT_STEP}.`)
      .limit(1)
      .executeTakeFirst();
    return acknowledgement !== undefined;
  }

  /** By job id. A status covers the job, the job that it replays, and its descendants, such as an archive's entries. */
  async getStatuses(jobs: Pick<OpenJob, 'id' | 'info'>[]): Promise<Map<string, AcknowledgementStatus | undefined>> {
    const statuses = new Map(jobs.map(({ id, info }) => [id, info?.acknowledgement]));
    if (jobs.length === 0) return statuses;
    const rows = await this.#database.sql
      .selectFrom('job')
      .select('child_id')
      // In byte order, `/` follows `.`.
      .where((where) =>
        where.or(
          jobs.map(({ id }) =>
            where('root', '=', getRootId(id)).and('child_id', '>', `${id}.`).and('child_id', '<', `${id}/`),
          ),
        ),
      )
      .where('child_id', 'like', `%.${ACKNOWLEDGEMENT_STEP}-%`)
      .execute();
    for (const row of rows) {
      const { acknowledgedId, suffix } = ACKNOWLEDGEMENT_ID_PATTERN.exec(row.child_id!)!.groups!;
      const status = /^\d/.test(suffix!) ? 'sent' : 'rejected';
      for (let id: string | null = acknowledgedId!; id !== null; id = getParentId(id))
        if (statuses.has(id) && statuses.get(id) !== 'rejected') statuses.set(id, status);
    }
    return statuses;
  }
}
