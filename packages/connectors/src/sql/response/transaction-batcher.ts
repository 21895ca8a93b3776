import type { Delivery } from '../../connector.ts';

const MAX_BATCH_SIZE = 200;

interface BatchEntry {
  delivery: Delivery;
  resolve: (note: string | Promise<string>) => void;
}

/** Writes `deliveries` in one transaction, and returns a delivery note for each. */
export type WriteBatch = (deliveries: Delivery[], signal: AbortSignal) => Promise<string[]>;

/**
 * Batches the jobs that arrive during one transaction into the next, so a single job has no added latency. If a batch
 * fails or one of its jobs is cancelled, each job is written separately, and gets only its own error.
 */
export class TransactionBatcher {
  readonly #waiting: BatchEntry[] = [];
  #isDraining = false;
  readonly #write: WriteBatch;

  constructor(write: WriteBatch) {
    this.#write = write;
  }

  add(delivery: Delivery): Promise<string> {
    return new Promise((resolve) => {
      this.#waiting.push({ delivery, resolve });
      if (!this.#isDraining) void this.#drain();
    });
  }

  async writeSingle(delivery: Delivery): Promise<string> {
    return (await this.#write([delivery], delivery.signal))[0]!;
  }

  async #drain(): Promise<void> {
    this.#isDraining = true;
    for (let batch; (batch = this.#waiting.splice(0, MAX_BATCH_SIZE)).length > 0;) {
      const deliveries = batch.map(({ delivery }) => delivery);
      const written = this.#writeBatch(deliveries);
      batch.forEach(({ delivery, resolve }, index) =>
        resolve(
          written.then(
            (notes) => notes[index]!,
            (error: unknown) => (deliveries.length > 1 ? this.writeSingle(delivery) : Promise.reject(error)),
          ),
        ),
      );
      await written.catch(() => {});
    }
    this.#isDraining = false;
  }

  async #writeBatch(deliveries: Delivery[]): Promise<string[]> {
    const signals = new Set(deliveries.map(({ signal }) => signal));
    const combinedAbort = new AbortController();
    const abort = (event: Event): void => combinedAbort.abort((event.target as AbortSignal).reason);
    for (const signal of signals) signal.throwIfAborted();
    for (const signal of signals) signal.addEventListener('abort', abort);
    try {
      return await this.#write(deliveries, combinedAbort.signal);
    } finally {
      for (const signal of signals) signal.removeEventListener('abort', abort);
    }
  }
}
