import { setTimeout as sleep } from 'node:timers/promises';
import { getBackoffMs } from '@yardmaster/protocol';
import { RowRejectedError, FencedError, type Database } from '../database/database.ts';
import { findUniqueKeyOwners, hashTargetName } from './unique-keys.ts';
import { Commit } from './commit.ts';
import { SequenceAllocator } from './sequence-allocator.ts';

const MAX_ENTRIES_PER_COMMIT = 4096;
const MAX_BYTES_PER_COMMIT = 8 * 1024 * 1024;

/** Part of a group commit. Exactly one of `onWritten` and `onFailed` is called, in the order of `add` calls. */
export interface CommitEntry {
  /** The maximum number of sequence numbers that `write` takes. */
  sequenceCount: number;
  bytes: number;
  /** `uniqueKey` and the target name `reserve` have their owners loaded before `write` is called. */
  uniqueKey?: string | undefined;
  reserve?: string | undefined;
  /** May be called again with another commit, if the first could not be written. */
  write(commit: Commit): void;
  onWritten(): void;
  /** After `RowRejectedError` the entry was not written. After any other error it may have been. */
  onFailed(error: Error): void;
}

/** Builds and writes a commit that takes at most `sequenceCount` sequence numbers. */
export type WriteCommit = (sequenceCount: number, build: (commit: Commit) => void) => Promise<void>;

export interface GroupCommitterOptions {
  database: Pick<Database, 'sql' | 'write'>;
  /** The id in the table `writer`: the leader's epoch or a worker's incarnation. */
  writer: string;
  node: string;
  role: 'leader' | 'worker';
  now(): number;
  /** Whether a profile has `orderBy`. */
  isOrdered?: ((profile: string) => boolean) | undefined;
  /** Adds rows that depend on the whole commit. */
  beforeWrite?(commit: Commit): void;
  /** Called as the write starts. `afterWrite` or `onRejected` follows, unless the committer is closed. */
  onWriteStart?(commit: Commit): void;
  /** The database rejected a row, so nothing of `commit` was written. */
  onRejected?(commit: Commit): void;
  /** Called once `commit` is durable, after `onWritten` of its entries. */
  afterWrite(commit: Commit): void;
  /** The database failed, and the commit will be retried. */
  onRetryableError(error: unknown): void;
  onFenced(): void;
}

/**
 * Group commit: entries added while one commit is in flight go into the next. There is no timer.
 * It retries while the database is unavailable, which is safe because commits are idempotent.
 */
export class GroupCommitter {
  #options: GroupCommitterOptions;
  #sequence: SequenceAllocator;
  #entries: CommitEntry[] = [];
  #exclusiveTasks: (() => Promise<void>)[] = [];
  #serial = 0;
  #running = false;
  #closed: Error | undefined;
  #queuedBytes = 0;

  constructor(options: GroupCommitterOptions) {
    this.#options = options;
    this.#sequence = new SequenceAllocator(options.database);
  }

  /** The size of the queued entries. Callers pause their sockets when it is high. */
  get queuedBytes(): number {
    return this.#queuedBytes;
  }

  get isWriting(): boolean {
    return this.#running;
  }

