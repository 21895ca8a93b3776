import { readFileSync } from 'node:fs';
import { getErrorCode, getErrorMessage, parseDatabaseTls } from '@yardmaster/protocol';
import { PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler, sql } from 'kysely';
import pg from 'pg';
import { RowRejectedError, FencedError, type Database, type Sql, type Trx } from './database.ts';
import { batchFunctions, buildBatchQuery, FENCED_STATE, REPEATED_STATE } from './postgres-batch.ts';
import { copyChunk } from './postgres-chunks.ts';
import { createQueryBuilder, type Session } from './query-builder.ts';

const MIGRATION_LOCK = 0x79617264;
const SHORT_QUERY_TIMEOUT_MS = 5000;
const LONG_QUERY_TIMEOUT_MS = 60_000;
const SERIALIZATION_FAILURE_STATE = '40001';
const MAX_SERIALIZATION_RETRIES = 20;

// The server aborts the transaction of a frozen node, so that its locks do not outlive its lease.
// The isolation level is explicit, since a check that waited for a lock must see what the holder committed.
const BEGIN = `begin isolation level read committed; set local idle_in_transaction_session_timeout = '3s'; set local lock_timeout = '4s';
  select set_config('synchronous_commit', 'on', true) where current_setting('synchronous_commit') = 'off'`;

// A queue's statistics are always out of date. Expecting few rows, the planner would read and sort a whole backlog.
const BEGIN_WITH_INDEX_SCANS = `begin read only; set local idle_in_transaction_session_timeout = '3s'; set local jit = off;
  set local enable_sort = off; set local enable_bitmapscan = off; set local enable_seqscan = off`;

// If a node is partitioned before the last bytes of a statement, the server executes it and then waits for the rest
// with its locks held. No timeout covers that, so a node that gets a lock timeout terminates such sessions.
const LOCK_TIMEOUT_STATE = '55P03';
const TERMINATE_STUCK_SESSIONS = `select pg_terminate_backend(pid) from pg_stat_activity
  where datname = current_database() and usename = current_user and application_name = 'yardmaster'
    and state = 'active' and wait_event = 'ClientRead' and backend_xid is not null
    and query_start < now() - interval '3s'`;

export const types = new pg.TypeOverrides();
for (const type of [pg.types.builtins.INT8, pg.types.builtins.NUMERIC]) types.setTypeParser(type, Number);

/** Applies the URL's TLS parameters. Each connection rereads the certificate files, so they can be renewed. */
export class PostgresClient extends pg.Client {
  constructor(config?: string | pg.ClientConfig) {
    const { connectionString = '', ...options } = config as pg.ClientConfig;
    const { url, ...tls } = parseDatabaseTls(connectionString, (path) => readFileSync(path, 'utf8'));
    super({ ...options, ...tls, connectionString: url });
  }
}

function openPool(connectionString: string, max: number): pg.Pool {
  const pool = new pg.Pool({
    Client: PostgresClient,
    connectionString,
    max,
    types,
    application_name: 'yardmaster',
    connectionTimeoutMillis: 2000,
    keepAlive: true,
  });
  // A broken connection fails its next query. Without listeners, its error event would crash the process.
  pool.on('error', () => {});
  pool.on('connect', (client) => client.on('error', () => {}));
  return pool;
}

/**
 * A statement outside a transaction has the server's default isolation level, which cannot be overridden behind PgBouncer.
 * Above READ COMMITTED it fails on a concurrent update and has then changed nothing, so it runs again.
 */
function queryWithRetry(client: pg.PoolClient, query: pg.QueryConfig, retryCount = 0): Promise<pg.QueryResult> {
  return client.query(query).catch((error: unknown) => {
    if (getErrorCode(error) !== SERIALIZATION_FAILURE_STATE || retryCount >= MAX_SERIALIZATION_RETRIES) throw error;
    return queryWithRetry(client, query, retryCount + 1);
  });
}

type PostgresSession = Session & Required<Pick<Database, 'readChunk'>>;

