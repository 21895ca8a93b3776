import { posix } from 'node:path';
import { getErrorCode, type Chunks } from '@yardmaster/protocol';
import {
  ignoreUnlessUnreachable,
  isUnreachable,
  type FileSystem,
  type MoveResult,
  type WriteOptions,
  type WriteResult,
} from './file-system.ts';
import { isStorageFull } from './storage-full.ts';
import { createBackupPath } from './temp-files.ts';

/** The primitives of a file server. Their error codes are unreliable, and some servers overwrite on rename. */
export interface FileServerClient extends Pick<
  FileSystem,
  'address' | 'resolvePath' | 'list' | 'stat' | 'hasDirectory' | 'read' | 'removeDirectory' | 'close'
> {
  write(path: string, chunks: () => Chunks, options: WriteOptions): Promise<void>;
  /** Resolves `undefined` if there is no such file. Rejects if the server refuses to report the size. */
  getSize(path: string): Promise<number | undefined>;
  /** `overwrite` asks for a rename that replaces the target in one step, if the server has one. */
  rename(from: string, to: string, overwrite: boolean): Promise<unknown>;
  unlink(path: string): Promise<unknown>;
  mkdir(path: string): Promise<unknown>;
}

/** A `FileSystem` on `server`. Operations are optimistic: only a failure costs extra requests to find its cause. */
export function createRemoteFileSystem(server: FileServerClient): FileSystem {
  async function createDirectories(path: string): Promise<void> {
    const parent = posix.dirname(path);
    if (parent !== path && !(await server.hasDirectory(parent))) await createDirectories(parent);
    await server.mkdir(path).catch(async (error: unknown) => {
      if (isUnreachable(error) || !(await server.hasDirectory(path))) throw error;
    });
  }

  /**
   * Creates the parent of `path` if it is missing. Retries in either case, since another caller may have created it.
   */
  async function retryWithParentDirectory(path: string, operation: () => Promise<unknown>): Promise<void> {
    if (!(await server.hasDirectory(posix.dirname(path)))) await createDirectories(posix.dirname(path));
    await operation();
  }

  async function rename(from: string, to: string, overwrite: boolean): Promise<MoveResult> {
    const operation = (): Promise<unknown> => server.rename(from, to, overwrite);
    try {
      await operation();
    } catch (error) {
      if (isUnreachable(error)) throw error;
      if (!(await server.stat(from))) return 'missing';
      const existing = await server.stat(to);
      if (existing?.kind === 'directory' && overwrite) throw error;
      if (existing) return overwrite ? replaceInTwoSteps(from, to) : 'exists';
      await retryWithParentDirectory(to, operation);
    }
    return 'moved';
  }

  /** The old file is renamed, not deleted: a worker that has lost its job finds `from` gone, and must restore it. */
  async function replaceInTwoSteps(from: string, to: string): Promise<MoveResult> {
    const backup = createBackupPath(from);
    await server.rename(to, backup, false);
    let moved: MoveResult | undefined;
    try {
      moved = await rename(from, to, false);
    } finally {
      if (moved !== 'moved') await move(backup, to);
      await remove(backup).catch(() => {});
    }
    // Another job has published its file between the two steps.
    return moved === 'exists' ? replaceInTwoSteps(from, to) : moved;
  }

  async function move(from: string, to: string): Promise<MoveResult> {
    return (await server.stat(to)) ? 'exists' : rename(from, to, false);
  }

  async function write(path: string, chunks: () => Chunks, options: WriteOptions = {}): Promise<WriteResult> {
    let sentBytes = 0;
    async function* countBytes(): AsyncGenerator<Uint8Array> {
      sentBytes = 0;
      for await (const chunk of chunks()) {
        sentBytes += chunk.length;
        yield chunk;
      }
    }
    const operation = (): Promise<void> => server.write(path, countBytes, options);
    await operation().catch(async (error: unknown) => {
      const isServerError = getErrorCode(error) !== undefined && !isStorageFull(error);
      // If the file exists, a missing directory was not the cause.
      if (!isServerError || (await server.stat(path).catch(ignoreUnlessUnreachable))) throw error;
      await retryWithParentDirectory(path, operation);
    });

    // The server cannot distinguish a truncated upload from a complete one. It may have published the file by now, so a
    // failure to get the size must not repeat the upload.
    const size = await server.getSize(path).catch(() => null);
    if (size === null) return 'unknown';
    if (size === undefined) return 'missing';
    if (size !== sentBytes) throw new Error(`${server.address}${path} has ${size} of the ${sentBytes} bytes sent`);
    return 'present';
  }

  async function remove(path: string): Promise<boolean> {
    try {
      await server.unlink(path);
      return true;
    } catch (error) {
      if (isUnreachable(error) || (await server.stat(path))) throw error;
      return false;
    }
  }

  return {
    ...server,
    mayHideDotFiles: true,
    write,
    createDirectory: (path) => server.mkdir(path),
    lockByRename: (from, to) => rename(from, to, true),
    move,
    replace: (from, to) => rename(from, to, true),
    remove,
  };
}
