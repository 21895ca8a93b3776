import type { Kysely, RawBuilder, Transaction } from 'kysely';
import type { Batch } from './batch.ts';
import type { Tables } from './tables.ts';

export type Sql = Kysely<Tables>;
export type Trx = Transaction<Tables>;

export interface Database {
  dialect: 'sqlite' | 'postgres';
  /** For writes, and for the short reads that dispatch depends on. */
  sql: Sql;
  /** For slow reads. They do not block `sql`. */
  reader: Sql;
  /** Runs reads that must scan an index in order and stop at their limit, regardless of planner statistics. */
  withIndexScans<T>(on: 'sql' | 'reader', work: (sql: Sql) => Promise<T>): Promise<T>;
  /** The database's clock, as an expression. */
  now: RawBuilder<number>;
  /**
   * Writes `batch` in one transaction, as commit number `serial` of `writer`. It is idempotent.
   * Rejects with `FencedError` if the writer was removed, and with `RowRejectedError` if a retry cannot succeed.
   */
  write(writer: string, serial: number, batch: Batch): Promise<void>;
  /** PostgreSQL only: a row of `payload_chunk`, if it exists. */
  readChunk?(id: string, chunkIndex: number): Promise<Uint8Array | undefined>;
  /** Runs `work` in a transaction that holds a cluster-wide lock and has no query timeout. */
  withMigrationLock(work: (trx: Trx) => Promise<void>): Promise<void>;
  close(): Promise<void>;
}

export class FencedError extends Error {
  override name = 'FencedError';

  constructor() {
    super('this node has been replaced and can no longer write');
  }
}

export class RowRejectedError extends Error {
  override name = 'RowRejectedError';
}
