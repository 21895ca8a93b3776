import type { Json } from '@yardmaster/protocol';
import type { AgentContext } from '../connector.ts';

const SAVE_INTERVAL_MS = 60_000;
const SHORT_KEY_LENGTH = 16;

/** Joins the key of a file's name, size and time to the hash of its content. */
export const CONTENT_SEPARATOR = '~';

export type CursorStore = Partial<Pick<AgentContext, 'loadCursor' | 'saveCursor'>>;

function shortenKey(key: string): string {
  const separatorIndex = key.indexOf(CONTENT_SEPARATOR);
  return key.slice((separatorIndex < 0 ? key.length : separatorIndex) - SHORT_KEY_LENGTH);
}

const getCursorKeys = (cursor: Json | undefined): string[] =>
  (cursor as { leftovers?: string[] } | undefined)?.leftovers ?? [];

/** Merges `cursors` into the cursor of an agent that replaces their agents. */
export function mergeProcessedFileKeys(cursors: (Json | undefined)[]): Json {
  return { leftovers: cursors.flatMap(getCursorKeys) };
}

/**
 * The keys of files that have a job and remain in the directory. Retention deletes an idempotency key with its job, and
 * the file may stay longer, so the agent's cursor stores these under `leftovers`. The jobs' idempotency keys cover the
 * time between saves.
 */
export class ProcessedFileKeys {
  #keys = new Set<string>();
  #isDirty = false;
  #savedAt = -Infinity;
  readonly #store: CursorStore;

  constructor(store: CursorStore) {
    this.#store = store;
  }

  async load(): Promise<void> {
    this.#keys = new Set(getCursorKeys(await this.#store.loadCursor?.()));
  }

  has(key: string): boolean {
    return this.#keys.has(shortenKey(key));
  }

  add(key: string): void {
    this.#isDirty ||= !this.has(key);
    this.#keys.add(shortenKey(key));
  }

  delete(key: string): void {
    if (this.#keys.delete(shortenKey(key))) this.#isDirty = true;
  }

  /** Saves at most once per `SAVE_INTERVAL_MS`. If most keys are stale, keeps only those of `files`. */
  async save<File>(files: File[], getKey: (file: File) => string): Promise<void> {
    if (!this.#isDirty || performance.now() - this.#savedAt < SAVE_INTERVAL_MS) return;
    // An empty directory may be an unmounted share.
    if (files.length > 0 && this.#keys.size > 2 * files.length) {
      const present = new Set(files.map((file) => shortenKey(getKey(file))));
      this.#keys = new Set(this.#keys.values().filter((key) => present.has(key.slice(0, SHORT_KEY_LENGTH))));
    }
    await this.flush();
    this.#savedAt = performance.now();
  }

  /** Saves pending changes immediately. */
  async flush(): Promise<void> {
    if (!this.#isDirty) return;
    await this.#store.saveCursor?.({ leftovers: [...this.#keys] });
    this.#isDirty = false;
  }
}
