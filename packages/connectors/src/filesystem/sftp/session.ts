import { getErrorCode, getErrorMessage } from '@yardmaster/protocol';
import type { Client, SFTPWrapper } from 'ssh2';
import { TargetError } from '../../connector.ts';
import { mentionsFullStorage, STORAGE_FULL } from '../storage-full.ts';
import { selectAlgorithms } from './algorithms.ts';
import { createHostKeyCheck } from './host-key.ts';
import type { SftpOptions } from './options.ts';

type Request<T> = (sftp: SFTPWrapper, done: (error?: Error | null, result?: T) => void) => unknown;

/** SFTP status codes. */
export const END_OF_FILE = '1';
export const NO_SUCH_FILE = '2';
export const GENERIC_FAILURE = '4';
/** "No space on file system" and "quota exceeded" of later protocol versions, which some servers send regardless. */
const STORAGE_FULL_STATUSES = new Set(['14', '15']);

const MAX_BLOCK_BYTES = 64 * 1024;
/** The library's limit for a server that is not OpenSSH. */
const DEFAULT_BLOCK_BYTES = 31_952;

function describeConnectionError(error: Error & { level?: string }): string {
  if (error.level === 'client-authentication')
    return 'the server accepts neither "password" nor "privateKey" for this user';
  const hint = /no matching/i.test(error.message)
    ? '. For a server with only older algorithms, set "legacyAlgorithms: true"'
    : '';
  return getErrorMessage(error) + hint;
}

/** One SSH connection, on which any number of requests overlap. Once it has ended, they all fail as `down`. */
export class SftpSession {
  #endError: TargetError | undefined;
  #client: Client | undefined;
  #homeDirectory: string | undefined;
  readonly #sftp: Promise<SFTPWrapper>;
  readonly #pending = new Set<(error: Error) => void>();
  readonly #idleTimer: NodeJS.Timeout;
  readonly #options: SftpOptions;
  readonly #address: string;

  constructor(options: SftpOptions, address: string) {
    this.#options = options;
    this.#address = address;
    this.#idleTimer = setTimeout(() => {
      if (this.#pending.size > 0) this.end(`no answer for ${options.timeout / 1000} s`);
    }, options.timeout).unref();
    this.#sftp = this.#connect();
    this.#sftp.catch((error: unknown) => this.end(getErrorMessage(error)));
  }

  get hasEnded(): boolean {
    return this.#endError !== undefined;
  }

  /** Sends one request. A server error has its SFTP status as `code`, and names `path`. */
  async request<T = void>(path: string, send: Request<T>): Promise<T> {
    if (this.#endError) throw this.#endError;
    if (this.#pending.size === 0) this.#idleTimer.refresh();
    return new Promise<T>((resolve, reject) => {
      this.#pending.add(reject);
      const done = (error?: Error | null, result?: T): void => {
        if (error && getErrorCode(error) === undefined) return this.end(error.message);
        this.#pending.delete(reject);
        if (!this.#endError) this.#idleTimer.refresh();
        if (!error) return resolve(result as T);
        const isFull = STORAGE_FULL_STATUSES.has(getErrorCode(error)!) || mentionsFullStorage(error.message);
        const code = isFull ? STORAGE_FULL : getErrorCode(error);
        reject(Object.assign(new Error(`${this.#address} returned an error for ${path}: ${error.message}`), { code }));
      };
      this.#sftp
        .then((sftp) => send(sftp, done))
        .catch((error: Error) => {
          this.#pending.delete(reject);
          reject(this.#endError ?? error);
        });
    });
  }

  async getHomeDirectory(): Promise<string> {
    return (this.#homeDirectory ??= await this.request<string>('.', (sftp, done) => sftp.realpath('.', done)));
  }

  /**
   * The most bytes that one request carries. The library splits a larger block and sends its remainder after the reply,
   * behind later blocks. It has no public accessor for its limits.
   */
  async getBlockBytes(): Promise<number> {
    const limits = (await this.#sftp) as { _maxReadLen?: number; _maxWriteLen?: number };
    const { _maxReadLen: readBytes = DEFAULT_BLOCK_BYTES, _maxWriteLen: writeBytes = DEFAULT_BLOCK_BYTES } = limits;
    return Math.min(MAX_BLOCK_BYTES, readBytes, writeBytes);
  }

  /** Sends an OpenSSH extension request. Resolves false if the server does not support it. */
  async requestExtension(path: string, send: Request<void>): Promise<boolean> {
    let isSupported = true;
    await this.request(path, (sftp, done) => {
      try {
        send(sftp, done);
      } catch {
        isSupported = false;
        done();
      }
    });
    return isSupported;
  }

  end(cause: string): void {
    if (this.#endError) return;
    this.#endError = new TargetError(`${this.#address}: ${cause}`, { down: true });
    clearTimeout(this.#idleTimer);
    for (const reject of this.#pending) reject(this.#endError);
    this.#pending.clear();
    this.#client?.destroy();
  }

  async #connect(): Promise<SFTPWrapper> {
    const { default: ssh2 } = await import('ssh2');
    if (this.#endError) throw this.#endError;
    const { host, port, user, password, privateKey, passphrase, legacyAlgorithms, timeout } = this.#options;
    const check = createHostKeyCheck(this.#options);
    const client = (this.#client = new ssh2.Client());
    return new Promise((resolve, reject) => {
      client
        .on('error', (error) => this.end(describeConnectionError(error)))
        .on('close', () => this.end('the server closed the connection'))
        // Many servers accept a password only through keyboard-interactive authentication.
        .on('keyboard-interactive', (_name, _text, _language, prompts, answer) => {
          answer(prompts.map(() => password ?? ''));
        })
        .on('ready', () => {
          client.setNoDelay(true).sftp((error, sftp) => {
            if (error) return reject(error);
            sftp.on('error', (error: Error) => this.end(error.message));
            sftp.on('close', () => this.end('the server ended the SFTP session'));
            resolve(sftp);
          });
        })
        .connect({
          host,
          port,
          username: user,
          password,
          privateKey,
          passphrase,
          tryKeyboard: password !== undefined,
          readyTimeout: 0,
          keepaliveInterval: timeout,
          algorithms: {
            ...selectAlgorithms(legacyAlgorithms),
            ...(check.algorithms && { serverHostKey: check.algorithms }),
          },
          hostVerifier: (key: Buffer) => {
            const rejectionReason = check.getRejectionReason(key);
            if (rejectionReason) this.end(rejectionReason);
            return !rejectionReason;
          },
        });
    });
  }
}
