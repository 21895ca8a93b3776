import type { Node } from '@yardmaster/node';
import { getErrorMessage, getMonotonicMs } from '@yardmaster/protocol';
import type { LeaderService } from '../../leader-service.ts';

const DAY_MS = 86_400_000;
const SWEEP_INTERVAL_MS = 3_600_000;
const FIRST_SWEEP_DELAY_MS = 60_000;

/** Removes data orphaned by crashes and disconnected clients. */
async function sweepExpiredRows({ store, log, membership }: Node): Promise<void> {
  try {
    await store.receipts.sweep(7 * DAY_MS);
    await store.state.sweep(membership.now());
    // A job that arrived within the window may be queued for long after it.
    await store.duplicates.sweep(membership.now() - 7 * DAY_MS);
    await store.nodes.deleteTerminated(7 * DAY_MS);
    await store.payloads.releaseOrphanedPayloads();
  } catch (error) {
    log.warn(`the hourly clean-up failed: ${getErrorMessage(error)}`);
  }
}

export function createSweepService(node: Node): LeaderService {
  let dueAt = getMonotonicMs() + FIRST_SWEEP_DELAY_MS;
  return {
    runMaintenance() {
      if (getMonotonicMs() < dueAt) return;
      dueAt = getMonotonicMs() + SWEEP_INTERVAL_MS;
      void sweepExpiredRows(node);
    },
  };
}