/** Queues callers with a semaphore, since the pool's own queue rejects after `connectionTimeoutMillis`. */
function createSessionAcquirer(pool: pg.Pool): (timeoutMs: number | undefined) => Promise<PostgresSession> {
  let freeCount = pool.options.max;
  const waiting: (() => void)[] = [];
  const releaseSlot = (): void => (waiting.length > 0 ? waiting.shift()!() : void freeCount++);

  return async function acquire(timeoutMs): Promise<PostgresSession> {
    if (freeCount > 0) freeCount--;
    else await new Promise<void>((resolve) => waiting.push(resolve));
    const client = await pool.connect().catch((error: unknown) => {
      releaseSlot();
      throw error;
    });
    let connectionError: Error | undefined;
    async function runQuery<T>(query: () => Promise<T>): Promise<T> {
      if (connectionError) throw connectionError;
      try {
        return await query();
      } catch (error) {
        // After a failover, a connection to the old primary still works but can only read.
        const usable = error instanceof pg.DatabaseError && error.severity !== 'FATAL' && error.code !== '25006';
        if (!usable) connectionError = error as Error;
        if (getErrorCode(error) === LOCK_TIMEOUT_STATE)
          acquire(SHORT_QUERY_TIMEOUT_MS)
            .then((other) => other.run(TERMINATE_STUCK_SESSIONS).finally(() => other.release()))
            .catch(() => {});
        throw error;
      }
    }
    return {
      async run(text, parameters = []) {
        const query = { text, values: parameters as unknown[], query_timeout: timeoutMs };
        const { rows, rowCount } = await runQuery(() => queryWithRetry(client, query));
        return { rows, changes: rowCount ?? 0 };
      },
      readChunk: (id, chunkIndex) => runQuery(() => copyChunk(client, id, chunkIndex, timeoutMs)),
      release() {
        client.release(connectionError);
        releaseSlot();
      },
    };
  };
}

function createPostgresBuilder(acquire: () => Promise<Session>, begin = BEGIN): Sql {
  return createQueryBuilder(
    {
      createAdapter: () => new PostgresAdapter(),
      createQueryCompiler: () => new PostgresQueryCompiler(),
      createIntrospector: (database) => new PostgresIntrospector(database),
    },
    begin,
    acquire,
  );
}

async function installBatchFunctions(trx: Trx): Promise<void> {
  const { rows } = await sql<{ proname: string }>`
    select proname from pg_proc where proname ~ '^ym_' and pg_function_is_visible(oid)`.execute(trx);
  for (const { name, definition } of batchFunctions) {
    if (!rows.some(({ proname }) => proname === name)) await sql.raw(definition).execute(trx);
  }
}

/** With `readers: 0`, long reads share the other connections. */
export function openPostgres(url: string, { writers, readers }: { writers: number; readers: number }): Database {
  const pools = [writers, readers].filter(Boolean).map((size) => openPool(url, size));
  const [acquireWriter, acquireReader = acquireWriter] = pools.map(createSessionAcquirer) as [
    ReturnType<typeof createSessionAcquirer>,
    ReturnType<typeof createSessionAcquirer>?,
  ];
  const indexScanBuilders = {
    sql: createPostgresBuilder(() => acquireWriter(SHORT_QUERY_TIMEOUT_MS), BEGIN_WITH_INDEX_SCANS),
    reader: createPostgresBuilder(() => acquireReader(LONG_QUERY_TIMEOUT_MS), BEGIN_WITH_INDEX_SCANS),
  };
  return {
    dialect: 'postgres',
    withIndexScans: (on, work) => indexScanBuilders[on].transaction().execute(work),
    sql: createPostgresBuilder(() => acquireWriter(SHORT_QUERY_TIMEOUT_MS)),
    reader: createPostgresBuilder(() => acquireReader(LONG_QUERY_TIMEOUT_MS)),
    now: sql<number>`(extract(epoch from clock_timestamp()) * 1000)::int8`,
    async write(writer, serial, batch) {
      const { text, parameters } = buildBatchQuery(writer, serial, batch);
      const session = await acquireWriter(SHORT_QUERY_TIMEOUT_MS);
      try {
        await session.run(text, parameters);
      } catch (error) {
        const code = getErrorCode(error) ?? '';
        if (code === FENCED_STATE) throw new FencedError();
        if (code !== REPEATED_STATE)
          throw /^(21|22|23|54)\w{3}$/.test(code) ? new RowRejectedError(getErrorMessage(error)) : error;
      } finally {
        session.release();
      }
    },
    async readChunk(id, chunkIndex) {
      const session = await acquireWriter(SHORT_QUERY_TIMEOUT_MS);
      return session.readChunk(id, chunkIndex).finally(() => session.release());
    },
    withMigrationLock: (work) =>
      createPostgresBuilder(
        () => acquireWriter(undefined),
        "begin isolation level read committed; set local idle_in_transaction_session_timeout = '10s'",
      )
        .transaction()
        .execute(async (trx) => {
          await sql`select pg_advisory_xact_lock(${MIGRATION_LOCK})`.execute(trx);
          await work(trx);
          await installBatchFunctions(trx);
        }),
    close: async () => void (await Promise.all(pools.map((pool) => pool.end()))),
  };
}