  add(entry: CommitEntry): void {
    if (this.#closed) return entry.onFailed(this.#closed);
    this.#entries.push(entry);
    this.#queuedBytes += entry.bytes;
    this.#scheduleRun();
  }

  /** Resolves once everything added so far has been written. */
  flush(): Promise<void> {
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    this.add({ sequenceCount: 0, bytes: 0, write: () => {}, onWritten: resolve, onFailed: reject });
    return promise;
  }

  /** Runs `work` between two commits, so that none of this writer's commits invalidates its reads. */
  runExclusive<T>(work: (write: WriteCommit) => Promise<T>): Promise<T> {
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    const write: WriteCommit = async (sequenceCount, build) =>
      this.#options.afterWrite(await this.#write(sequenceCount, [], build));
    this.#exclusiveTasks.push(() => (this.#closed ? Promise.reject(this.#closed) : work(write)).then(resolve, reject));
    this.#scheduleRun();
    return promise;
  }

  close(cause: Error): void {
    this.#closed ??= cause;
  }

  #scheduleRun(): void {
    if (this.#running) return;
    this.#running = true;
    // Lets input from other readable sockets join the same commit.
    setImmediate(() => void this.#run());
  }

  async #run(): Promise<void> {
    while (this.#entries.length > 0 || this.#exclusiveTasks.length > 0) {
      if (this.#exclusiveTasks.length > 0) await this.#exclusiveTasks.shift()!();
      if (this.#entries.length > 0) await this.#commitEntries(this.#takeNextGroup());
    }
    this.#running = false;
  }

  #takeNextGroup(): CommitEntry[] {
    const entries = this.#entries;
    let count = 0;
    let bytes = 0;
    while (count < entries.length && count < MAX_ENTRIES_PER_COMMIT && bytes < MAX_BYTES_PER_COMMIT)
      bytes += entries[count++]!.bytes;
    this.#queuedBytes -= bytes;
    return entries.splice(0, count);
  }

  async #commitEntries(entries: CommitEntry[], canRetry = true): Promise<void> {
    let sequenceCount = 0;
    const uniqueKeys: string[] = [];
    for (const entry of entries) {
      sequenceCount += entry.sequenceCount;
      if (entry.uniqueKey !== undefined) uniqueKeys.push(entry.uniqueKey);
      if (entry.reserve !== undefined) uniqueKeys.push(hashTargetName(entry.reserve));
    }
    let commit: Commit;
    try {
      commit = await this.#write(sequenceCount, uniqueKeys, (building) => {
        for (const entry of entries) entry.write(building);
      });
    } catch (error) {
      if (error instanceof RowRejectedError && entries.length > 1) {
        await this.#commitEntries(entries.slice(0, entries.length >> 1));
        return this.#commitEntries(entries.slice(entries.length >> 1));
      }
      // Another writer may just have inserted the unique key, which the retry will find.
      if (error instanceof RowRejectedError && uniqueKeys.length > 0 && canRetry)
        return this.#commitEntries(entries, false);
      for (const entry of entries) entry.onFailed(error as Error);
      return;
    }
    for (const entry of entries) entry.onWritten();
    this.#options.afterWrite(commit);
  }

  async #write(sequenceCount: number, uniqueKeys: string[], build: (commit: Commit) => void): Promise<Commit> {
    const options = this.#options;
    const { database, writer, node } = options;
    if (this.#closed) throw this.#closed;
    if (sequenceCount > 0 && !this.#sequence.has(sequenceCount))
      await this.#withRetry(() => this.#sequence.reserve(sequenceCount));
    const commit = new Commit({
      sequence: this.#sequence,
      uniqueKeyOwners:
        uniqueKeys.length > 0 ? await this.#withRetry(() => findUniqueKeyOwners(database, uniqueKeys)) : new Map(),
      now: options.now(),
      node,
      isOrdered: options.isOrdered,
      owner: options.role === 'worker' ? writer : undefined,
    });
    try {
      build(commit);
      options.beforeWrite?.(commit);
    } catch (error) {
      throw new RowRejectedError(String(error), { cause: error });
    }
    // Messages queued by this callback are sent before the rows are encoded.
    options.onWriteStart?.(commit);
    await Promise.resolve();
    const batch = commit.rows.toBatch();
    const serial = ++this.#serial;
    try {
      if (batch.length > 0) await this.#withRetry(() => database.write(writer, serial, batch));
    } catch (error) {
      if (error instanceof RowRejectedError) options.onRejected?.(commit);
      throw error;
    }
    return commit;
  }

  async #withRetry<T>(work: () => Promise<T>): Promise<T> {
    for (let failureCount = 1; ; failureCount++) {
      try {
        return await work();
      } catch (error) {
        if (error instanceof RowRejectedError) throw error;
        if (error instanceof FencedError && !this.#closed) {
          this.close(error);
          this.#options.onFenced();
        }
        if (!this.#closed) {
          this.#options.onRetryableError(error);
          await sleep(getBackoffMs(failureCount, 20, 300));
        }
        if (this.#closed) throw this.#closed;
      }
    }
  }
}
