/** A counting semaphore. Waiters acquire permits in FIFO order. */
export class Semaphore {
  readonly #waiters: (() => void)[] = [];
  #permitCount: number;

  constructor(permitCount: number) {
    this.#permitCount = permitCount;
  }

  async acquire(): Promise<void> {
    if (this.#permitCount > 0) this.#permitCount--;
    else await new Promise<void>((resolve) => this.#waiters.push(resolve));
  }

  release(): void {
    const next = this.#waiters.shift();
    if (next) next();
    else this.#permitCount++;
  }

  async run<T>(task: () => Promise<T>): Promise<T> {
    await this.acquire();
    return task().finally(() => this.release());
  }
}
