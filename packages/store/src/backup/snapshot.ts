import type { Value } from '../database/batch.ts';
import { isPostgresUrl } from '../store.ts';

const PAGE_BYTES = 1024 * 1024;
const PAGE_ROWS = 2000;
const FETCH_BYTES = 16 * 1024 * 1024;

export interface Page {
  columns: string[];
  rows: Value[][];
}

/** A consistent view of the database on a dedicated connection. It blocks no writer. */
export interface Snapshot {
  queryAll<Row>(query: string): Promise<Row[]>;
  /** Each page is a few megabytes at most, or a single row. */
  readPages(query: string): AsyncIterable<Page>;
  close(): Promise<void>;
}

export async function openSnapshot(database: string): Promise<Snapshot> {
  return isPostgresUrl(database) ? openPostgresSnapshot(database) : openSqliteSnapshot(database);
}

function* paginateRows(columns: string[], all: Iterable<Value[]>): Generator<Page> {
  let rows: Value[][] = [];
  let bytes = 0;
  for (const row of all) {
    for (const value of row) bytes += value === null || typeof value === 'number' ? 8 : value.length;
    if (rows.push(row) < PAGE_ROWS && bytes < PAGE_BYTES) continue;
    yield { columns, rows };
    [rows, bytes] = [[], 0];
  }
  if (rows.length > 0) yield { columns, rows };
}

async function openSqliteSnapshot(file: string): Promise<Snapshot> {
  const { default: Sqlite } = await import('better-sqlite3');
  const connection = new Sqlite(file, { fileMustExist: true }).exec('begin');
  return {
    queryAll: async <Row>(query: string) => connection.prepare<[], Row>(query).all(),
    async *readPages(query) {
      const statement = connection.prepare<[], Value[]>(query).raw();
      const columns = statement.columns().map(({ name }) => name);
      yield* paginateRows(columns, statement.iterate());
    },
    close: async () => void connection.close(),
  };
}

async function openPostgresSnapshot(connectionString: string): Promise<Snapshot> {
  const [{ default: pg }, { PostgresClient, types }] = await Promise.all([
    import('pg'),
    import('../database/postgres.ts'),
  ]);
  const client = new PostgresClient({
    connectionString,
    types,
    application_name: 'yardmaster backup',
    keepAlive: true,
  });
  await client.on('error', () => {}).connect();
  await client.query(`begin isolation level repeatable read read only;
    set local bytea_output = hex; set local statement_timeout = 0; set local idle_in_transaction_session_timeout = 0`);
  const all = async <Row>(query: string): Promise<Row[]> => (await client.query(query)).rows as Row[];

  /** `fetch` takes a row count, so the widest row determines how many fit `FETCH_BYTES`. */
  async function getRowsPerFetch(query: string): Promise<number> {
    const { fields } = await client.query(`${query} limit 0`);
    const { TEXT, BYTEA } = pg.types.builtins;
    const lengths = fields
      .filter(({ dataTypeID }) => [TEXT, BYTEA].includes(dataTypeID))
      .map(({ name }) => `coalesce(octet_length(${pg.escapeIdentifier(name)}), 0)`);
    const [widest] = await all<{ bytes: number | null }>(
      `select max(${[1, ...lengths].join(' + ')}) as bytes from (${query}) as rows`,
    );
    return Math.min(PAGE_ROWS, Math.ceil(FETCH_BYTES / (widest!.bytes ?? 1)));
  }

  return {
    queryAll: all,
    async *readPages(query) {
      const count = await getRowsPerFetch(query);
      await client.query(`declare pages no scroll cursor for ${query}`);
      for (let isFull = true; isFull;) {
        const { fields, rows } = await client.query<Value[]>({ text: `fetch ${count} from pages`, rowMode: 'array' });
        const columns = fields.map(({ name }) => name);
        yield* paginateRows(columns, rows);
        isFull = rows.length === count;
      }
      await client.query('close pages');
    },
    close: () => client.end(),
  };
}
