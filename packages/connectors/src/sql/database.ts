import { isAbsolute } from 'node:path';
import { DataError, redactText } from '@yardmaster/formats';
import { getErrorCode, getTlsHint, getErrorMessage } from '@yardmaster/protocol';
import { parseAddress } from '../address.ts';
import { type Connection, TargetError } from '../connector.ts';
import { withTimeout } from '../timeout.ts';
import { Semaphore } from '../semaphore.ts';
import { connectionOptions, SERVER_SCHEMES, type SqlConnection, getSqlitePath } from './connection-options.ts';
import type { AccessMode, Driver, DriverConnection, Session } from './driver.ts';
import { mysql } from './drivers/mysql.ts';
import { postgres } from './drivers/postgres.ts';
import { sqlite } from './drivers/sqlite.ts';
import { runTransaction } from './transaction.ts';

const CA_HINT = 'Set "tls.ca" to that authority\'s certificate as PEM text, or add sslrootcert=PATH to the URL.';

/** A pool of connections, opened as they are needed. */
export class Database {
  readonly driver: Driver;
  /** Identifies the database in messages. Contains no credential. */
  readonly label: string;
  readonly #idle: DriverConnection[] = [];
  readonly #semaphore: Semaphore;
  readonly #accessMode: AccessMode;
  #closed = false;
  readonly #options: SqlConnection;
  readonly #filesRoot?: string;

  constructor(options: SqlConnection, filesRoot?: string, accessMode: AccessMode = 'read') {
    this.#options = options;
    this.#filesRoot = filesRoot;
    this.#accessMode = accessMode;
    if (getSqlitePath(options.url) === undefined) {
      const { scheme, label, url } = parseAddress(options, SERVER_SCHEMES);
      this.driver = scheme.startsWith('postgres') ? postgres : mysql;
      this.label = label + url.pathname;
    } else {
      this.driver = sqlite;
      this.label = options.url;
    }
    this.#semaphore = new Semaphore(this.driver.maxConnections);
  }

  /** If `operation` throws, its connection is closed, which rolls back an open transaction. */
  async use<T>(signal: AbortSignal | undefined, operation: (session: Session) => Promise<T>): Promise<T> {
    await this.#semaphore.acquire();
    let connection: DriverConnection | undefined;
    try {
      signal?.throwIfAborted();
      connection = await this.#acquireConnection(signal);
      const result = await operation(this.#createSession(connection, signal));
      if (this.#closed) connection.destroy();
      else this.#idle.push(connection);
      return result;
    } catch (error) {
      connection?.destroy();
      throw error;
    } finally {
      this.#semaphore.release();
    }
  }

  /** See `runTransaction`. */
  async transaction<T>(
    signal: AbortSignal,
    operation: (session: Session) => Promise<T>,
    authorizeCommit?: () => Promise<unknown>,
  ): Promise<T> {
    const { timeout } = this.#options;
    const outcome = await this.use(signal, (session) =>
      runTransaction(session, timeout, operation, authorizeCommit),
    ).catch((error: unknown) => {
      // It may have timed out on the locks of a stalled session.
      const isTransient = error instanceof TargetError && !error.advice.permanent && !error.advice.down;
      const cleanup = isTransient && this.driver.terminateStalledSessions?.(timeout);
      if (cleanup) this.use(undefined, (session) => session.query(cleanup)).catch(() => {});
      throw error;
    });
    if (outcome instanceof DataError) throw outcome;
    return outcome;
  }

  close(): void {
    this.#closed = true;
    this.closeIdle();
  }

  closeIdle(): void {
    for (const connection of this.#idle.splice(0)) connection.destroy();
  }

  async #acquireConnection(signal: AbortSignal | undefined): Promise<DriverConnection> {
    for (let connection; (connection = this.#idle.pop()); connection.destroy())
      if (!connection.closed) return connection;
    const opening = this.driver.connect(this.#options, this.#filesRoot, this.#accessMode);
    try {
      return await withTimeout(opening, 'it', this.#options.timeout, signal);
    } catch (error) {
      opening.then((connection) => connection.destroy()).catch(() => {});
      signal?.throwIfAborted();
      const hint = getTlsHint(error, CA_HINT);
      throw new TargetError(`Cannot connect to ${this.label}: ${getErrorMessage(error)}${hint ? `. ${hint}` : ''}`, {
        down: true,
        full: this.driver.classifyError(error) === 'full',
      });
    }
  }

  #createSession(connection: DriverConnection, signal: AbortSignal | undefined): Session {
    const guard = <T>(operation: Promise<T>): Promise<T> =>
      withTimeout(
        operation.catch((error: unknown) => Promise.reject(this.#translateError(error, connection))),
        this.label,
        this.#options.timeout,
        signal,
      );
    return {
      driver: this.driver,
      async query(sql, params = []) {
        signal?.throwIfAborted();
        return guard(connection.query(sql, params));
      },
      async *stream(sql) {
        const batches = connection.stream(sql);
        for (let next; !(next = await guard(batches.next())).done;) yield next.value;
      },
    };
  }

  #translateError(error: unknown, connection: DriverConnection): Error {
    const { detail, sql } = error as { detail?: string; sql?: string };
    const cause =
      getErrorCode(error) === 'ER_SUBQUERY_NO_1_ROW' && sql?.includes('on duplicate key update')
        ? 'a row with another key has the same value in a unique column'
        : getErrorMessage(error) + (detail ? ` (${redactText(detail, 300)})` : '');
    const errorClass = this.driver.classifyError(error);
    if (errorClass === 'data') return new DataError(cause);
    return new TargetError(`${this.label}: ${cause}`, {
      permanent: errorClass === 'statement',
      full: errorClass === 'full',
      down: errorClass === 'down' || errorClass === 'full' || connection.closed,
      inDoubt: errorClass === 'down' || connection.closed,
    });
  }
}

export async function withDatabase<T>(
  options: SqlConnection,
  filesRoot: string | undefined,
  operation: (database: Database) => Promise<T>,
  accessMode?: AccessMode,
): Promise<T> {
  const database = new Database(options, filesRoot, accessMode);
  try {
    return await operation(database);
  } finally {
    database.close();
  }
}

export const usesFilesRoot = ({ url }: SqlConnection): boolean => !isAbsolute(getSqlitePath(url) ?? '/');

export const sqlConnection: Connection<typeof connectionOptions> = {
  type: 'sql',
  description: 'A PostgreSQL, MySQL, MariaDB or SQLite database.',
  options: connectionOptions,
  test: (options, signal) =>
    withDatabase(options, undefined, async (database) => {
      const { rows } = await database.use(signal, (session) => session.query(database.driver.versionQuery));
      return `${database.label} is ${String(rows[0]?.[0])}`;
    }),
};
