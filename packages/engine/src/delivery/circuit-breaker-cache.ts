import type { OpenCircuits, TargetStatus } from '@yardmaster/protocol';

/** A worker's copy of the leader's open circuit breakers. Without a leader, every job attempts its delivery. */
export class CircuitBreakerCache {
  #openBreakers = new Map<string, string[]>();
  #notifyLeader: ((status: TargetStatus) => void) | undefined;

  applyLeaderState(outages: OpenCircuits, notifyLeader: ((status: TargetStatus) => void) | undefined): void {
    this.#openBreakers = new Map(outages);
    this.#notifyLeader = notifyLeader;
  }

  get areAllClosed(): boolean {
    return this.#openBreakers.size === 0;
  }

  allowsJob(blockKey: string, job: string): boolean {
    return this.#openBreakers.get(blockKey)?.includes(job) ?? true;
  }

  /** Applies `status` locally first, so that no further job uses an attempt before the leader's update arrives. */
  recordStatus(status: TargetStatus): void {
    const { gate: blockKey, down } = status;
    if (!this.#notifyLeader || (!down && !this.#openBreakers.delete(blockKey))) return;
    if (down && !this.#openBreakers.has(blockKey)) this.#openBreakers.set(blockKey, [down.job]);
    this.#notifyLeader(status);
  }
}
