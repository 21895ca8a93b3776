/** A sleep that `wake` ends early. If no sleep is in progress, `wake` ends the next one immediately. */
export class InterruptibleTimer {
  #resolveSleep: (() => void) | undefined;
  #isWakePending = false;

  wake(): void {
    this.#isWakePending = true;
    this.#resolveSleep?.();
  }

  async sleep(ms: number): Promise<void> {
    if (!this.#isWakePending) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => (timer = setTimeout((this.#resolveSleep = resolve), Math.max(0, ms))));
      clearTimeout(timer);
    }
    this.#isWakePending = false;
  }
}
