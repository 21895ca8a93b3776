import { posix } from 'node:path';
import { getErrorCode, type Chunks } from '@yardmaster/protocol';
import type { FileEntryWithStats, Stats } from 'ssh2';
import { ignoreUnlessUnreachable, ignoreErrorCodes, type FileEntry, type WriteOptions } from '../file-system.ts';
import { Semaphore } from '../../semaphore.ts';
import type { FileServerClient } from '../remote-file-system.ts';
import { STORAGE_FULL } from '../storage-full.ts';
import type { SftpOptions } from './options.ts';
import { END_OF_FILE, GENERIC_FAILURE, NO_SUCH_FILE, SftpSession } from './session.ts';
import { readBlocks, writeBlocks, type OpenFile } from './transfer.ts';

/** Servers limit the open files of a session, some to ten. */
const MAX_OPEN_FILES = 8;

function toFileEntry(name: string, stats: Stats): FileEntry {
  const kind = stats.isDirectory() ? 'directory' : stats.isFile() && !name.includes('\uFFFD') ? 'file' : 'other';
  return { name, kind, size: stats.size, modifiedAt: (stats.mtime || 0) * 1000 };
}

export function createSftpClient(options: SftpOptions): FileServerClient {
  const address = `sftp://${options.user}@${options.host}:${options.port}`;
  const openFileSemaphore = new Semaphore(MAX_OPEN_FILES);
  let current: SftpSession | undefined;
  let isClosed = false;

  function getSession(): SftpSession {
    if (!current || (current.hasEnded && !isClosed)) current = new SftpSession(options, address);
    if (isClosed) current.end('the connection was closed');
    return current;
  }

  const stat = (path: string, call: 'stat' | 'lstat'): Promise<Stats | undefined> =>
    getSession()
      .request<Stats>(path, (sftp, done) => sftp[call](path, done))
      .catch(ignoreErrorCodes(NO_SUCH_FILE));

  async function list(directory: string, filter: (name: string) => boolean): Promise<FileEntry[] | undefined> {
    const session = getSession();
    const handle = await session
      .request<Buffer>(directory, (sftp, done) => sftp.opendir(directory, done))
      .catch(ignoreErrorCodes(NO_SUCH_FILE));
    if (!handle) return undefined;
    const readNextPage = (): Promise<FileEntryWithStats[] | undefined> =>
      session
        .request<FileEntryWithStats[]>(directory, (sftp, done) => sftp.readdir(handle, done))
        .catch(ignoreErrorCodes(END_OF_FILE));
    const entries: FileEntry[] = [];
    try {
      for (let page = await readNextPage(); page; page = await readNextPage()) {
        for (const { filename, attrs } of page) {
          if (attrs.isDirectory() || filter(filename)) entries.push(toFileEntry(filename, attrs));
        }
      }
    } finally {
      await session.request(directory, (sftp, done) => sftp.close(handle, done));
    }
    return entries;
  }

  /** The caller must `closeFile` the result. */
  async function openFile(path: string, flags: 'r' | 'w'): Promise<OpenFile> {
    // Before acquiring the permit, so that one failed login rejects all waiters instead of being repeated by each.
    const session = getSession();
    await openFileSemaphore.acquire();
    try {
      return {
        session,
        path,
        handle: await session.request<Buffer>(path, (sftp, done) => sftp.open(path, flags, done)),
      };
    } catch (error) {
      openFileSemaphore.release();
      throw error;
    }
  }

  function closeFile({ session, path, handle }: OpenFile): Promise<void> {
    return session.request(path, (sftp, done) => sftp.close(handle, done)).finally(() => openFileSemaphore.release());
  }

  async function* read(path: string, { size }: FileEntry): AsyncGenerator<Uint8Array> {
    const file = await openFile(path, 'r');
    try {
      yield* readBlocks(file, size);
    } finally {
      await closeFile(file);
    }
  }

  async function write(path: string, chunks: () => Chunks, writeOptions: WriteOptions): Promise<void> {
    const file = await openFile(path, 'w').catch((error: unknown) => rethrowCreationError(path, error));
    try {
      await writeBlocks(file, chunks(), writeOptions);
    } catch (error) {
      await closeFile(file).catch(() => {});
      throw error;
    }
    await closeFile(file);
  }

  /** OpenSSH gives no reason when it cannot create `path`, but reports the free blocks and inodes of its directory. */
  async function rethrowCreationError(path: string, error: unknown): Promise<never> {
    if (getErrorCode(error) !== GENERIC_FAILURE) throw error;
    let usage: { f_bavail: number; f_favail: number; f_files: number } | undefined;
    await getSession()
      .requestExtension(path, (sftp, done) =>
        sftp.ext_openssh_statvfs(posix.dirname(path), (failure, result) => {
          usage = result as typeof usage;
          done(failure);
        }),
      )
      .catch(ignoreUnlessUnreachable);
    const isFull = usage && (usage.f_bavail === 0 || (usage.f_files > 0 && usage.f_favail === 0));
    throw isFull ? Object.assign(error as Error, { code: STORAGE_FULL }) : error;
  }

  return {
    address: `${address}/`,
    resolvePath: async (path) => posix.resolve('/', await getSession().getHomeDirectory(), path),
    list,
    read,
    write,
    async stat(path) {
      const stats = await stat(path, 'lstat');
      return stats && toFileEntry(posix.basename(path), stats);
    },
    async getSize(path) {
      const stats = await stat(path, 'lstat');
      if (stats && stats.size === undefined) throw new Error(`${address} reports no size for ${path}`);
      return stats?.size;
    },
    hasDirectory: async (path) => (await stat(path, 'stat'))?.isDirectory() ?? false,
    async rename(from, to, overwrite) {
      const session = getSession();
      if (overwrite && (await session.requestExtension(to, (sftp, done) => sftp.ext_openssh_rename(from, to, done))))
        return;
      await session.request(to, (sftp, done) => sftp.rename(from, to, done));
    },
    unlink: (path) => getSession().request(path, (sftp, done) => sftp.unlink(path, done)),
    mkdir: (path) =>
      getSession()
        .request(path, (sftp, done) => sftp.mkdir(path, done))
        .catch((error: unknown) => rethrowCreationError(path, error)),
    removeDirectory: (path) => getSession().request(path, (sftp, done) => sftp.rmdir(path, done)),
    close() {
      isClosed = true;
      current?.end('the connection was closed');
    },
  };
}
