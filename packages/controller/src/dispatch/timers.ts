import type { CommitDependencies, LeaderService } from '../leader-service.ts';

const BATCH_SIZE = 1000;
const MAX_BATCH_BYTES = 8 * 1024 * 1024;
const MAX_SLEEP_MS = 60_000;

/** Enqueues due and unsequenced jobs. */
export class Timers implements LeaderService {
  #nextAt = Infinity;
  #timer: NodeJS.Timeout | undefined;
  #isFiring = false;
  #closed = false;
  readonly #dependencies: CommitDependencies;

  constructor(dependencies: CommitDependencies) {
    this.#dependencies = dependencies;
  }

  /** Sets the timer for `dueAt`, on the database's clock, unless it is set for an earlier time. */
  scheduleAt(dueAt: number): void {
    if (dueAt >= this.#nextAt || this.#closed) return;
    this.#nextAt = dueAt;
    if (!this.#isFiring) this.#arm();
  }

  /** Finds timers written by other nodes, or left by a failed run. */
  async runMaintenance(): Promise<void> {
    this.scheduleAt(await this.#dependencies.node.store.jobs.getNextDueAt());
  }

  resign(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
  }

  #arm(): void {
    clearTimeout(this.#timer);
    if (this.#nextAt === Infinity || this.#closed) return;
    const delay = Math.min(this.#nextAt - this.#dependencies.node.membership.now(), MAX_SLEEP_MS);
    this.#timer = setTimeout(() => void this.#fire(), Math.max(0, delay));
  }

  async #fire(): Promise<void> {
    const { node, committer } = this.#dependencies;
    this.#isFiring = true;
    this.#nextAt = Infinity;
    try {
      await committer.runExclusive(async (write) => {
        const { jobs, nextAt } = await node.store.jobs.readDue(node.membership.now(), BATCH_SIZE, MAX_BATCH_BYTES);
        if (jobs.length > 0) await write(jobs.length, (commit) => jobs.forEach((job) => commit.enqueue(job)));
        this.scheduleAt(nextAt);
      });
    } catch (error) {
      node.log.debug({ error }, 'timers wait for the next poll');
    }
    this.#isFiring = false;
    this.#arm();
  }
}
