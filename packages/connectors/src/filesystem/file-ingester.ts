import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { getErrorMessage, RequestError, type Chunks } from '@yardmaster/protocol';
import type { AgentContext } from '../connector.ts';
import { createFileLock } from './file-lock.ts';
import { ContentHash, hashContent } from './content-hash.ts';
import {
  ignoreUnlessUnreachable,
  isUnreachable,
  isSameFile,
  type MoveResult,
  type ReadableFileSystem,
} from './file-system.ts';
import { CONTENT_SEPARATOR, type CursorStore, type ProcessedFileKeys } from './processed-file-keys.ts';
import { assertNoLoop } from './loop-guard.ts';
import { getAlternativePath } from './names.ts';
import type { PollOptions } from './options.ts';
import type { ScannedFile } from './scan.ts';
import { getArchivePath } from './selection.ts';
import type { StabilityTracker } from './stability-tracker.ts';

/** Smaller files are buffered, so that they can be read concurrently and still become jobs in order. */
export const STREAMING_THRESHOLD_BYTES = 4 * 1024 * 1024;
/** A file that cannot be removed is read again before each try, so a large one is tried less often. */
const REREAD_BYTES_PER_MS = 100;
const MAX_REREAD_DELAY_MS = 60 * 60 * 1000;

export type PollContext = Pick<
  AgentContext,
  'profile' | 'signal' | 'submit' | 'taken' | 'problem' | 'getUpstreamAgents'
> &
  CursorStore;

interface PendingFile extends ScannedFile {
  key: string;
  isStored: boolean;
  body?: Uint8Array;
  /** Set for a file that must be removed but may not be renamed. Its name, size and time could be another file's. */
  contentHash?: string;
}

/** Creates jobs from complete files: lock, sync, read, submit, and only then remove. */
export class FileIngester {
  /** The archive paths in use by this batch. A locked file and a newer file can have the same name. */
  readonly #reservedArchivePaths = new Set<string>();
  private readonly fileSystem: ReadableFileSystem;
  private readonly options: PollOptions;
  readonly #context: PollContext;
  readonly #stabilityTracker: StabilityTracker;
  readonly #processedKeys: ProcessedFileKeys;
  readonly #owner: string;

  constructor(
    fileSystem: ReadableFileSystem,
    options: PollOptions,
    context: PollContext,
    stabilityTracker: StabilityTracker,
    processedKeys: ProcessedFileKeys,
    owner: string,
  ) {
    this.fileSystem = fileSystem;
    this.options = options;
    this.#context = context;
    this.#stabilityTracker = stabilityTracker;
    this.#processedKeys = processedKeys;
    this.#owner = owner;
  }

  /** Runs each step on all of `batch`, so its files share a directory sync and a commit, and become jobs in order. */
  async ingestBatch(batch: ScannedFile[]): Promise<void> {
    this.#reservedArchivePaths.clear();
    let files: PendingFile[] = batch.map((file) => ({ ...file, key: getFileKey(file), isStored: false }));
    const existingKeys = await this.#context.taken(files.map(({ key }) => key));
    for (const file of files) {
      file.isStored = this.#processedKeys.has(file.key) || (existingKeys.has(file.key) && !this.#needsIdentity(file));
    }

    files = await this.#runStep(files, 'cannot be claimed', (file) => this.#lockFile(file));
    // If a power failure undid a lock, the file would be locked again under another key.
    const lockDirectories = new Set(files.filter(({ lock }) => lock).map(({ path }) => posix.dirname(path)));
    for (const directory of lockDirectories) await this.fileSystem.sync?.(directory);
    files = await this.#runStep(files, 'cannot be read', (file) => this.#load(file));
    await this.#keyByContent(files.filter(({ contentHash }) => contentHash !== undefined));
    files = await filterConcurrently(files, (file) => this.#submit(file));
    const failure = `has its job, but cannot be ${this.options.after}d`;
    const removedFiles = new Set(await this.#runStep(files, failure, (file) => this.#applyAfterAction(file)));
    for (const file of files) {
      if (!removedFiles.has(file)) this.#processedKeys.add(file.key);
      else this.#processedKeys.delete(file.key);
      if (removedFiles.has(file) && file.contentHash) this.#processedKeys.delete(getInPlaceKey(file));
    }
    if (this.options.after !== 'leave') await this.#processedKeys.flush();
  }

  /** Whether the file is to be removed, and has only a key that an earlier file with other content may have had. */
  #needsIdentity({ lock, entry }: ScannedFile): boolean {
    return this.options.after !== 'leave' && !lock && entry.tag === undefined;
  }

  async #keyByContent(files: PendingFile[]): Promise<void> {
    if (files.length === 0) return;
    for (const file of files) {
      this.#processedKeys.add(getInPlaceKey(file));
      file.key = getInPlaceKey(file) + file.contentHash!;
    }
    // Saved before the jobs: if a rename were allowed later, a lock would give the file a second key.
    await this.#processedKeys.flush();
    const existingKeys = await this.#context.taken(files.map(({ key }) => key));
    for (const file of files) file.isStored = existingKeys.has(file.key) || this.#processedKeys.has(file.key);
  }

