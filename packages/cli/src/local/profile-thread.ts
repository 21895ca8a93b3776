import ms from 'ms';
import { Worker } from 'node:worker_threads';
import type { ThreadEvent, ThreadRequest } from './thread-messages.ts';

/** Runs profiles in a worker thread, so that a script in a busy loop can be terminated at its timeout. */
export class ProfileThread {
  #worker: Worker | undefined = startThread();

  /** Resolves when the thread has completed `request`. Calls must not overlap. */
  async serve(request: ThreadRequest, onEvent: (event: ThreadEvent) => void): Promise<void> {
    const worker = (this.#worker ??= startThread());
    let timer: NodeJS.Timeout | undefined;
    try {
      await new Promise<void>((resolve, reject) => {
        const terminateAndReject = (reason: string) => {
          this.close();
          reject(new Error(`${request.profile}: ${reason}`));
        };
        worker.on('error', (error: NodeJS.ErrnoException) =>
          terminateAndReject(error.code === 'ERR_WORKER_OUT_OF_MEMORY' ? 'ran out of memory' : String(error)),
        );
        worker.on('exit', () => terminateAndReject('a script ended its thread'));
        worker.on('message', (event: ThreadEvent) => {
          if (event.type === 'done') return event.error === undefined ? resolve() : reject(new Error(event.error));
          if (event.type !== 'timeout') return onEvent(event);
          clearTimeout(timer);
          timer = setTimeout(terminateAndReject, event.ms, `stopped at its timeout of ${ms(event.ms)}`);
        });
        worker.postMessage(request);
      });
    } finally {
      clearTimeout(timer);
      for (const event of ['error', 'exit', 'message']) worker.removeAllListeners(event);
      // A script's pending callbacks may still throw after the result has arrived.
      worker.on('error', () => this.#worker === worker && this.close());
    }
  }

  close(): void {
    void this.#worker?.terminate();
    this.#worker = undefined;
  }
}

function startThread(): Worker {
  const worker = new Worker(new URL('./thread-main.ts', import.meta.url), { stdout: true });
  // Reserve standard output for the result: redirect whatever a module prints.
  worker.stdout.pipe(process.stderr, { end: false });
  return worker;
}
