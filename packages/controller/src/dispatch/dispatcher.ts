import { setTimeout as sleep } from 'node:timers/promises';
import type { Commit, OpenJob } from '@yardmaster/store';
import type { WorkerRegistry } from './worker-registry.ts';
import type { CommitDependencies, LeaderService } from '../leader-service.ts';
import type { Scheduler } from './scheduler.ts';
import type { QueueBuffers } from './queue-buffers.ts';

const RECALL_INTERVAL_MS = 100;
const REFILL_RETRY_MS = 100;

interface Dependencies extends CommitDependencies {
  scheduler: Scheduler<OpenJob>;
  queueBuffers: QueueBuffers;
  workerRegistry: WorkerRegistry;
  mayDispatch: () => boolean;
}

/** Sends the scheduler's assignments to workers, and refills the queue buffers. Assigning a job writes nothing. */
export class Dispatcher implements LeaderService {
  #isDispatchRequested = false;
  #isRefilling = false;
  #wakeTimer: NodeJS.Timeout | undefined;
  #recallTimer: NodeJS.Timeout | undefined;
  #isStopped = false;
  readonly #dependencies: Dependencies;

  constructor(dependencies: Dependencies) {
    this.#dependencies = dependencies;
  }

  async start(): Promise<void> {
    const { node, scheduler, queueBuffers } = this.#dependencies;
    // Without the stored start times, each leader change would allow a rate-limited profile an extra start.
    for (const { profile, next_start_at: nextStartAt } of await node.store.jobs.listRateLimits(node.membership.now()))
      scheduler.setNextStartTime(profile, nextStartAt);
    await queueBuffers.open();
  }

  async runMaintenance(): Promise<void> {
    const { committer, queueBuffers } = this.#dependencies;
    if (!queueBuffers.isEmpty) await committer.runExclusive((write) => queueBuffers.advanceWatermarks(write));
  }

  onCatalogChange(): void {
    this.#dependencies.scheduler.refreshPolicies();
  }

  /** Adds what `start` needs under the next leader: the watermarks and next start times of the profiles in `commit`. */
  saveQueueState(commit: Commit): void {
    const { scheduler, queueBuffers } = this.#dependencies;
    queueBuffers.addWatermarks(commit);
    for (const profile of commit.rows.jobCounts.keys()) {
      const profileQueue = scheduler.profileQueues.get(profile);
      if (profileQueue?.policy.rate && profileQueue.nextStartAt > 0)
        commit.rows.put('putPace', [profile, Math.ceil(profileQueue.nextStartAt)]);
    }
  }

  /** Schedules a dispatch pass, because jobs or credits may have become available. */
  requestDispatch(): void {
    if (this.#isDispatchRequested) return;
    this.#isDispatchRequested = true;
    queueMicrotask(() => this.#runOnce());
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#wakeTimer);
    clearInterval(this.#recallTimer);
  }

  #runOnce(): void {
    this.#isDispatchRequested = false;
    if (this.#isStopped) return;
    const { scheduler, node, workerRegistry } = this.#dependencies;
    const now = node.membership.now();
    for (const link of workerRegistry.links()) link.flushReplies();
    if (workerRegistry.isComplete && this.#dependencies.mayDispatch()) {
      const { batches, wakeAt } = scheduler.dispatch(now);
      for (const { worker, token, jobs } of batches) workerRegistry.getLink(worker)!.assign(token, jobs);
      clearTimeout(this.#wakeTimer);
      if (wakeAt !== Infinity)
        this.#wakeTimer = setTimeout(() => this.requestDispatch(), Math.min(wakeAt - now, 60_000));
      if (scheduler.assignments.size > 1) this.#recallTimer ??= setInterval(() => this.#recall(), RECALL_INTERVAL_MS);
      if (!this.#isRefilling) void this.#refill();
    }
    for (const link of workerRegistry.links()) link.checkDrained(now);
  }

  #recall(): void {
    const { scheduler, node, workerRegistry } = this.#dependencies;
    if (scheduler.assignments.size === 0) this.#recallTimer = void clearInterval(this.#recallTimer);
    for (const { worker, most } of scheduler.planRecalls(node.membership.now()))
      workerRegistry.getLink(worker)?.link.send({ type: 'recall', most });
  }

  async #refill(): Promise<void> {
    const { committer, queueBuffers } = this.#dependencies;
    const profile = queueBuffers.findProfileToRefill();
    if (profile === undefined) return;
    this.#isRefilling = true;
    await committer.runExclusive(() => queueBuffers.refill(profile)).catch(() => sleep(REFILL_RETRY_MS));
    this.#isRefilling = false;
    this.requestDispatch();
  }
}
