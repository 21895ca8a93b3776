// Executes the statements of one SQLite connection, in a worker thread or in a child process.
import { parentPort } from 'node:worker_threads';
import { getErrorCode, getErrorMessage } from '@yardmaster/protocol';
import Sqlite from 'better-sqlite3';
import { STREAM_BATCH_ROWS, TRANSACTION_IDLE_TIMEOUT_MS } from '../driver.ts';

/** Without `sql`, requests the next batch of the open stream. */
export interface SqliteRequest {
  sql?: string;
  params?: unknown[];
  stream?: boolean;
}

export interface Rows {
  columns: { name: string; type: string | null }[];
  rows: unknown[][];
  changed: number;
}

export type Reply = Rows | { message: string; code: string | undefined };

const [path, timeout] = process.argv.slice(-2);
let idleTimeoutMs = TRANSACTION_IDLE_TIMEOUT_MS;
let idleTimer: NodeJS.Timeout | undefined;
let database: Sqlite.Database | undefined;
let openStream: { columns: Rows['columns']; rows: Iterator<unknown> } | undefined;

function connect(): Sqlite.Database {
  const opened = new Sqlite(path, { fileMustExist: true, timeout: Number(timeout) }).defaultSafeIntegers();
  opened.pragma('synchronous = FULL');
  opened.function('set_idle_timeout', { directOnly: true, safeIntegers: false }, (ms: number) => (idleTimeoutMs = ms));
  return opened;
}

function executeRequest({ sql, params = [], stream }: SqliteRequest): Rows {
  if (sql !== undefined) {
    const statement = (database ??= connect()).prepare(sql);
    if (!statement.reader) return { columns: [], rows: [], changed: statement.run(params).changes };
    const columns = statement.raw().columns();
    if (!stream) return { columns, rows: statement.all(params) as unknown[][], changed: 0 };
    openStream = { columns, rows: statement.iterate() };
  }
  const rows: unknown[][] = [];
  for (let next; openStream && rows.length < STREAM_BATCH_ROWS && !(next = openStream.rows.next()).done;)
    rows.push(next.value as unknown[]);
  return { columns: openStream?.columns ?? [], rows, changed: 0 };
}

/** Rolls back an open transaction. In a thread, `process.exit` ends only that thread. */
function closeAndExit(): never {
  openStream?.rows.return?.();
  database?.close();
  process.exit();
}

function handleRequest(request: SqliteRequest | null): void {
  if (request === null) closeAndExit();
  clearTimeout(idleTimer);
  let reply: Reply;
  try {
    reply = executeRequest(request);
  } catch (error) {
    reply = { message: getErrorMessage(error), code: getErrorCode(error) };
  }
  if (parentPort) parentPort.postMessage(reply);
  else process.send!(reply, undefined, undefined, (error) => error && closeAndExit());
  if (database?.inTransaction) idleTimer = setTimeout(closeAndExit, idleTimeoutMs);
  else idleTimeoutMs = TRANSACTION_IDLE_TIMEOUT_MS;
}

if (parentPort) {
  parentPort.on('message', handleRequest);
} else {
  process.on('message', handleRequest).on('disconnect', closeAndExit);
  // A service manager signals every process of a node, which still needs this one while it drains.
  process.on('SIGTERM', () => {});
}
