import { sql } from 'kysely';
import { runFenced } from '../cluster/fencing.ts';
import type { Database } from '../database/database.ts';
import { isInList } from '../database/conditions.ts';

/** Failed jobs and their resolutions. */
export class FailureStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Resolves with how many of these jobs were unresolved failures. */
  async resolve(leader: string, sequenceNumbers: number[], by: string, note: string | undefined): Promise<number> {
    if (sequenceNumbers.length === 0) return 0;
    const { dialect, now } = this.#database;
    const { numUpdatedRows } = await runFenced(this.#database, leader, (trx) =>
      trx
        .updateTable('failure')
        .set({ resolved_at: now, resolved_by: by, note: note ?? null })
        .where(isInList(dialect, 'failure.seq', sequenceNumbers))
        .where('resolved_at', 'is', null)
        .executeTakeFirstOrThrow(),
    );
    return Number(numUpdatedRows);
  }

  /** The resolved ones of these failures, by `seq`. */
  async findResolutions(sequenceNumbers: number[]): Promise<Map<number, { by: string; note: string | null }>> {
    if (sequenceNumbers.length === 0) return new Map();
    const rows = await this.#database.sql
      .selectFrom('failure')
      .select(['seq', 'resolved_by as by', 'note'])
      .$narrowType<{ by: string }>()
      .where(isInList(this.#database.dialect, 'seq', sequenceNumbers))
      .where('resolved_at', 'is not', null)
      .execute();
    return new Map(rows.map(({ seq, ...resolution }) => [seq, resolution]));
  }

  findResolution(seq: number): Promise<{ at: number; by: string; note: string | null } | undefined> {
    return this.#database.reader
      .selectFrom('failure')
      .select(['resolved_at as at', 'resolved_by as by', 'note'])
      .$narrowType<{ at: number; by: string }>()
      .where('seq', '=', seq)
      .where('resolved_at', 'is not', null)
      .executeTakeFirst();
  }

  /** By profile. */
  async countUnresolved(): Promise<Map<string, number>> {
    const rows = await this.#database.reader
      .selectFrom('failure')
      .select(['profile', sql<number>`count(*)`.as('count')])
      .where('resolved_at', 'is', null)
      .groupBy('profile')
      .execute();
    return new Map(rows.map(({ profile, count }) => [profile, count]));
  }

  /** Returns each profile's newest unresolved failure since `after`, ignoring chains of `excludedRootProfiles`. */
  async findNewest(
    after: number,
    excludedRootProfiles: string[],
  ): Promise<{ profile: string; seq: number; at: number }[]> {
    const { rows } = await sql<{ profile: string; seq: number; at: number }>`
      select profile, seq, at from failure where seq in (
        select (
          select seq from failure as own
          where own.profile = failing.profile and own.resolved_at is null and own.at > ${after}
            and (select profile from job where job.seq = own.root) not in (${sql.join(excludedRootProfiles)})
          order by own.at desc limit 1)
        from (select profile from tally group by profile having sum(failed) > 0) as failing)`.execute(
      this.#database.reader,
    );
    return rows;
  }
}
