import { fork } from 'node:child_process';
import type { EventEmitter } from 'node:events';
import { isAbsolute, resolve } from 'node:path';
import { Worker } from 'node:worker_threads';
import { parseExactNumber, isDecimal } from '@yardmaster/formats';
import { getErrorCode } from '@yardmaster/protocol';
import { getSqlitePath } from '../connection-options.ts';
import {
  type AccessMode,
  doubleQuote,
  type Driver,
  type ColumnKind,
  buildOnConflictClause,
  type QueryResult,
  type DriverConnection,
} from '../driver.ts';
import type { SqliteRequest, Reply, Rows } from './sqlite-main.ts';

/** SQLite's rules of affinity, in their order. Dates and JSON are text to it, and are stored as they are written. */
const AFFINITY_RULES: [RegExp, ColumnKind][] = [
  [/INT/i, 'integer'],
  [/CHAR|CLOB|TEXT/i, 'text'],
  [/BLOB/i, 'binary'],
  [/REAL|FLOA|DOUB/i, 'float'],
  [/NUM|DEC/i, 'decimal'],
];

function decodeValue(value: unknown): unknown {
  if (typeof value === 'bigint') return parseExactNumber(String(value));
  if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
  return value instanceof Uint8Array ? Buffer.from(value).toString('base64') : value;
}

function toQueryResult({ columns, rows, changed }: Rows): QueryResult {
  return {
    columns: columns.map(({ name, type }) => ({
      name,
      kind: AFFINITY_RULES.find(([pattern]) => pattern.test(type ?? ''))?.[1] ?? 'other',
    })),
    rows: rows.map((row) => row.map(decodeValue)),
    changed,
  };
}

/** The library binds every JavaScript number as a double, which is not equal to the text of an integer. */
function encodeParameter(value: unknown): unknown {
  if (typeof value === 'boolean' || Number.isSafeInteger(value)) return BigInt(value as number);
  if (!isDecimal(value) && !Number.isInteger(value)) return value;
  const text = isDecimal(value) ? value.toFixed() : String(value);
  if (/^-?\d+$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text)) return BigInt(text);
  return isDecimal(value) ? text : value;
}

interface Executor {
  events: EventEmitter;
  unref(): void;
  /** `null` closes the connection. */
  send(request: SqliteRequest | null): void;
}

/**
 * The library blocks while it works or waits for a lock, so a reader gets a thread. A writer gets a process in its own
 * process group: SQLite has no server, and only a process that is not frozen with the node can release the write lock.
 */
function startExecutor(path: string, timeout: number, accessMode: AccessMode): Executor {
  const script = new URL('./sqlite-main.ts', import.meta.url);
  const argv = [path, String(timeout)];
  if (accessMode === 'read') {
    const thread = new Worker(script, { argv, execArgv: [] });
    return { events: thread, unref: () => thread.unref(), send: (request) => thread.postMessage(request) };
  }
  const child = fork(script, argv, {
    execArgv: [],
    serialization: 'advanced',
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  return {
    events: child,
    unref() {
      child.unref();
      child.channel?.unref();
    },
    send: (request) => void (request === null ? child.connected && child.disconnect() : child.send(request)),
  };
}

const CLOSED_REPLY: Reply = { message: 'the connection was closed', code: undefined };

class SqliteConnection implements DriverConnection {
  closed = false;
  readonly #executor: Executor;
  #onReply: ((reply: Reply) => void) | undefined;

  constructor(executor: Executor) {
    this.#executor = executor;
    const fail = (reply: Reply): void => {
      this.closed = true;
      this.#onReply?.(reply);
    };
    executor.events
      .on('message', (reply: Reply) => this.#onReply?.(reply))
      .on('error', (error: Error) => fail({ message: error.message, code: getErrorCode(error) }))
      .on('exit', () => fail(CLOSED_REPLY));
    executor.unref();
  }

  query(sql: string, params: unknown[]): Promise<QueryResult> {
    return this.#sendRequest({ sql, params: params.map(encodeParameter) });
  }

  async *stream(sql: string): AsyncGenerator<QueryResult, void> {
    for (
      let batch = await this.#sendRequest({ sql, stream: true });
      batch.rows.length > 0;
      batch = await this.#sendRequest({})
    ) {
      yield batch;
    }
  }

  destroy(): void {
    this.closed = true;
    this.#executor.send(null);
  }

  async #sendRequest(request: SqliteRequest): Promise<QueryResult> {
    const reply = await new Promise<Reply>((resolve) => {
      this.#onReply = resolve;
      if (this.closed) resolve(CLOSED_REPLY);
      else this.#executor.send(request);
    });
    if ('message' in reply) throw Object.assign(new Error(reply.message), { code: reply.code });
    return toQueryResult(reply);
  }
}

export const sqlite: Driver = {
  name: 'sqlite',
  // It has one writer at a time.
  maxConnections: 1,
  async connect({ url, timeout }, filesRoot, accessMode) {
    const path = getSqlitePath(url) ?? '';
    if (filesRoot === undefined && !isAbsolute(path))
      throw new Error('a relative path needs the files root, which is not known here');
    const connection = new SqliteConnection(startExecutor(resolve(filesRoot ?? '', path), timeout, accessMode));
    await connection.query('pragma schema_version', []).catch((error: unknown) => {
      connection.destroy();
      throw error;
    });
    return connection;
  },
  classifyError(error) {
    const code = getErrorCode(error) ?? '';
    if (/^SQLITE_(CONSTRAINT|MISMATCH|TOOBIG)/.test(code)) return 'data';
    if (/^SQLITE_(FULL|IOERR_SHMSIZE)/.test(code)) return 'full';
    if (code.startsWith('SQLITE_IOERR')) return 'down';
    return code === 'SQLITE_ERROR' ? 'statement' : undefined;
  },
  quote: doubleQuote,
  placeholder: () => '?',
  opaqueTokenPattern: /'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--.*|\/\*[^]*?\*\//,
  begin: () => ['begin immediate'],
  setIdleTimeout: (idleTimeoutMs) => `select set_idle_timeout(${idleTimeoutMs})`,
  forUpdate: '',
  buildUpsertClause: buildOnConflictClause,
  // An integer primary key is the row's id, and has no index to list.
  buildUniqueKeysQuery: (table) => [
    `select '', name, 1 from pragma_table_info(?) where pk > 0 order by pk`,
    table.slice(-1),
  ],
  versionQuery: `select 'SQLite ' || sqlite_version()`,
};
