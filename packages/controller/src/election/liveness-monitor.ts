import { setMaxListeners } from 'node:events';
import { isPresent } from '@yardmaster/protocol';
import type { Member } from '@yardmaster/store';
import type { Leadership } from './leadership.ts';

/**
 * Detects unresponsive controllers. A frozen or partitioned controller keeps its connections
 * open, and one that resigned gracefully still responds, so leadership does not indicate liveness.
 */
export class LivenessMonitor {
  #watched = new Map<string, AbortController>();

  constructor(leadership: Leadership) {
    // Without the database, no member is known to be alive.
    const staleTimer = setInterval(() => this.#abortAllExcept([]), leadership.leaderWaitTimeoutMs).unref();
    leadership.on('members', (members, now) => {
      staleTimer.refresh();
      this.#abortAllExcept(members.filter((member) => isPresent(member) && member.expiresAt > now));
    });
  }

  /** Aborts once the member has left, is lost, or its lease has expired. */
  getLossSignal({ incarnation }: Member): AbortSignal {
    let watch = this.#watched.get(incarnation);
    if (!watch) {
      this.#watched.set(incarnation, (watch = new AbortController()));
      setMaxListeners(0, watch.signal);
    }
    return watch.signal;
  }

  #abortAllExcept(alive: Member[]): void {
    for (const [incarnation, watch] of this.#watched) {
      if (alive.some((member) => member.incarnation === incarnation)) continue;
      this.#watched.delete(incarnation);
      watch.abort(new Error('the leader stopped answering'));
    }
  }
}
