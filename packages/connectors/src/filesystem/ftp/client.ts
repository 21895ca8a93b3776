import { once } from 'node:events';
import { posix } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import { getErrorMessage, type Chunks } from '@yardmaster/protocol';
import type { Client, FileInfo } from 'basic-ftp';
import {
  isUnreachable,
  toModificationTime,
  ignoreErrorCodes,
  type FileEntry,
  type WriteOptions,
} from '../file-system.ts';
import { mapConcurrently } from '../concurrent-transfer.ts';
import type { FileServerClient } from '../remote-file-system.ts';
import { isStorageFull } from '../storage-full.ts';
import type { FtpOptions } from './options.ts';
import { FtpPool, getReplyCode } from './pool.ts';

/** A plain listing shows times to the minute, so it can hide a change for that long. */
const LISTING_PRECISION_MS = 61_000;

/** A file's `MDTM` time, valid while its listing line is unchanged. */
interface CachedModificationTime {
  listingLine: string;
  firstSeenAt: number;
  queriedAt: number;
  modifiedAt: number;
}

/** More than one block of a file system, and less than a socket's buffer. */
const PROBE_BYTES = 8192;

const ignoreUnavailable = ignoreErrorCodes('550');

export function createFtpClient(options: FtpOptions): FileServerClient {
  const pool = new FtpPool(options);
  const timesByDirectory = new Map<string, Map<string, CachedModificationTime>>();

  const querySize = (path: string): Promise<number | undefined> =>
    pool.withClient(path, (client, absolutePath) => client.size(absolutePath)).catch(ignoreUnavailable);

  /** Resolves with 0 if the server does not report the time. */
  const queryModificationTime = (path: string): Promise<number> =>
    pool
      .withClient(path, (client, absolutePath) => client.lastMod(absolutePath))
      .then(toModificationTime, (error: unknown) => {
        if ((getReplyCode(error) ?? 0) < 500) throw error;
        return 0;
      });

  async function list(directory: string, filter: (name: string) => boolean): Promise<FileEntry[] | undefined> {
    // Some servers list a missing directory as empty, and treat a path after LIST as a pattern.
    const listing = await pool.withClient(directory, async (client, absolutePath) =>
      (await client.cd(absolutePath).catch(ignoreUnavailable)) ? client.list() : undefined,
    );
    const previousTimes = timesByDirectory.get(directory);
    const times = new Map<string, CachedModificationTime>();

    async function toFileEntry(file: FileInfo): Promise<FileEntry> {
      const { name, size } = file;
      const kind = file.isDirectory ? 'directory' : file.isFile && !name.includes('\uFFFD') ? 'file' : 'other';
      if (kind !== 'file') return { name, kind, size, modifiedAt: 0 };
      if (file.modifiedAt) return { name, kind, size, modifiedAt: toModificationTime(file.modifiedAt) };
      const listingLine = `${size} ${file.rawModifiedAt}`;
      const now = performance.now();
      let time = previousTimes?.get(name);
      if (time?.listingLine !== listingLine) time = { listingLine, firstSeenAt: now, queriedAt: now, modifiedAt: 0 };
      if (time.queriedAt - time.firstSeenAt < LISTING_PRECISION_MS) {
        time = { ...time, queriedAt: now, modifiedAt: await queryModificationTime(posix.join(directory, name)) };
      }
      times.set(name, time);
      return { name, kind, size, modifiedAt: time.modifiedAt };
    }

    const entries: FileEntry[] = [];
    const files = listing?.filter((file) => file.isDirectory || filter(file.name)) ?? [];
    for await (const entry of mapConcurrently(files, options.connections, toFileEntry)) entries.push(entry);
    if (times.size > 0) timesByDirectory.set(directory, times);
    else timesByDirectory.delete(directory);
    return listing && entries;
  }

  async function* read(path: string): AsyncGenerator<Uint8Array> {
    const body = new PassThrough().on('error', () => {});
    const transfer = pool.withClient(path, (client, absolutePath) => client.downloadTo(body, absolutePath));
    // The library ends the stream after a failure too, so only the server's last reply says that all has arrived.
    transfer.catch(() => body.end());
    try {
      yield* body.iterator({ destroyOnReturn: false });
      await transfer;
    } finally {
      body.destroy(body.readableEnded ? undefined : new Error('the download was aborted'));
    }
  }

  async function write(path: string, chunks: () => Chunks, { direct }: WriteOptions): Promise<void> {
    let sentBytes = 0;
    let failure: unknown;
    async function* countBytes(client: Client): AsyncGenerator<Uint8Array> {
      try {
        for await (const chunk of chunks()) {
          sentBytes += chunk.length;
          yield chunk;
        }
      } catch (error) {
        throw (failure = error);
      }
      // With nothing to send, the library would close the data connection in the middle of its handshake.
      const socket = client.ftp.dataSocket as TLSSocket | undefined;
      if (sentBytes === 0 && socket?.encrypted && !socket.getFinished()) await once(socket, 'secureConnect');
    }

    await pool
      .withClient(path, (client, absolutePath) =>
        client.uploadFrom(Readable.from(countBytes(client), { objectMode: false }), absolutePath),
      )
      .catch(async (error: unknown) => {
        const wasReset = !failure && isUnreachable(error) && /EPIPE|ECONNRESET/.test(getErrorMessage(error));
        if (wasReset && sentBytes > 0 && !direct) await throwIfStorageFull(path);
        throw failure ?? error;
      });
  }

  /**
   * A server whose disk fills resets the data connection, and the library then drops the reply that says why.
   * A small append to the failed upload at `path` gets that reply.
   */
  async function throwIfStorageFull(path: string): Promise<void> {
    await pool
      .withClient(path, (client, absolutePath) =>
        client.appendFrom(Readable.from([Buffer.alloc(PROBE_BYTES)]), absolutePath),
      )
      .catch((error: unknown) => {
        if (isStorageFull(error)) throw error;
      });
  }

  /** 550 means either a missing file or a denied request. Only the reply's text distinguishes them. */
  function getSize(path: string): Promise<number | undefined> {
    return pool
      .withClient(path, (client, absolutePath) => client.size(absolutePath))
      .catch((error: unknown) => {
        if (/550[^/]*(denied|not (allowed|permitted))/i.test(getErrorMessage(error))) throw error;
        return ignoreUnavailable(error);
      });
  }

  return {
    address: `${pool.address}/`,
    resolvePath: (path) => pool.withClient(path, async (_client, absolutePath) => absolutePath),
    list,
    read,
    write,
    getSize,
    async stat(path) {
      const size = await querySize(path);
      if (size === undefined) return undefined;
      return { name: posix.basename(path), kind: 'file', size, modifiedAt: await queryModificationTime(path) };
    },
    hasDirectory: async (path) =>
      (await pool.withClient(path, (client, absolutePath) => client.cd(absolutePath)).catch(ignoreUnavailable)) !==
      undefined,
    rename: (from, to) =>
      pool.withClient(to, (client, absolutePath) => client.rename(pool.resolvePath(from), absolutePath)),
    unlink: (path) => pool.withClient(path, (client, absolutePath) => client.remove(absolutePath)),
    mkdir: (path) => pool.withClient(path, (client, absolutePath) => client.send(`MKD ${absolutePath}`)),
    removeDirectory: (path) => pool.withClient(path, (client, absolutePath) => client.removeEmptyDir(absolutePath)),
    close: () => pool.close(),
  };
}
