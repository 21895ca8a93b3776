// One SQLite connection on a dedicated thread, so that an fsync or a busy wait never blocks the event loop.
import { parentPort, workerData } from 'node:worker_threads';
import { getErrorCode, getErrorMessage, packForThread, encodeFields, unpack, type Field } from '@yardmaster/protocol';
import Sqlite from 'better-sqlite3';
import type { SessionResult } from './query-builder.ts';
import { createRowWriter } from './sqlite-batch.ts';
import type { StatementName } from './statements.ts';

export type SqliteRequest = { text: string; parameters: readonly unknown[] } | ArrayBuffer | 'close';
export type SqliteCommit = [writer: string, serial: number, batch: Partial<Record<StatementName, Field[]>>];
/** Query results are transferred as columns, which is much cheaper than cloning rows. */
export type SqliteResult = [names: string[], fields: Field[]];
export type SqliteResponse = SessionResult | ArrayBuffer | { error: string; code: string | undefined };

const BUSY_TIMEOUT_MS = 5000;
const MAX_CACHED_STATEMENTS = 300;

const connection = new Sqlite((workerData as { file: string }).file, { timeout: 0 });
const sleepCell = new Int32Array(new SharedArrayBuffer(4));
const prepared = new Map<string, Sqlite.Statement>();
const writeRows = createRowWriter(connection);

/** SQLite's own busy handler sleeps up to 100 ms at a time, and so misses the short gaps between a leader's commits. */
function retryWhileBusy<T>(work: () => T): T {
  const start = performance.now();
  for (;;) {
    try {
      return work();
    } catch (error) {
      const waitedMs = performance.now() - start;
      if (!getErrorCode(error)?.startsWith('SQLITE_BUSY') || waitedMs > BUSY_TIMEOUT_MS) throw error;
      Atomics.wait(sleepCell, 0, 0, waitedMs < 200 ? 0.3 : 5);
    }
  }
}

function prepare(text: string): Sqlite.Statement {
  let statement = prepared.get(text);
  if (!statement) {
    if (prepared.size >= MAX_CACHED_STATEMENTS) prepared.clear();
    prepared.set(text, (statement = connection.prepare(text)));
  }
  return statement;
}

function runQuery(text: string, parameters: readonly unknown[]): SessionResult | ArrayBuffer {
  // As a statement, `incremental_vacuum` would stop after its first page.
  if (text.startsWith('pragma ')) return { rows: connection.pragma(text.slice(7)) as unknown[], changes: 0 };
  const statement = prepare(text);
  if (!statement.reader) return { rows: [], changes: statement.run(parameters).changes };
  const rows = statement.raw().all(parameters) as unknown[][];
  const names = statement.columns().map(({ name }) => name);
  return packForThread([
    names,
    encodeFields(names.map((_, index) => rows.map((row) => row[index]))),
  ] satisfies SqliteResult);
}

function writeCommit([writer, serial, batch]: SqliteCommit): SessionResult {
  retryWhileBusy(() => prepare('begin immediate').run());
  try {
    const { changes } = prepare('update writer set serial = ? where id = ? and serial < ?').run(serial, writer, serial);
    if (changes === 0 && !prepare('select 1 from writer where id = ?').get(writer)) {
      throw Object.assign(new Error('fenced'), { code: 'FENCED' });
    }
    for (const [name, fields] of changes === 0 ? [] : Object.entries(batch)) writeRows(name as StatementName, fields);
    prepare('commit').run();
    return { rows: [], changes };
  } finally {
    if (connection.inTransaction) prepare('rollback').run();
  }
}

retryWhileBusy(() => {
  // These apply only to a new file, and must be set first.
  if (connection.pragma('page_count', { simple: true }) === 0) {
    // Each page costs system calls, but larger pages slow down a commit that touches many.
    connection.pragma('page_size = 8192');
    // Lets retention return free pages to the file system.
    connection.pragma('auto_vacuum = incremental');
  }
  connection.pragma('journal_mode = wal');
  connection.pragma('synchronous = full');
  connection.pragma('fullfsync = on');
  connection.pragma('wal_autocheckpoint = 2000');
  connection.pragma(`journal_size_limit = ${64 * 1024 * 1024}`);
});

const port = parentPort!;
port.on('message', (request: SqliteRequest) => {
  if (request === 'close') {
    connection.close();
    return port.close();
  }
  let response: SqliteResponse;
  try {
    response =
      request instanceof ArrayBuffer
        ? writeCommit(unpack(Buffer.from(request)))
        : retryWhileBusy(() => runQuery(request.text, request.parameters));
  } catch (error) {
    response = { error: getErrorMessage(error), code: getErrorCode(error) };
  }
  port.postMessage(response, response instanceof ArrayBuffer ? [response] : []);
});
