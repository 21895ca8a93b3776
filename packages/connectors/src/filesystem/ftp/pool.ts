import { posix } from 'node:path';
import { getErrorMessage } from '@yardmaster/protocol';
import type { Client } from 'basic-ftp';
import { TargetError } from '../../connector.ts';
import { mentionsFullStorage, STORAGE_FULL } from '../storage-full.ts';
import { Semaphore } from '../../semaphore.ts';
import { toTlsSettings } from '../../tls.ts';
import type { FtpOptions } from './options.ts';

const SERVICE_CLOSING_REPLY = 421;
/** Enough for about a million entries. */
const MAX_LISTING_BYTES = 128 * 1024 * 1024;

class ConnectionLimitError extends Error {}

/** The server's reply code, if the error is a reply. */
export function getReplyCode(error: unknown): number | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'number' ? error.code : undefined;
}

/** 452 and 552 are the standard replies, but 552 also refuses one oversized file. vsftpd has only a text of its own. */
function reportsFullStorage(reply: number, text: string): boolean {
  if (reply === 452 || reply === 552) return !/too (large|big)|file size|size limit/i.test(text);
  return mentionsFullStorage(text) || text.includes('Failure writing to local file');
}

/** A connection pool, since an FTP connection runs one command at a time. */
export class FtpPool {
  readonly address: string;
  readonly #port: number;
  readonly #semaphore: Semaphore;
  readonly #clients = new Set<Client>();
  readonly #idle: Client[] = [];
  #homeDirectory = '/';
  #closed = false;
  #lastConnectionError: TargetError | undefined;
  /** Serializes logins, so that a wrong password is tried once. */
  readonly #loginMutex = new Semaphore(1);
  readonly #options: FtpOptions;

  constructor(options: FtpOptions) {
    this.#options = options;
    this.#port = options.port ?? (options.encryption === 'implicit' ? 990 : 21);
    this.address = `ftp://${options.user}@${options.host}:${this.#port}`;
    this.#semaphore = new Semaphore(options.connections);
  }

  /** Runs `task` with a pooled client and the absolute form of `path`, since the working directory varies. */
  async withClient<T>(path: string, task: (client: Client, absolute: string) => Promise<T>): Promise<T> {
    if (/[\r\n\0]/.test(path)) throw new Error(`FTP cannot name the path ${JSON.stringify(path)}`);
    const client = await this.#acquire(this.#lastConnectionError);
    try {
      return await task(client, this.resolvePath(path));
    } catch (error) {
      const reply = getReplyCode(error);
      if (reply !== undefined && reply !== SERVICE_CLOSING_REPLY && !client.closed) {
        const code = reportsFullStorage(reply, getErrorMessage(error)) ? STORAGE_FULL : reply;
        throw Object.assign(new Error(`${this.address} returned an error for ${path}: ${getErrorMessage(error)}`), {
          code,
        });
      }
      client.close();
      // The idle connections are probably broken too.
      for (const idle of this.#idle) idle.close();
      throw this.#recordConnectionError(getErrorMessage(error));
    } finally {
      this.#idle.push(client);
      this.#semaphore.release();
    }
  }

  /** Valid only inside `withClient`, once the home directory is known. */
  resolvePath(path: string): string {
    return posix.resolve(this.#homeDirectory, path);
  }

  close(): void {
    this.#closed = true;
    for (const client of this.#clients) client.close();
  }

  async #acquire(knownError: TargetError | undefined): Promise<Client> {
    await this.#semaphore.acquire();
    for (let client = this.#idle.pop(); client; client = this.#idle.pop()) {
      if (!client.closed) return client;
      this.#clients.delete(client);
    }
    try {
      return await this.#loginMutex.run(async () => {
        if (this.#lastConnectionError && this.#lastConnectionError !== knownError) throw this.#lastConnectionError;
        return this.#connect();
      });
    } catch (error) {
      // The permit is not released, so the pool shrinks to the server's connection limit.
      if (error instanceof ConnectionLimitError) return this.#acquire(knownError);
      this.#semaphore.release();
      throw error;
    }
  }

  async #connect(): Promise<Client> {
    const { Client } = await import('basic-ftp');
    if (this.#closed) throw this.#recordConnectionError('the connection was closed');
    const { host, user, password, encryption, tls, timeout } = this.#options;
    const client = new Client(timeout, { maxListingBytes: MAX_LISTING_BYTES });
    const secure = encryption === 'implicit' ? encryption : encryption === 'explicit';
    this.#clients.add(client);
    try {
      await client.access({ host, port: this.#port, user, password, secure, secureOptions: toTlsSettings(tls) });
      client.ftp.socket.setNoDelay(true);
      this.#homeDirectory = posix.resolve('/', await client.pwd());
      return client;
    } catch (error) {
      const lacksTls = secure === true && !client.ftp.hasTLS && (getReplyCode(error) ?? 0) >= 500;
      this.#clients.delete(client);
      client.close();
      if (lacksTls)
        throw this.#recordConnectionError(
          `it refuses FTPS (${getErrorMessage(error)}). For plain FTP, set "encryption: none"`,
        );
      if (getReplyCode(error) !== undefined && [...this.#clients].some((other) => !other.closed))
        throw new ConnectionLimitError();
      throw this.#recordConnectionError(getErrorMessage(error));
    }
  }

  #recordConnectionError(cause: string): TargetError {
    return (this.#lastConnectionError = new TargetError(`${this.address}: ${cause}`, { down: true }));
  }
}
