import { sql } from 'kysely';
import { runFenced } from '../cluster/fencing.ts';
import type { Database, Trx } from '../database/database.ts';
import { isInList } from '../database/conditions.ts';
import { FAILED_BEFORE_DELIVERY } from '../deduplication/duplicate-store.ts';
import { CommitRows } from '../jobs/commit-rows.ts';
import { CHAIN_TABLES } from './table-retention.ts';

/** The writer whose `tally` rows count deleted jobs negatively, so that sums stay exact and no node's counts decrease. */
export const REMOVED_JOBS_WRITER = '(removed)';

const DELETE_BATCH_SIZE = 500;
const VACUUM_BATCH_PAGES = 500;

/** The writes of retention. Each is one short transaction, fenced by the leader's epoch. */
export class RetentionWriter {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Purges the payloads of the jobs `sequenceNumbers`, and releases the stored payloads of the chains `roots`. */
  purgePayloads(leader: string, sequenceNumbers: number[], roots: number[]): Promise<void> {
    const isSelected = isInList(this.#database.dialect, 'seq', sequenceNumbers);
    return runFenced(this.#database, leader, async (trx) => {
      await trx.updateTable('job').set({ input: null, input_ref: null }).where(isSelected).execute();
      await trx.updateTable('outcome').set({ output: null, output_ref: null }).where(isSelected).execute();
      // The row is kept, because it records whether the job has delivered anything.
      await trx
        .updateTable('checkpoint')
        .set({ state: Buffer.alloc(0) })
        .where(isSelected)
        .execute();
      // An HTTP agent's custom reply counts as a payload.
      const replied = trx.selectFrom('outcome').select(['seq', 'detail']).where(isSelected);
      for (const { seq, detail } of await replied.where('detail', 'like', '%"reply":{%').execute()) {
        const rest = JSON.stringify({ ...(JSON.parse(detail!) as object), reply: undefined });
        await trx.updateTable('outcome').set({ detail: rest }).where('seq', '=', seq).execute();
      }
      await this.#releasePayloads(trx, roots);
    });
  }

