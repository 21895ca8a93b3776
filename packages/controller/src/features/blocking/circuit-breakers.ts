import { getBackoffMs, type OpenCircuits as OutageList, type TargetStatus } from '@yardmaster/protocol';

const MIN_PROBE_DELAY_MS = 250;
const MAX_PROBE_DELAY_MS = 5000;
const MAX_PROBES = 8;
/** An outage that has blocked no job for this long is deleted. */
const IDLE_EXPIRY_MS = 60_000;

export interface Outage {
  since: number;
  /** Absent until a job has tried the target under this leader. */
  message: string | undefined;
  /** The jobs that may try it. Each uses its own attempts. */
  probes: string[];
  /** When another probe is allowed, if none of `probes` has reported. */
  probeAt: number;
  failures: number;
}

/** One circuit breaker per target. It has no clock and no I/O. */
export class CircuitBreakers {
  readonly byBlockKey = new Map<string, Outage>();

  get list(): OutageList {
    return [...this.byBlockKey].map(([blockKey, { probes }]) => [blockKey, probes]);
  }

  /** Opens the breaker of a target, unless it is open. Also used for jobs blocked under an earlier leader. */
  openBreaker(blockKey: string, now: number): void {
    if (!this.byBlockKey.has(blockKey))
      this.byBlockKey.set(blockKey, { since: now, message: undefined, probes: [], probeAt: now, failures: 0 });
  }

  /** Returns whether the change must be broadcast to workers. */
  handleTargetStatus({ gate: blockKey, down }: TargetStatus, now: number): boolean {
    if (!down) return this.byBlockKey.delete(blockKey);
    const isNew = !this.byBlockKey.has(blockKey);
    this.openBreaker(blockKey, now);
    const outage = this.byBlockKey.get(blockKey)!;
    outage.message = down.message;
    // Failures of jobs that were already running do not extend the backoff.
    if (!isNew && !outage.probes.includes(down.job)) return false;
    const delayMs = down.isLast ? 0 : getBackoffMs(++outage.failures, MIN_PROBE_DELAY_MS, MAX_PROBE_DELAY_MS);
    outage.probes = down.isLast ? [] : [down.job];
    outage.probeAt = now + Math.max(delayMs, down.retryAfterMs ?? 0);
    return true;
  }

  allowProbe(outage: Outage, job: string, now: number): void {
    outage.probes = [...outage.probes, job].slice(-MAX_PROBES);
    outage.probeAt = now + MAX_PROBE_DELAY_MS;
  }

  /** Returns whether any outage was deleted. */
  deleteIdle(blockKeysInUse: string[], now: number): boolean {
    const idle = [...this.byBlockKey].filter(
      ([blockKey, { probeAt }]) => now > probeAt + IDLE_EXPIRY_MS && !blockKeysInUse.includes(blockKey),
    );
    for (const [blockKey] of idle) this.byBlockKey.delete(blockKey);
    return idle.length > 0;
  }
}
