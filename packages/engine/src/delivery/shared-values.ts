const IDLE_TIMEOUT_MS = 60_000;

interface SharedEntry {
  value: unknown;
  close(): unknown;
  referenceCount: number;
  timer: NodeJS.Timeout;
}

/**
 * The connection pools and tokens that deliveries share. Each is closed after `IDLE_TIMEOUT_MS` without a reference.
 */
export class SharedValues {
  #entries = new Map<string, SharedEntry>();

  /** Appends a function to `releases` that the caller must call when it no longer needs the value. */
  use<T>(name: string, open: () => T, close: (value: T) => unknown, releases: (() => void)[]): T {
    let entry = this.#entries.get(name);
    if (!entry) {
      const value = open();
      const timer = setTimeout(() => void (entry!.referenceCount === 0 && this.#close(name)), IDLE_TIMEOUT_MS).unref();
      this.#entries.set(name, (entry = { value, close: () => close(value), referenceCount: 0, timer }));
    }
    entry.referenceCount++;
    releases.push(() => {
      entry.referenceCount--;
      entry.timer.refresh();
    });
    return entry.value as T;
  }

  async close(): Promise<void> {
    await Promise.all([...this.#entries.keys()].map((name) => this.#close(name)));
  }

  async #close(name: string): Promise<void> {
    const entry = this.#entries.get(name);
    this.#entries.delete(name);
    clearTimeout(entry?.timer);
    try {
      await entry?.close();
    } catch {
      // The value is no longer needed, and may be broken already.
    }
  }
}