  /** Deletes the ended jobs `sequenceNumbers`, and the chain-level rows of `roots`. */
  deleteJobs(leader: string, sequenceNumbers: number[], roots: number[]): Promise<void> {
    const { dialect } = this.#database;
    const isSelected = isInList(dialect, 'seq', sequenceNumbers);
    return runFenced(this.#database, leader, async (trx) => {
      await sql`insert into spent_claim (profile, seq, created_at) select profile, seq, created_at from job
        where ${isSelected} and (select 1 from claim where claim.seq = job.seq limit 1) is not null`.execute(trx);
      // Without its job, a fingerprint counts as delivered.
      await trx.deleteFrom('seen').where(isSelected).where(FAILED_BEFORE_DELIVERY).execute();
      await this.#subtractJobCounts(trx, sequenceNumbers);
      for (const { table, by } of CHAIN_TABLES) {
        const owned = by === 'seq' ? isSelected : isInList(dialect, 'root', roots);
        await sql`delete from ${sql.table(table)} where ${owned}`.execute(trx);
      }
      await this.#releasePayloads(trx, roots);
    });
  }

  /** Deletes a batch of idempotency keys of deleted jobs created before `before`. Resolves true if more may remain. */
  async deleteIdempotencyKeys(leader: string, profile: string, before: number): Promise<boolean> {
    const { reader, dialect } = this.#database;
    const oldest = await reader
      .selectFrom('spent_claim')
      .select(['seq', 'created_at'])
      .where('profile', '=', profile)
      .orderBy('seq')
      .limit(DELETE_BATCH_SIZE)
      .execute();
    const sequenceNumbers = oldest.filter((row) => row.created_at < before).map(({ seq }) => seq);
    if (sequenceNumbers.length === 0) return false;
    const isSelected = isInList(dialect, 'seq', sequenceNumbers);
    await runFenced(this.#database, leader, async (trx) => {
      await trx.deleteFrom('claim').where(isSelected).execute();
      await trx.deleteFrom('spent_claim').where('profile', '=', profile).where(isSelected).execute();
    });
    return true;
  }

  /** Deletes a batch of audit entries and closed incidents older than `before`. Resolves true if more may remain. */
  async trimLogs(leader: string, before: number): Promise<boolean> {
    const { reader, dialect } = this.#database;
    const entries = reader.selectFrom('audit').select(['id', 'at']);
    const incidents = reader
      .selectFrom('incident')
      .select(['id', sql<number>`closed_at`.as('at')])
      .where('closed_at', 'is not', null);
    const oldest = {
      audit: await entries.orderBy('id').limit(DELETE_BATCH_SIZE).execute(),
      incident: await incidents.orderBy('id').limit(DELETE_BATCH_SIZE).execute(),
    };
    let hasTrimmed = false;
    for (const table of ['audit', 'incident'] as const) {
      const ids = oldest[table].filter(({ at }) => at < before).map(({ id }) => id);
      if (ids.length === 0) continue;
      await runFenced(this.#database, leader, (trx) =>
        trx
          .deleteFrom(table)
          .where(isInList(dialect, 'id', ids))
          .execute(),
      );
      hasTrimmed = true;
    }
    return hasTrimmed;
  }

  /** Returns a batch of SQLite's free pages to the file system. Resolves true if it freed any. */
  async vacuum(): Promise<boolean> {
    if (this.#database.dialect !== 'sqlite') return false;
    const pragma = (text: string) => sql.raw<{ freelist_count: number }>(`pragma ${text}`).execute(this.#database.sql);
    const countFree = async (): Promise<number> => (await pragma('freelist_count')).rows[0]!.freelist_count;
    const before = await countFree();
    if (before === 0) return false;
    await pragma(`incremental_vacuum(${VACUUM_BATCH_PAGES})`);
    const remaining = await countFree();
    // The file is truncated only at a WAL checkpoint.
    if (remaining === 0) await pragma('wal_checkpoint(truncate)');
    return remaining < before;
  }

  async getDatabaseBytes(): Promise<number> {
    const { reader, dialect } = this.#database;
    const size =
      dialect === 'sqlite'
        ? sql<number>`(select page_count * page_size from pragma_page_count(), pragma_page_size())`
        : sql<number>`pg_database_size(current_database())`;
    return (await reader.selectNoFrom(size.as('bytes')).executeTakeFirstOrThrow()).bytes;
  }

  /** Turns the payloads of `roots` into expired orphans, which `PayloadStore.sweep` deletes, also after a crash. */
  async #releasePayloads(trx: Trx, roots: number[]): Promise<void> {
    const isSelected = isInList(this.#database.dialect, 'root', roots);
    await trx.updateTable('payload').set({ root: null, created_at: 0 }).where(isSelected).execute();
  }

  async #subtractJobCounts(trx: Trx, sequenceNumbers: number[]): Promise<void> {
    const groups = await trx
      .selectFrom('outcome')
      .select([sql<string>`(select profile from job where job.seq = outcome.seq)`.as('profile'), 'status'])
      .select([sql<number>`count(*)`.as('jobs'), sql<number>`coalesce(sum(ended_at - started_at), 0)`.as('runMs')])
      .where(isInList(this.#database.dialect, 'outcome.seq', sequenceNumbers))
      .groupBy(sql`1, 2`)
      .execute();
    const rows = new CommitRows(REMOVED_JOBS_WRITER);
    for (const { profile, status, jobs, runMs } of groups) {
      rows.getJobCounts(profile)[status] -= jobs;
      rows.getJobCounts(profile).run_ms -= runMs;
    }
    for (const [profile, counts] of rows.jobCounts) {
      const sums = Object.keys(counts).map((name) => [name, sql`tally.${sql.id(name)} + excluded.${sql.id(name)}`]);
      await trx
        .insertInto('tally')
        .values({ profile, writer: REMOVED_JOBS_WRITER, ...counts })
        .onConflict((conflict) => conflict.columns(['profile', 'writer']).doUpdateSet(Object.fromEntries(sums)))
        .execute();
    }
  }
}
