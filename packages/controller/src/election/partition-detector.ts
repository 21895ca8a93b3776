import { ErrorState, type Node } from '@yardmaster/node';
import { getBackoffMs, isPresent, getMonotonicMs } from '@yardmaster/protocol';
import type { Member } from '@yardmaster/store';

/** If no node connected during an epoch, the address may be wrong, so the controller backs off before leading again. */
const MIN_BACKOFF_MS = 5000;
const MAX_BACKOFF_MS = 300_000;

/**
 * Detects a leader that reaches the database but is partitioned from the other nodes. It would keep its lease, and no job
 * would run. It is therefore marked unhealthy, which makes it resign, until it has a link to its successor.
 */
export class PartitionDetector {
  #errorState: ErrorState;
  #epochState = { epoch: 0, hadLinks: false, isolatedSince: Infinity };
  #isolatedEpochCount = 0;
  #backoffUntil = 0;
  readonly #node: Node;

  constructor(node: Node) {
    this.#node = node;
    this.#errorState = new ErrorState(node.log, 'this controller may lead again');
    node.healthErrors.push(this.#errorState);
  }

  /** For the leader. `members` were read at `now`. Returns the monotonic time at which to check again. */
  checkAsLeader(epoch: number, hasLinks: boolean, candidates: Member[], members: Member[], now: number): number {
    if (this.#epochState.epoch !== epoch) this.#epochState = { epoch, hadLinks: false, isolatedSince: Infinity };
    const epochState = this.#epochState;
    const isAlive = (member: Member): boolean =>
      isPresent(member) && member.ready && now - member.heartbeatAt < (member.expiresAt - member.heartbeatAt) / 2;
    // With only one other node, it is undecidable which of the two is partitioned.
    const isIsolated =
      !hasLinks && candidates.some(isAlive) && members.some((member) => member.role === 'worker' && isAlive(member));
    epochState.hadLinks ||= hasLinks;
    if (hasLinks) this.#isolatedEpochCount = 0;
    epochState.isolatedSince = isIsolated ? Math.min(epochState.isolatedSince, getMonotonicMs()) : Infinity;
    // The first timeout is shorter than a worker's reconnect timeout, so that workers keep their jobs.
    const deadline = epochState.isolatedSince + this.#node.leaseMs * (epochState.hadLinks ? 0.15 : 2);
    if (getMonotonicMs() < deadline) return deadline;
    this.#backoffUntil = epochState.hadLinks
      ? 0
      : getMonotonicMs() + getBackoffMs(++this.#isolatedEpochCount, MIN_BACKOFF_MS, MAX_BACKOFF_MS);
    this.#errorState.set(
      "no other node reaches this controller's message port: check the network, and YARDMASTER_HOST and YARDMASTER_ADVERTISE here",
    );
    // A successor of lower priority waits for as long as this node's row says that it is ready.
    void this.#node.membership.heartbeatNow();
    return Infinity;
  }

  /** For a backup. */
  checkAsBackup(isLinkedToLeader: boolean, candidates: Member[]): void {
    if (candidates.length === 0 || (isLinkedToLeader && getMonotonicMs() >= this.#backoffUntil))
      this.#errorState.clear();
  }
}
