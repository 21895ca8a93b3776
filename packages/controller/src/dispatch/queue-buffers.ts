import { INLINE_PAYLOAD_BYTES, isStored } from '@yardmaster/protocol';
import type { Commit, OpenJob, Store, WriteCommit } from '@yardmaster/store';
import type { Scheduler } from './scheduler.ts';

const MAX_BUFFER_BYTES = 8 * 1024 * 1024;
const MAX_TOTAL_BUFFER_BYTES = 48 * 1024 * 1024;
/** The bytes that a profile may buffer even when `MAX_TOTAL_BUFFER_BYTES` is reached. */
const MIN_BUFFER_BYTES = 32 * 1024;
/** Commits wait while a refill reads, so this also bounds how long another profile waits behind a backlog. */
const REFILL_BATCH_SIZE = 1000;
const BYTES_PER_JOB = 1024;

/** Estimates a job's memory on the leader and a worker. A stored input counts as a multiple of the inline limit. */
export function estimateJobBytes({ input, checkpoint }: OpenJob): number {
  return BYTES_PER_JOB + (isStored(input) ? INLINE_PAYLOAD_BYTES * 4 : input.length) + (checkpoint?.state.length ?? 0);
}

interface QueueBuffer {
  /** Every queued job up to this position is in the scheduler. */
  loaded: number;
  /** No queued job lies above this position. */
  top: number;
  /** The stored watermark. */
  watermark: number;
  wasIdle: boolean;
}

/** Buffers a bounded part of each profile's queue in the scheduler. The rest stays in the database. */
export class QueueBuffers {
  #buffers = new Map<string, QueueBuffer>();
  #profilesToRefill = new Set<string>();
  /** The profiles that the latest commit gives their first watermark. */
  #marked = new Set<string>();
  readonly #store: Store;
  readonly #scheduler: Scheduler<OpenJob>;

  constructor(store: Store, scheduler: Scheduler<OpenJob>) {
    this.#store = store;
    this.#scheduler = scheduler;
  }

  get isEmpty(): boolean {
    return this.#buffers.size === 0;
  }

  /** The profiles that have queued or running jobs, or had a moment ago. */
  get profiles(): string[] {
    return [...this.#buffers.keys()];
  }

  async open(): Promise<void> {
    const top = await this.#store.jobs.getHighestSequenceNumber();
    for (const { profile, watermark } of await this.#store.jobs.listWatermarks()) {
      this.#buffers.set(profile, { loaded: watermark, top, watermark, wasIdle: false });
      this.#profilesToRefill.add(profile);
    }
  }

  /** Makes sure that the next leader will find the jobs of this commit. */
  addWatermarks(commit: Commit): void {
    if (this.#marked.size > 0) this.#marked.clear();
    for (const { profile, position } of commit.opened) {
      if (this.#buffers.has(profile) || this.#marked.has(profile)) continue;
      this.#marked.add(profile);
      commit.setWatermark(profile, position - 1);
    }
  }

  /** The latest commit was not written, so the next must mark its profiles again. */
  rollBackWatermarks(): void {
    for (const profile of this.#marked) if (this.#buffers.delete(profile)) this.#profilesToRefill.delete(profile);
  }

  /** Adds the jobs of the latest commit. With `toMemory` false, a refill fetches them later. */
  addJobs(jobs: OpenJob[], toMemory: boolean): void {
    for (const job of jobs) {
      const { profile, position } = job;
      let buffer = this.#buffers.get(profile);
      if (!buffer) {
        const start = position - 1;
        this.#buffers.set(profile, (buffer = { loaded: start, top: start, watermark: start, wasIdle: false }));
      }
      if (toMemory && buffer.loaded === buffer.top && this.#getFreeBytes(profile) > 0) {
        buffer.loaded = position;
        this.#scheduler.offer(job);
      } else {
        this.#profilesToRefill.add(profile);
      }
      buffer.top = position;
      buffer.wasIdle = false;
    }
  }

  /** Requeues an assigned job. One beyond the buffer was adopted from an earlier leader, and a refill loads it. */
  requeueJob(job: OpenJob): void {
    if (job.position <= this.#buffers.get(job.profile)!.loaded) this.#scheduler.offer(job);
  }

  /** Returns a profile whose buffer is at most half full and which has more queued jobs. */
  findProfileToRefill(): string | undefined {
    for (const profile of this.#profilesToRefill) {
      if (this.#getFreeBytes(profile) >= (this.#scheduler.profileQueues.get(profile)?.readyBytes ?? 0)) return profile;
    }
    return undefined;
  }

  /** Must run between commits. */
  async refill(profile: string): Promise<void> {
    const buffer = this.#buffers.get(profile)!;
    const bytes = Math.max(1, this.#getFreeBytes(profile));
    const count = Math.min(REFILL_BATCH_SIZE, Math.ceil(bytes / BYTES_PER_JOB));
    const { jobs, reached } = await this.#store.jobs.readQueued(profile, {
      after: buffer.loaded,
      upTo: buffer.top,
      count,
      bytes,
    });
    for (const job of jobs) if (!this.#scheduler.assignments.has(job.position)) this.#scheduler.offer(job);
    buffer.loaded = reached;
    // Reinserting the profile makes refills round-robin.
    this.#profilesToRefill.delete(profile);
    if (reached < buffer.top) this.#profilesToRefill.add(profile);
  }

  /** Raises the watermarks past what has ended, so that no later leader reads it. Must run between commits. */
  async advanceWatermarks(write: WriteCommit): Promise<void> {
    const lowest = this.#scheduler.getLowestPositions();
    const changes: [string, QueueBuffer, number | undefined][] = [];
    for (const [profile, buffer] of this.#buffers) {
      const isIdle = !lowest.has(profile) && buffer.loaded === buffer.top;
      const watermark = Math.min(buffer.loaded, (lowest.get(profile) ?? Infinity) - 1);
      if (isIdle && buffer.wasIdle) changes.push([profile, buffer, undefined]);
      else if (watermark > buffer.watermark) changes.push([profile, buffer, watermark]);
      buffer.wasIdle = isIdle;
    }
    if (changes.length === 0) return;
    await write(0, (commit) => changes.forEach(([profile, , watermark]) => commit.setWatermark(profile, watermark)));
    for (const [profile, buffer, watermark] of changes) {
      if (watermark !== undefined) buffer.watermark = watermark;
      else if (this.#buffers.delete(profile)) this.#profilesToRefill.delete(profile);
    }
  }

  #getFreeBytes(profile: string): number {
    const usedBytes = this.#scheduler.profileQueues.get(profile)?.readyBytes ?? 0;
    return Math.max(
      MIN_BUFFER_BYTES - usedBytes,
      Math.min(MAX_BUFFER_BYTES - usedBytes, MAX_TOTAL_BUFFER_BYTES - this.#scheduler.readyBytes),
    );
  }
}
