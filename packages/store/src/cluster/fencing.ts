import { advanceCounter } from '../counters/counters.ts';
import { FencedError, type Database, type Trx } from '../database/database.ts';

export function getLeaderWriterId(epoch: number): string {
  return `epoch-${epoch}`;
}

/** Runs `work` in a transaction that locks the row of `writer`. Throws `FencedError` if the row has been deleted. */
export function runFenced<T>(database: Database, writer: string, work: (trx: Trx) => Promise<T>): Promise<T> {
  return database.sql.transaction().execute(async (trx) => {
    const row = await trx
      .updateTable('writer')
      .set({ id: writer })
      .where('id', '=', writer)
      .returning('id')
      .executeTakeFirst();
    if (!row) throw new FencedError();
    return work(trx);
  });
}

/**
 * Runs `work` in a transaction that increments the cluster revision, on which every node clears its token cache.
 * The counter's row lock serializes these transactions. Without `leader`, as in offline commands, it is not fenced.
 */
export function withNewRevision(
  database: Database,
  leader: string | undefined,
  work: (trx: Trx) => Promise<unknown>,
): Promise<number> {
  async function runWithRevision(trx: Trx): Promise<number> {
    const revision = await advanceCounter(trx, 'revision');
    await work(trx);
    return revision;
  }
  return leader === undefined
    ? database.sql.transaction().execute(runWithRevision)
    : runFenced(database, leader, runWithRevision);
}
