import { isSameFile, type FileEntry } from './file-system.ts';
import type { ScannedFile } from './scan.ts';

/** Multiplies `stableFor` for an empty or growing file, whose writer is known to stall. */
const SLOW_WRITER_FACTOR = 3;
const RETRY_DELAY_MS = 2000;
const ORPHANED_AFTER_MS = 15 * 60 * 1000;

interface TrackedFile {
  entry: FileEntry;
  /** When it may be ingested, on `performance.now()`. The file's modification time comes from another clock. */
  dueAt: number;
  error?: string;
}

/** Tracks the files of the last scan, to detect when each has stopped changing. */
export class StabilityTracker {
  #files = new Map<string, TrackedFile>();
  #foreignSince = new Map<string, number>();
  readonly #stableForMs: number;

  constructor(stableForMs: number) {
    this.#stableForMs = stableForMs;
  }

  /** Records a scan that ran from `startedAt` to `endedAt`, and returns the files that are due, oldest first. */
  update(scannedFiles: ScannedFile[], startedAt: number, endedAt: number): ScannedFile[] {
    const known = this.#files;
    this.#files = new Map();
    const due = scannedFiles.filter(({ path, entry }) => {
      let tracked = known.get(path);
      if (!tracked || !isSameFile(entry, tracked.entry)) {
        const hasSlowWriter = entry.size === 0 || (tracked !== undefined && tracked.entry.size > 0);
        const waitMs = this.#stableForMs * (hasSlowWriter ? SLOW_WRITER_FACTOR : 1);
        const remainingMs = waitMs - (entry.unchangedMs ?? 0);
        tracked = { entry, dueAt: remainingMs <= 0 ? 0 : endedAt + remainingMs };
      }
      this.#files.set(path, tracked);
      return tracked.dueAt <= startedAt;
    });
    return due.sort(
      (first, second) => first.entry.modifiedAt - second.entry.modifiedAt || (first.name < second.name ? -1 : 1),
    );
  }

  /** Marks a file that stays in place. It is not due again until it changes. */
  markProcessed({ path, entry }: ScannedFile): void {
    this.#files.set(path, { entry, dueAt: Infinity });
  }

  /** Call after removing a file, so that the next file at `path` counts as new. */
  untrack({ path }: ScannedFile): void {
    this.#files.delete(path);
  }

  postpone({ path, entry }: ScannedFile, now: number, error?: string): void {
    this.#files.set(path, { entry, dueAt: now + Math.max(this.#stableForMs, RETRY_DELAY_MS), error });
  }

  /** Returns the earliest `dueAt` of the files without an error. */
  getNextDueAt(): number {
    let next = Infinity;
    for (const { dueAt, error } of this.#files.values()) if (!error) next = Math.min(next, dueAt);
    return next;
  }

  /** Returns an error for each lock older than `ORPHANED_AFTER_MS`. A renamed or deleted profile leaves such locks. */
  checkOrphanedLocks(foreignLocks: string[], now: number): string[] {
    this.#foreignSince = new Map(foreignLocks.map((path) => [path, this.#foreignSince.get(path) ?? now]));
    return [...this.#foreignSince]
      .filter(([, since]) => now - since > ORPHANED_AFTER_MS)
      .map(([path]) => `${path} was claimed by another profile, which has not finished with it`);
  }

  getErrors(): string[] {
    return [...this.#files.values()].flatMap(({ error }) => error ?? []);
  }
}
