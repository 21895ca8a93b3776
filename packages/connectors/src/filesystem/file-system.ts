import { getErrorCode, type Chunks } from '@yardmaster/protocol';
import { TargetError } from '../connector.ts';

export interface FileEntry {
  name: string;
  /** `other` is a link, a device, or a name that cannot be decoded. */
  kind: 'file' | 'directory' | 'other';
  size: number;
  /** Milliseconds since 1970, on the writer's clock. */
  modifiedAt: number;
  /** The time since its content or metadata last changed. Set only on a local disk. */
  unchangedMs?: number;
  /** Distinguishes files with equal name, size and time, where supported: an S3 ETag. */
  tag?: string;
}

/** `missing`: there is no such source. `exists`: the target does, and nothing was changed. */
export type MoveResult = 'moved' | 'missing' | 'exists';

/**
 * The operations that polling needs. Paths use forward slashes, as in profiles. A lost connection is a `TargetError`
 * with `down`. Any other error concerns only its path.
 */
export interface ReadableFileSystem {
  /** The prefix that makes a path globally unique, also in messages. Contains no credential. */
  address: string;
  /** Returns the canonical form of `path`, for comparison. */
  resolvePath(path: string): Promise<string>;
  /** Lists all subdirectories, and the other entries that pass `filter`. `undefined` if `directory` is missing. */
  list(directory: string, filter: (name: string) => boolean): Promise<FileEntry[] | undefined>;
  stat(path: string): Promise<FileEntry | undefined>;
  read(path: string, entry: FileEntry): Chunks;
  /** Never replaces a file. Creates the parent directory of `to` if it is missing. */
  move(from: string, to: string, entry: FileEntry): Promise<MoveResult>;
  /** Renames atomically. `to` must be unused. Absent where that is not supported. */
  lockByRename?(from: string, to: string): Promise<MoveResult>;
  /** Listings may omit names that start with a dot. */
  mayHideDotFiles?: boolean;
  /** Rejects unless the directory is empty. */
  removeDirectory?(path: string): Promise<unknown>;
  /** Resolves false if there was no such file. */
  remove(path: string, entry?: FileEntry): Promise<boolean>;
  /** Makes the entries of `directory` durable, where supported. */
  sync?(directory: string): Promise<void>;
  /** Returns the subset of `paths` that a process has open for writing, where supported. */
  findOpenForWriting?(directory: string, paths: string[]): Promise<Set<string>>;
  close(): void;
}

/** The state of a file once the system has acknowledged it. `unknown`: the server refuses to report that. */
export type WriteResult = 'present' | 'missing' | 'unknown';

export interface WriteOptions {
  /** The path is the final one, and a file that exists there is overwritten. */
  direct?: boolean;
}

export interface DirectoryIdentity {
  inode: string;
  /** Milliseconds since 1970. Distinguishes directories that reuse an inode. */
  createdAt: number;
  /** Both values last as long as the directory, as on a local disk. */
  isStable: boolean;
}

/** A readable and writable file system. */
export interface FileSystem extends ReadableFileSystem {
  /** Writes a new file, creating its directory if necessary, and syncs the file where supported. */
  write(path: string, chunks: () => Chunks, options?: WriteOptions): Promise<WriteResult>;
  /** Creates one directory, whose parent exists. */
  createDirectory?(path: string): Promise<unknown>;
  identifyDirectory?(path: string): Promise<DirectoryIdentity | undefined>;
  hasDirectory(path: string): Promise<boolean>;
  move(from: string, to: string): Promise<MoveResult>;
  /** Like `move` within one directory, but replaces `to`. */
  replace(from: string, to: string): Promise<MoveResult>;
}

export function isUnreachable(error: unknown): boolean {
  return error instanceof TargetError && error.advice.down === true;
}

/** A `catch` handler that rethrows a connection error, and ignores any other. */
export function ignoreUnlessUnreachable(error: unknown): undefined {
  if (isUnreachable(error)) throw error;
}

/** Returns a `catch` handler that ignores an error with one of `codes`, and rethrows any other. */
export function ignoreErrorCodes(...codes: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!codes.includes(getErrorCode(error) ?? '')) throw error;
  };
}

/** Milliseconds, truncated to seconds: a server may report fractions in one reply and omit them in another. */
export function toModificationTime(time: Date | undefined): number {
  return Math.floor((time?.getTime() ?? 0) / 1000) * 1000;
}

export function isSameFile(entry: FileEntry, other: FileEntry | undefined): boolean {
  return entry.size === other?.size && entry.modifiedAt === other.modifiedAt && entry.tag === other.tag;
}
