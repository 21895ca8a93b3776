import type { Commit, OpenJob } from '@yardmaster/store';
import type { Node } from '@yardmaster/node';
import type { WorkerRegistry } from './worker-registry.ts';
import type { Scheduler } from './scheduler.ts';
import type { QueueBuffers } from './queue-buffers.ts';

/** A larger commit implies high load, under which workers are already busy. */
const MAX_SPECULATIVE_JOBS = 8;

interface Dependencies {
  node: Node;
  scheduler: Scheduler<OpenJob>;
  queueBuffers: QueueBuffers;
  workerRegistry: WorkerRegistry;
  requestDispatch: () => void;
}

/**
 * Adds the jobs of each commit to the scheduler. Side-effect-free jobs start before their commit is durable:
 * they deliver nothing, and their report goes into a later commit.
 */
export class SpeculativeDispatcher {
  #speculativeCommit: Commit | undefined;
  readonly #dependencies: Dependencies;

  constructor(dependencies: Dependencies) {
    this.#dependencies = dependencies;
  }

  onWriteStart(commit: Commit): void {
    const { node, queueBuffers, workerRegistry } = this.#dependencies;
    const { profiles } = node.catalog.current;
    if (commit.opened.length === 0 || commit.opened.length > MAX_SPECULATIVE_JOBS) return;
    if (!commit.opened.every(({ profile }) => profiles.get(profile)?.isSideEffectFree)) return;
    this.#speculativeCommit = commit;
    queueBuffers.addJobs(commit.opened, workerRegistry.isComplete);
    this.#dependencies.requestDispatch();
  }

  onCommitted(commit: Commit): void {
    if (this.#speculativeCommit !== commit)
      this.#dependencies.queueBuffers.addJobs(commit.opened, this.#dependencies.workerRegistry.isComplete);
    this.#speculativeCommit = undefined;
  }

  /** Revokes the jobs of a rejected `commit`. If they are retried, they get new sequence numbers. */
  onRejected(commit: Commit): void {
    if (this.#speculativeCommit !== commit) return;
    this.#speculativeCommit = undefined;
    for (const job of commit.opened) {
      const worker = this.#dependencies.scheduler.remove(job);
      if (worker !== undefined) this.#dependencies.workerRegistry.getLink(worker)?.revoke(job.position);
    }
    this.#dependencies.queueBuffers.rollBackWatermarks();
    this.#dependencies.requestDispatch();
  }
}