  /** Returns the `files` for which `step` resolves true. An error postpones only its file, with `failure` as text. */
  #runStep(
    files: PendingFile[],
    failure: string,
    step: (file: PendingFile) => Promise<boolean>,
  ): Promise<PendingFile[]> {
    return filterConcurrently(files, (file) =>
      step(file).catch((error: unknown) => this.#postpone(file, failure, error)),
    );
  }

  async #postpone(file: PendingFile, failure: string, error: unknown): Promise<false> {
    if (isUnreachable(error)) throw error;
    // A changed or removed file is not an error: the next scan has its current state.
    const hasChanged = !isSameFile(file.entry, await this.fileSystem.stat(file.path).catch(() => file.entry));
    const originalPath = posix.join(this.options.directory, file.subdirectory, file.name);
    const location = file.lock ? ` (it is now ${file.path})` : '';
    const errorMessage = hasChanged
      ? undefined
      : `${this.fileSystem.address}${originalPath} ${failure}: ${getErrorMessage(error)}${location}`;
    const delayMs =
      file.contentHash && errorMessage ? Math.min(file.entry.size / REREAD_BYTES_PER_MS, MAX_REREAD_DELAY_MS) : 0;
    this.#stabilityTracker.postpone(file, performance.now() + delayMs, errorMessage);
    return false;
  }

  async #lockFile(file: PendingFile): Promise<boolean> {
    if (file.isStored || !this.#needsIdentity(file) || this.#processedKeys.has(getInPlaceKey(file))) return true;
    // A file that cannot be renamed is read in place. A failure to remove it is reported later.
    return (await this.#rename(file)) !== 'missing';
  }

  /** Gives `file` a new lock, and therefore a new key. */
  async #rename(file: PendingFile): Promise<MoveResult | undefined> {
    const { fileSystem } = this;
    const { lock, path: relativePath } = createFileLock(this.#owner, file.name, fileSystem.mayHideDotFiles);
    const path = posix.join(this.options.directory, file.subdirectory, relativePath);
    const moved = await fileSystem.lockByRename?.(file.path, path).catch(ignoreUnlessUnreachable);
    if (moved !== undefined) this.#stabilityTracker.untrack(file);
    if (moved === 'moved') Object.assign(file, { path, lock, key: getFileKey({ ...file, lock }) });
    else await this.#removeLockDirectory({ path, lock });
    return moved;
  }

  /** If this fails, the next scan removes the directory. */
  async #removeLockDirectory({ path, lock }: Pick<ScannedFile, 'path' | 'lock'>): Promise<void> {
    if (lock && !lock.name) await this.fileSystem.removeDirectory?.(posix.dirname(path)).catch(ignoreUnlessUnreachable);
  }

  async #load(file: PendingFile): Promise<boolean> {
    // The original name is reusable, so remove the marker now. A failure is reported after the job is stored.
    if (file.lock) await this.#releaseMarker(file).catch(() => {});
    if (file.isStored) return true;
    if (file.entry.size <= STREAMING_THRESHOLD_BYTES) {
      const chunks = await Array.fromAsync(this.#read(file));
      file.body = chunks.length === 1 ? chunks[0] : Buffer.concat(chunks);
    }
    if (this.#needsIdentity(file)) file.contentHash = await hashContent(file.body ? [file.body] : this.#read(file));
    return true;
  }

  /** Throws unless the file has the scanned `entry.size` and, if set, the `contentHash`. */
  async *#read({ path, entry, contentHash }: PendingFile): AsyncGenerator<Uint8Array> {
    const hash = contentHash === undefined ? undefined : new ContentHash();
    let size = 0;
    for await (const chunk of this.fileSystem.read(path, entry)) {
      size += chunk.length;
      if (size > entry.size) break;
      hash?.update(chunk);
      yield chunk;
    }
    if (size !== entry.size)
      throw new Error(`it is listed with ${entry.size} bytes, but ${size > entry.size ? 'more' : size} arrived`);
    if (hash?.digest() !== contentHash) throw new Error('its content changed while it was being read');
  }

  async #submit(file: PendingFile): Promise<boolean> {
    if (file.isStored) return true;
    let readError: unknown;
    const stream = async function* (chunks: Chunks): AsyncGenerator<Uint8Array> {
      try {
        yield* chunks;
      } catch (error) {
        throw (readError = error);
      }
    };
    const body = file.body ?? stream(this.#read(file));
    try {
      await this.#context.submit({
        body,
        info: { name: file.name, params: { folder: file.subdirectory } },
        key: file.key,
      });
      return true;
    } catch (error) {
      if (readError) return this.#postpone(file, 'cannot be read', readError);
      if (error instanceof RequestError && error.status === 413) return this.#postpone(file, 'was refused', error);
      throw error;
    }
  }

  /** Applies `options.after`. Resolves true if the file was removed from its path. */
  async #applyAfterAction(file: PendingFile): Promise<boolean> {
    const { fileSystem, options } = this;
    if (options.after === 'leave') {
      this.#stabilityTracker.markProcessed(file);
      return false;
    }
    await this.#releaseMarker(file);
    const original = { ...file };
    if (await this.#isUnchanged(file)) {
      await (options.after === 'delete' ? fileSystem.remove(file.path, file.entry) : this.#archive(file));
    } else if (file.lock && (await this.#rename(file)) === undefined) {
      throw new Error('it grew after it was read, and cannot be claimed again');
    }
    await this.#removeLockDirectory(original);
    this.#stabilityTracker.untrack(original);
    return true;
  }

  /** A newer file may have replaced an unlocked one, and a writer with an open handle may append to a locked one. */
  async #isUnchanged({ path, entry, lock, contentHash }: PendingFile): Promise<boolean> {
    const current = await this.fileSystem.stat(path);
    if (lock) return current === undefined || current.size === entry.size;
    if (!isSameFile(entry, current)) return false;
    return contentHash === undefined || contentHash === (await hashContent(this.fileSystem.read(path, entry)));
  }

  /** Removes a done marker before its last file: a stale marker would apply to the next file of that name. */
  async #releaseMarker(file: PendingFile): Promise<void> {
    if (!file.marker || this.options.after === 'leave') return;
    file.marker.files.delete(file.entry);
    if (file.marker.files.size === 0) await this.fileSystem.remove(file.marker.path);
    file.marker = undefined;
  }

  async #archive({ path, subdirectory, name, entry }: ScannedFile): Promise<void> {
    const target = posix.join(getArchivePath(this.options), subdirectory, name);
    await assertNoLoop(this.fileSystem, target, this.#context.getUpstreamAgents?.() ?? []);
    // Without a rename, the copy may succeed and the deletion fail. Each try must then arrive at the same name.
    const timestamp = new Date(this.fileSystem.lockByRename ? Date.now() : entry.modifiedAt)
      .toISOString()
      .replace(/[-:.]/g, '');
    for (let attempt = 0; ; attempt++) {
      const to = getAlternativePath(target, timestamp, attempt);
      if (this.#reservedArchivePaths.has(to)) continue;
      this.#reservedArchivePaths.add(to);
      if ((await this.fileSystem.move(path, to, entry)) !== 'exists') return;
    }
  }
}

export function getFileKey({ lock, subdirectory, name, entry }: ScannedFile): string {
  if (lock) return `claim:${lock.id}`;
  const identity = JSON.stringify([subdirectory, name, entry.size, entry.modifiedAt, entry.tag]);
  return `file:${createHash('sha256').update(identity).digest('base64url')}`;
}

/** The prefix of a content-based key. In `ProcessedFileKeys`, it marks a file that is keyed by its content. */
function getInPlaceKey(file: ScannedFile): string {
  return getFileKey(file) + CONTENT_SEPARATOR;
}

/** Filters `files` by `step`, concurrently. Awaits every call before it throws, so none outlives the agent. */
async function filterConcurrently(
  files: PendingFile[],
  step: (file: PendingFile) => Promise<boolean>,
): Promise<PendingFile[]> {
  const results = await Promise.allSettled(files.map(step));
  return files.filter((_, index) => {
    const result = results[index];
    if (result?.status === 'rejected') throw result.reason;
    return result?.value;
  });
}
