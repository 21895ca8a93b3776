import type { SqlConnection } from './connection-options.ts';

/** The category of a column's type, which decides how its values are decoded and bound. */
export type ColumnKind =
  | 'text'
  | 'integer'
  | 'decimal'
  | 'float'
  | 'boolean'
  | 'date'
  | 'datetime'
  | 'instant'
  | 'json'
  | 'binary'
  | 'bits'
  | 'list'
  | 'other';

export interface Column {
  name: string;
  kind: ColumnKind;
  /** The kind of a `list`'s items. */
  itemKind?: ColumnKind;
}

export interface QueryResult {
  columns: Column[];
  /** Values as records hold them: exact numbers, ISO text for times, base64 for bytes. */
  rows: unknown[][];
  /** How many rows a write matched. */
  changed: number;
  /** MySQL's substitute for `returning`. */
  insertId?: unknown;
}

/**
 * One connection. It does not keep its process alive; the timeout of a running query does.
 * Parameters are `null`, text, booleans, numbers, decimals, buffers, lists for a `list` column, or bigints for `bits`.
 */
export interface DriverConnection {
  readonly closed: boolean;
  query(sql: string, params: unknown[]): Promise<QueryResult>;
  /** Yields a result in batches of rows. The connection is reusable only if the generator is exhausted. */
  stream(sql: string): AsyncGenerator<QueryResult, void>;
  /** Closes the connection. The server rolls back an open transaction. */
  destroy(): void;
}

/** The cause of an error. An unclassified error is transient, and is retried. */
type ErrorClass = 'data' | 'statement' | 'down' | 'full';

/** `write` is for a connection that runs transactions, and so holds locks between statements. */
export type AccessMode = 'read' | 'write';

/** The dialect and connection logic of one database. */
export interface Driver {
  name: 'postgres' | 'mysql' | 'sqlite';
  maxConnections: number;
  connect(options: SqlConnection, filesRoot: string | undefined, accessMode: AccessMode): Promise<DriverConnection>;
  classifyError(error: unknown): ErrorClass | undefined;
  quote(identifier: string): string;
  placeholder(position: number): string;
  /** Matches the strings, quoted names and comments of a statement. */
  opaqueTokenPattern: RegExp;
  /** Starts a transaction whose idle timeout is `TRANSACTION_IDLE_TIMEOUT_MS`. */
  begin(timeoutMs: number): string[];
  /** Makes the database roll the open transaction back if the client is idle for `idleTimeoutMs`. */
  setIdleTimeout(idleTimeoutMs: number): string;
  /** Runs after a transaction, where the idle timeout would outlast it. */
  resetIdleTimeout?(timeoutMs: number): string;
  /** Terminates our sessions that have stalled inside a statement for `timeoutMs`, where no server timeout does. */
  terminateStalledSessions?(timeoutMs: number): string;
  /** Ends a `select` whose rows must not change before the commit. */
  forUpdate: string;
  /** Ends an `insert` so that it overwrites `columns` of the row with the same `key`. Names are quoted. */
  buildUpsertClause(key: string[], columns: string[]): string;
  /** Builds a query for the index name, column name and primary-key flag of each unique index column, in order. */
  buildUniqueKeysQuery(table: string[]): [sql: string, params: unknown[]];
  versionQuery: string;
}

export const doubleQuote = (identifier: string): string => `"${identifier.replaceAll('"', '""')}"`;

export function buildOnConflictClause(key: string[], columns: string[]): string {
  const changes = columns.map((column) => `${column} = excluded.${column}`);
  return `on conflict (${key.join(', ')}) do ${changes.length > 0 ? `update set ${changes.join(', ')}` : 'nothing'}`;
}

export const STREAM_BATCH_ROWS = 1000;

/** How long the transaction of a frozen node holds its locks. */
export const TRANSACTION_IDLE_TIMEOUT_MS = 5000;

/** A pooled connection. Every call has the connection's timeout, and throws a `DataError` or a `TargetError`. */
export interface Session {
  driver: Driver;
  query(sql: string, params?: unknown[]): Promise<QueryResult>;
  stream(sql: string): AsyncGenerator<QueryResult, void>;
}
