import { Worker } from 'node:worker_threads';
import {
  getErrorCode,
  getErrorMessage,
  decodeObjects,
  packForThread,
  encodeFields,
  unpack,
} from '@yardmaster/protocol';
import { sql, SqliteAdapter, SqliteIntrospector, SqliteQueryCompiler } from 'kysely';
import type { Batch } from './batch.ts';
import { RowRejectedError, FencedError, type Database, type Sql } from './database.ts';
import { createQueryBuilder, type SessionResult, type Session } from './query-builder.ts';
import type { SqliteResponse, SqliteCommit, SqliteRequest, SqliteResult } from './sqlite-thread.ts';
import { statements, type StatementName } from './statements.ts';

export const CORRUPTION_CODE_PATTERN = /^SQLITE_(CORRUPT|NOTADB)/;

function decodeResult(result: SqliteResult): SessionResult {
  const rows = decodeObjects(...result);
  return { rows, changes: rows.length };
}

/** Gives one caller at a time access to a connection's thread, which starts on first use and after a crash. */
class SqliteThread {
  #file: string;
  #worker: Worker | undefined;
  #pendingRequest: PromiseWithResolvers<SessionResult> | undefined;
  #lastRelease: Promise<void> = Promise.resolve();
  #closed = false;

  constructor(file: string) {
    this.#file = file;
  }

  async acquire(): Promise<Session> {
    const previousRelease = this.#lastRelease;
    const released = Promise.withResolvers<void>();
    this.#lastRelease = released.promise;
    await previousRelease;
    return { run: (text, parameters = []) => this.sendRequest({ text, parameters }), release: released.resolve };
  }

  sendRequest(request: SqliteRequest): Promise<SessionResult> {
    if (this.#closed) return Promise.reject(new Error('the database is closed'));
    this.#pendingRequest = Promise.withResolvers();
    (this.#worker ??= this.#start()).postMessage(request, request instanceof ArrayBuffer ? [request] : []);
    return this.#pendingRequest.promise;
  }

  async close(): Promise<void> {
    const session = await this.acquire();
    this.#closed = true;
    session.release();
    const worker = this.#worker;
    worker?.postMessage('close');
    if (worker) await new Promise((resolve) => worker.once('exit', resolve));
  }

  #start(): Worker {
    const worker = new Worker(new URL('./sqlite-thread.ts', import.meta.url), {
      workerData: { file: this.#file },
      resourceLimits: { maxYoungGenerationSizeMb: 8 },
    });
    worker.on('message', (response: SqliteResponse) => {
      if (response instanceof ArrayBuffer) this.#pendingRequest?.resolve(decodeResult(unpack(Buffer.from(response))));
      else if ('rows' in response) this.#pendingRequest?.resolve(response);
      else this.#pendingRequest?.reject(Object.assign(new Error(response.error), { code: response.code }));
    });
    worker.on('error', (error) => {
      this.#worker = undefined;
      // Only the code of a SQLite error is preserved across the thread boundary.
      const code = getErrorCode(error);
      const cause =
        error instanceof Error
          ? error.message
          : CORRUPTION_CODE_PATTERN.test(code ?? '')
            ? 'it is damaged, or no SQLite database'
            : code;
      this.#pendingRequest?.reject(Object.assign(new Error(`cannot use ${this.#file}: ${cause}`), { code }));
    });
    return worker;
  }
}

function createSqliteBuilder(thread: SqliteThread): Sql {
  return createQueryBuilder(
    {
      createAdapter: () => new SqliteAdapter(),
      createQueryCompiler: () => new SqliteQueryCompiler(),
      createIntrospector: (database) => new SqliteIntrospector(database),
    },
    'begin immediate',
    () => thread.acquire(),
  );
}

function encodeBatch(batch: Batch): SqliteCommit[2] {
  const byStatement: SqliteCommit[2] = {};
  for (const [name, values] of batch) {
    const fields = Object.keys(statements[name as StatementName].columns).map((): unknown[] => []);
    for (let index = 0; index < values.length;) for (const field of fields) field.push(values[index++]);
    byStatement[name as StatementName] = encodeFields(fields);
  }
  return byStatement;
}

export function openSqlite(file: string): Database {
  const writerThread = new SqliteThread(file);
  const readerThread = new SqliteThread(file);
  const builder = createSqliteBuilder(writerThread);
  const reader = createSqliteBuilder(readerThread);
  return {
    dialect: 'sqlite',
    sql: builder,
    reader,
    withIndexScans: (on, work) => work(on === 'sql' ? builder : reader),
    now: sql<number>`cast(unixepoch('subsec') * 1000 as integer)`,
    async write(writer, serial, batch) {
      const packed = packForThread([writer, serial, encodeBatch(batch)] satisfies SqliteCommit);
      const session = await writerThread.acquire();
      try {
        await writerThread.sendRequest(packed);
      } catch (error) {
        const code = getErrorCode(error) ?? '';
        if (code === 'FENCED') throw new FencedError();
        throw /^SQLITE_(CONSTRAINT|TOOBIG|MISMATCH)/.test(code) ? new RowRejectedError(getErrorMessage(error)) : error;
      } finally {
        session.release();
      }
    },
    withMigrationLock: (work) => builder.transaction().execute(work),
    async close() {
      await readerThread.close();
      await writerThread.close();
    },
  };
}
