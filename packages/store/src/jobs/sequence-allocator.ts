import { advanceCounter, readCounter } from '../counters/counters.ts';
import type { Database } from '../database/database.ts';

const MIN_BLOCK_SIZE = 16;
const MAX_BLOCK_SIZE = 65_536;

/** After this long, a block is discarded if another node has reserved a later one. It bounds how far `seq` lags time. */
export const MAX_SEQUENCE_SKEW_MS = 2000;

/** Allocates ascending sequence numbers from blocks reserved in the database. Blocks are sized to last about a second. */
export class SequenceAllocator {
  #database: Pick<Database, 'sql'>;
  #next = 1;
  #last = 0;
  #blockSize = MIN_BLOCK_SIZE;
  #reservedAt = -Infinity;
  #checkedAt = -Infinity;
  #reserving: Promise<void> | undefined;

  constructor(database: Pick<Database, 'sql'>) {
    this.#database = database;
  }

  has(count: number): boolean {
    return this.#last - this.#next + 1 >= count && performance.now() - this.#checkedAt < MAX_SEQUENCE_SKEW_MS;
  }

  /** After this, `take` can be called `count` times. Calls must not overlap. */
  async reserve(count: number): Promise<void> {
    if (count === 0 || this.has(count)) return;
    const { sql } = this.#database;
    const hasEnough = this.#last - this.#next + 1 >= count;
    if (!hasEnough || (await readCounter(sql, 'job')) !== this.#last) {
      const isExhaustedEarly = performance.now() - this.#reservedAt < MAX_SEQUENCE_SKEW_MS / 2;
      this.#blockSize = isExhaustedEarly
        ? Math.min(this.#blockSize * 4, MAX_BLOCK_SIZE)
        : Math.max(this.#blockSize / 2, MIN_BLOCK_SIZE);
      const size = Math.max(count, this.#blockSize);
      const last = await advanceCounter(sql, 'job', size);
      if (last - size !== this.#last) this.#next = last - size + 1;
      this.#last = last;
      this.#reservedAt = performance.now();
    }
    this.#checkedAt = performance.now();
  }

  /** Reserves and takes one number. Concurrent calls are allowed. */
  async next(): Promise<number> {
    while (!this.has(1)) await (this.#reserving ??= this.reserve(1).finally(() => (this.#reserving = undefined)));
    return this.take();
  }

  take(): number {
    if (this.#next > this.#last) throw new Error('a sequence number was taken without being reserved');
    return this.#next++;
  }
}
