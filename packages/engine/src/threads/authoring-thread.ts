import { MessageChannel, Worker } from 'node:worker_threads';
import { RequestError } from '@yardmaster/protocol';
import type { AuthoringCalls } from './authoring-main.ts';
import { ThreadRpc } from './thread-rpc.ts';
import { getThreadEnvironment } from './job-thread.ts';

const MAIN = new URL('./authoring-main.ts', import.meta.url);
const CALL_TIMEOUT_SECONDS = 10;
const IDLE_TIMEOUT_MS = 60_000;
const MAX_MEMORY_MB = 256;

/** Runs user code for the API in a worker thread, one call at a time. */
export class AuthoringThread<Calls extends Record<string, (...args: never[]) => unknown> = AuthoringCalls> {
  #thread: { worker: Worker; rpc: ThreadRpc<Calls> } | undefined;
  #lastCall: Promise<unknown> = Promise.resolve();
  #idleTimer: NodeJS.Timeout | undefined;
  readonly #options;

  /** `seconds` is the timeout of one call. With `stays`, the thread is not terminated when idle. */
  constructor(options = { main: MAIN, seconds: CALL_TIMEOUT_SECONDS, stays: false }) {
    this.#options = options;
  }

  call<Name extends keyof Calls & string>(
    name: Name,
    ...args: Parameters<Calls[Name]>
  ): Promise<Awaited<ReturnType<Calls[Name]>>> {
    const result = this.#lastCall.then(async () => {
      clearTimeout(this.#idleTimer);
      const thread = (this.#thread ??= this.#start());
      const timeoutTimer = setTimeout(() => this.close(), this.#options.seconds * 1000);
      try {
        return await thread.rpc.call(name, ...args);
      } catch (error) {
        if (this.#thread === thread) throw error;
        throw new RequestError(
          422,
          `stopped: here a profile may take ${this.#options.seconds} seconds and ${MAX_MEMORY_MB} MB, and may not crash its thread`,
        );
      } finally {
        clearTimeout(timeoutTimer);
        if (!this.#options.stays) this.#idleTimer = setTimeout(() => this.close(), IDLE_TIMEOUT_MS).unref();
      }
    });
    this.#lastCall = result.catch(() => {});
    return result as Promise<Awaited<ReturnType<Calls[Name]>>>;
  }

  close(): void {
    this.#thread?.rpc.close();
    void this.#thread?.worker.terminate();
    this.#thread = undefined;
  }

  #start(): { worker: Worker; rpc: ThreadRpc<Calls> } {
    const { port1, port2 } = new MessageChannel();
    const worker = new Worker(this.#options.main, {
      workerData: port2,
      transferList: [port2],
      env: getThreadEnvironment(),
      resourceLimits: { maxOldGenerationSizeMb: MAX_MEMORY_MB },
    });
    worker.on('error', () => {}).on('exit', () => this.#thread?.worker === worker && this.close());
    return { worker, rpc: new ThreadRpc(port1, {}) };
  }
}
