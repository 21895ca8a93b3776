import { setTimeout as sleep } from 'node:timers/promises';
import type { Query } from '../../support/database-inspector.ts';

const POLL_INTERVAL_MS = 400;

// Each node has its own job count rows. One statement reads the lease and the counts from the same snapshot.
const COUNTS_OF_BACKUPS = `
  select epoch, writer, sum(open) as open, sum(waiting) as waiting, sum(succeeded) as succeeded
  from lease, tally join node on node.name = tally.writer
  where role = 'controller' and holder in (select incarnation from node as leader where leader.name <> node.name)
  group by epoch, writer order by writer`;

/** Checks until the process exits that no controller except the leader writes within an epoch. */
export async function monitorFencing(query: Query, onViolation: (message: string) => void) {
  const seen = new Map<string, string>();
  for (; ; await sleep(POLL_INTERVAL_MS)) {
    // The database may be unavailable.
    const rows = await (async () => query(COUNTS_OF_BACKUPS))().catch(() => []);
    for (const { epoch, writer, ...counts } of rows) {
      const backup = `${String(writer)} wrote in epoch ${String(epoch)}`;
      const now = JSON.stringify(counts);
      if ((seen.get(backup) ?? now) !== now) onViolation(`guarantee 4: ${backup}, after it had been replaced`);
      seen.set(backup, now);
    }
  }
}
