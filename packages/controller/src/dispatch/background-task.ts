/** A loop that runs on demand and merges triggers. It repeats while work remains or `wake` was called. */
export class BackgroundTask {
  #isRunning = false;
  #isRequested = false;
  #closed = false;
  readonly #runOnce: () => Promise<boolean>;
  readonly #onError: (error: unknown) => void;

  /** `runOnce` returns whether work may remain. After an error, the next `wake` retries. */
  constructor(runOnce: () => Promise<boolean>, onError: (error: unknown) => void) {
    this.#runOnce = runOnce;
    this.#onError = onError;
  }

  wake(): void {
    this.#isRequested = true;
    if (!this.#isRunning) void this.#run();
  }

  close(): void {
    this.#closed = true;
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    try {
      while (this.#isRequested && !this.#closed) {
        this.#isRequested = false;
        if (await this.#runOnce()) this.#isRequested = true;
      }
    } catch (error) {
      if (!this.#closed) this.#onError(error);
    }
    this.#isRunning = false;
  }
}
