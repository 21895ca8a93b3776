import type { SchedulingPolicy } from '@yardmaster/protocol';

/** After this many worker crashes, a job is quarantined. A worker runs at most one quarantined job. */
export const QUARANTINE_CRASH_COUNT = 2;

/** Timers fire late, so the rate limiter compensates for up to this much delay. */
const RATE_SLACK_MS = 20;

export interface Schedulable {
  position: number;
  profile: string;
  workerCrashCount: number;
  /** The worker that its chain runs on. */
  prefer: string | undefined;
}

/** One profile's ready jobs, run time estimate and rate limiter state. */
export class ProfileQueue<Job extends Schedulable> {
  /** `free`, `quarantined` and each queue in `pinned` are sorted by position. */
  free: Job[] = [];
  quarantined: Job[] = [];
  readonly pinned = new Map<string, Job[]>();
  readyCount = 0;
  readyBytes = 0;
  running = 0;
  /** A moving average. Until a job has ended, the profile counts as slow. */
  runMs = Infinity;
  lastScheduledSequence = 0;
  /** The earliest start of the next job under the rate limit. */
  nextStartAt = -Infinity;
  readonly profile: string;
  policy: SchedulingPolicy;

  constructor(profile: string, policy: SchedulingPolicy) {
    this.profile = profile;
    this.policy = policy;
  }

  selectQueue(job: Job): Job[] {
    if (job.workerCrashCount >= QUARANTINE_CRASH_COUNT) return this.quarantined;
    if (job.prefer === undefined) return this.free;
    let queue = this.pinned.get(job.prefer);
    if (!queue) this.pinned.set(job.prefer, (queue = []));
    return queue;
  }

  queues(): Job[][] {
    return [this.free, this.quarantined, ...this.pinned.values()];
  }

  /** Makes the jobs pinned to `worker` available to all workers. */
  unpin(worker: string): void {
    this.free = this.free.concat(this.pinned.get(worker) ?? []).sort((a, b) => a.position - b.position);
    this.pinned.delete(worker);
  }

  recordRunTime(ms: number): void {
    this.runMs = this.runMs === Infinity ? ms : this.runMs + (ms - this.runMs) / 16;
  }

  /** Returns how many jobs may start at `now` under the concurrency and rate limits. */
  getStartQuota(now: number): number {
    const { enabled, concurrency = Infinity, rate } = this.policy;
    if (!enabled) return 0;
    if (!rate) return concurrency - this.running;
    if (this.nextStartAt < now - RATE_SLACK_MS) this.nextStartAt = now;
    // Caps a delay that was computed for an earlier, lower rate.
    this.nextStartAt = Math.min(this.nextStartAt, now + rate.perMs / rate.count + RATE_SLACK_MS);
    return Math.min(concurrency - this.running, Math.floor(((now - this.nextStartAt) * rate.count) / rate.perMs) + 1);
  }

  recordStart(): void {
    this.running++;
    const { rate } = this.policy;
    if (rate) this.nextStartAt += rate.perMs / rate.count;
  }

  /** Returns `nextStartAt` if the rate limit delays a ready job, otherwise `Infinity`. */
  getWakeTime(now: number): number {
    return this.policy.rate && this.readyCount > 0 && this.nextStartAt > now ? this.nextStartAt : Infinity;
  }
}
