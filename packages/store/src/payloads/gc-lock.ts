import { randomUUID } from 'node:crypto';
import { sql, type RawBuilder } from 'kysely';
import type { Database } from '../database/database.ts';

const LOCK_TTL_MS = 300_000;
const RENEW_INTERVAL_MS = 10_000;

export function isPayloadGcUnlocked({ now }: Database): RawBuilder<boolean> {
  return sql`not exists (select 1 from payload_hold where expires_at > ${now})`;
}

/** Blocks payload garbage collection until the returned function is called, or for `LOCK_TTL_MS` after a crash. */
export async function acquirePayloadGcLock({ sql: database, now }: Database): Promise<() => Promise<void>> {
  const id = randomUUID();
  const expires_at = sql<number>`${now} + ${LOCK_TTL_MS}`;
  await database.insertInto('payload_hold').values({ id, expires_at }).execute();
  const renew = database.updateTable('payload_hold').set({ expires_at }).where('id', '=', id);
  // If the lock expires anyway, the backup detects any resulting loss as a missing payload.
  const renewalTimer = setInterval(() => void renew.execute().catch(() => {}), RENEW_INTERVAL_MS).unref();
  return async () => {
    clearInterval(renewalTimer);
    await database
      .deleteFrom('payload_hold')
      .where((where) => where('id', '=', id).or('expires_at', '<', now))
      .execute()
      .catch(() => {});
  };
}
