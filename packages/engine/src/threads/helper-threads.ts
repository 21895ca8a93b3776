import { availableParallelism } from 'node:os';
import { threadId, Worker, type ResourceLimits } from 'node:worker_threads';
import { getTransferList } from './thread-rpc.ts';
import type {
  HelperConfig,
  ConvertedPart,
  PartHelper,
  HelperFactory,
  Part,
} from '../conversion/parallel/helper-contract.ts';

/** Each helper has its own heap, and one thread must read the input for all of them. */
const MAX_HELPERS = 3;

export interface ToHelper {
  isInit: boolean;
  bytes: Uint8Array;
  lengths: number[];
}

export type FromHelper = 'ready' | ConvertedPart | undefined;

/** Ensures that only one job per process has helpers. Contains the owner's thread id plus 1, or 0 if free. */
export type HelperLock = Int32Array;

export function createHelperLock(): HelperLock {
  return new Int32Array(new SharedArrayBuffer(4));
}

/** Releases `lock` if `ownerThreadId` holds it. The helpers of a thread exit with it. */
export function releaseHelperLock(lock: HelperLock, ownerThreadId: number): void {
  Atomics.compareExchange(lock, 0, ownerThreadId + 1, 0);
}

/**
 * Returns a factory of helper threads, which serve one job and exit with it. `threads` includes the job's own thread.
 */
export function createHelperFactory({
  threads = Infinity,
  cores = availableParallelism(),
  limits = { maxOldGenerationSizeMb: 512 } as ResourceLimits,
  lock = createHelperLock(),
} = {}): HelperFactory {
  const count = Math.min(threads - 1, cores - 1, MAX_HELPERS);
  return {
    spawnHelpers(config) {
      if (count < 1 || Atomics.compareExchange(lock, 0, 0, threadId + 1) !== 0) return [];
      let activeCount = count;
      const onTerminated = (): void => void (--activeCount === 0 && releaseHelperLock(lock, threadId));
      return Array.from({ length: count }, () => new HelperThread(config, limits, onTerminated));
    },
  };
}

export class HelperThread implements PartHelper {
  isReady = false;
  readonly #worker: Worker;
  readonly #pendingResolvers: ((converted: ConvertedPart | undefined) => void)[] = [];
  readonly #onTerminated: () => void;

  constructor(config: HelperConfig, resourceLimits: ResourceLimits, onTerminated: () => void) {
    this.#onTerminated = onTerminated;
    this.#worker = new Worker(new URL('./helper-main.ts', import.meta.url), {
      workerData: config,
      resourceLimits,
    });
    this.#worker.on('message', (message: FromHelper) => {
      if (message === 'ready') this.isReady = true;
      else this.#pendingResolvers.shift()!(message);
    });
    // Helpers are optional: the job's own thread converts any part that has no result.
    this.#worker.on('error', () => {});
    this.#worker.on('exit', () => {
      this.isReady = false;
      for (const resolve of this.#pendingResolvers.splice(0)) resolve(undefined);
    });
  }

  initialize(initChunks: Part): void {
    this.#send(initChunks, true);
  }

  convert(part: Part): Promise<ConvertedPart | undefined> {
    this.#send(part, false);
    return new Promise((resolve) => this.#pendingResolvers.push(resolve));
  }

  terminate(): void {
    void this.#worker.terminate();
    this.#onTerminated();
  }

  #send(part: Part, isInit: boolean): void {
    const bytes = Buffer.concat(part);
    const message: ToHelper = { isInit, bytes, lengths: part.map(({ length }) => length) };
    this.#worker.postMessage(message, getTransferList(bytes));
  }
}
