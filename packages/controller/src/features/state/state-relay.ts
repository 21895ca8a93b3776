import type { WorkerLink } from '../../dispatch/worker-link.ts';

interface PendingBroadcast {
  pendingWorkers: Set<WorkerLink>;
  done(): void;
}

/** Pushes each change of the shared state to all workers, and detects when none of them can serve an older value. */
export class StateRelay {
  #pending = new Map<number, PendingBroadcast>();
  readonly #links: () => Iterable<WorkerLink>;
  readonly #leaseMs: number;

  constructor(links: () => Iterable<WorkerLink>, leaseMs: number) {
    this.#links = links;
    this.#leaseMs = leaseMs;
  }

  /** A worker that does not answer stops trusting its cache within a lease. */
  broadcastChange(revision: number, author?: WorkerLink): Promise<void> {
    const pendingWorkers = new Set([...this.#links()].filter((worker) => worker !== author));
    if (pendingWorkers.size === 0) return Promise.resolve();
    const { promise, resolve } = Promise.withResolvers<void>();
    const done = (): void => {
      clearTimeout(timer);
      this.#pending.delete(revision);
      resolve();
    };
    const timer = setTimeout(done, this.#leaseMs).unref();
    this.#pending.set(revision, { pendingWorkers, done });
    for (const { link } of pendingWorkers) link.send({ type: 'stateChanged', revision });
    return promise;
  }

  handleAcknowledgement(revision: number, worker: WorkerLink): void {
    const broadcast = this.#pending.get(revision);
    if (broadcast?.pendingWorkers.delete(worker) && broadcast.pendingWorkers.size === 0) broadcast.done();
  }
}
