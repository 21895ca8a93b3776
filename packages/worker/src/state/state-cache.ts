import { getMonotonicMs, type StateValue } from '@yardmaster/protocol';
import { StateStore } from '@yardmaster/store';

const ROW_BATCH_SIZE = 200;
const BYTES_PER_KEY = 100;

type StateReader = Pick<StateStore, 'readRevision' | 'find' | 'listChangedAfter' | 'listChangedBefore'>;

const estimateEntryBytes = (key: string, entry: StateValue | null): number =>
  BYTES_PER_KEY + key.length + (entry?.value.length ?? 0);

/**
 * An LRU cache of the shared state. It serves reads only if it has applied every known revision and has synced within
 * `maxSyncAgeMs`. Otherwise reads go to the database, so they are never stale.
 */
export class StateCache {
  /** `null` caches the absence of a key. */
  #entries = new Map<string, StateValue | null>();
  #bytes = 0;
  /** Whether all keys are cached, so that a miss means that the key does not exist. */
  #isComplete = false;
  #revision = -1;
  #targetRevision = 0;
  #syncedAt = -Infinity;
  #syncing: Promise<void> | undefined;
  /** The monotonic time since which the leader pushes changes, or `Infinity` if it does not. */
  #pushedSince = Infinity;
  readonly #source: StateReader;
  readonly #maxBytes: number;
  readonly #maxSyncAgeMs: number;

  constructor(source: StateReader, maxBytes: number, maxSyncAgeMs: number) {
    this.#source = source;
    this.#maxBytes = maxBytes;
    this.#maxSyncAgeMs = maxSyncAgeMs;
  }

  get size(): number {
    return this.#entries.size;
  }

  get isBehind(): boolean {
    return this.#revision < this.#targetRevision || this.#syncedAt < this.#pushedSince;
  }

  setPushed(isPushed: boolean): void {
    this.#pushedSince = isPushed ? getMonotonicMs() : Infinity;
  }

  expectRevision(revision: number): void {
    this.#targetRevision = Math.max(this.#targetRevision, revision);
  }

  async read(key: string): Promise<StateValue | null> {
    if (!this.isBehind && getMonotonicMs() < this.#syncedAt + this.#maxSyncAgeMs) {
      const cached = this.#entries.get(key);
      if (cached !== undefined) return this.#put(key, cached);
      if (this.#isComplete) return null;
    }
    const revision = this.#revision;
    const entry = (await this.#source.find(key))?.entry ?? null;
    // A change that was applied meanwhile may be newer than what was read.
    return revision === this.#revision && !this.#syncing ? this.#put(key, entry) : entry;
  }

  /** Applies all changes from the database. Concurrent calls are coalesced. */
  sync(): Promise<void> {
    return (this.#syncing ??= this.#catchUp().finally(() => (this.#syncing = undefined)));
  }

  async #catchUp(): Promise<void> {
    const startedAt = getMonotonicMs();
    const revision = await this.#source.readRevision();
    this.expectRevision(revision);
    const mayHaveMissed = revision < this.#revision || startedAt - this.#syncedAt > StateStore.TOMBSTONE_TTL_MS / 2;
    if (mayHaveMissed) await this.#warmUp(revision);
    while (this.#revision < revision) {
      const rows = await this.#source.listChangedAfter(this.#revision, ROW_BATCH_SIZE);
      for (const { key, entry } of rows) this.#put(key, entry);
      this.#revision = Math.max(rows.at(-1)?.revision ?? 0, rows.length < ROW_BATCH_SIZE ? revision : 0);
    }
    this.#syncedAt = startedAt;
  }

  /** Loads the most recently changed keys, up to `maxBytes`. */
  async #warmUp(revision: number): Promise<void> {
    const newest: [string, StateValue | null][] = [];
    let isComplete = false;
    for (let before = revision + 1, bytes = 0; !isComplete && bytes <= this.#maxBytes;) {
      const rows = await this.#source.listChangedBefore(before, ROW_BATCH_SIZE);
      for (const { key, entry } of rows) {
        newest.push([key, entry]);
        bytes += estimateEntryBytes(key, entry);
      }
      isComplete = rows.length < ROW_BATCH_SIZE;
      before = rows.at(-1)?.revision ?? 0;
    }
    this.#entries.clear();
    this.#bytes = 0;
    this.#isComplete = isComplete;
    for (const [key, entry] of newest.reverse()) this.#put(key, entry);
    // The revision decreases after a database restore.
    if (revision < this.#revision) this.#targetRevision = revision;
    this.#revision = revision;
  }

  #put(key: string, entry: StateValue | null): StateValue | null {
    this.#remove(key);
    this.#entries.set(key, entry);
    this.#bytes += estimateEntryBytes(key, entry);
    while (this.#bytes > this.#maxBytes) {
      this.#remove(this.#entries.keys().next().value!);
      this.#isComplete = false;
    }
    return entry;
  }

  #remove(key: string): void {
    const entry = this.#entries.get(key);
    if (entry === undefined) return;
    this.#entries.delete(key);
    this.#bytes -= estimateEntryBytes(key, entry);
  }
}
