import { parseExactNumber, isDecimal, parseJson } from '@yardmaster/formats';
import { getErrorCode } from '@yardmaster/protocol';
import type { QueryArrayResult } from 'pg';
import { parseAddress } from '../../address.ts';
import { SERVER_SCHEMES } from '../connection-options.ts';
import {
  type Column,
  doubleQuote,
  type Driver,
  type ColumnKind,
  buildOnConflictClause,
  type QueryResult,
  STREAM_BATCH_ROWS,
  TRANSACTION_IDLE_TIMEOUT_MS,
  type DriverConnection,
} from '../driver.ts';
import { resolveServerTls } from '../server-tls.ts';
import { toIsoTime } from '../times.ts';

type ParseValue = (text: string) => unknown;

const asText: ParseValue = (text) => text;
/** `NaN` and `Infinity` stay text. */
const asNumber: ParseValue = (text) => (/\d$/.test(text) ? parseExactNumber(text) : text);
const asTime: ParseValue = (text) => toIsoTime(text) ?? text;
const asBase64: ParseValue = (text) => Buffer.from(text.slice(2), 'hex').toString('base64');

/** A type's OID, that of its array, and how to read it. */
const TYPES: [number, number, ColumnKind, ParseValue][] = [
  [16, 1000, 'boolean', (text) => text === 't'],
  [17, 1001, 'binary', asBase64],
  [20, 1016, 'integer', asNumber],
  [21, 1005, 'integer', Number],
  [23, 1007, 'integer', Number],
  [700, 1021, 'float', asNumber],
  [701, 1022, 'float', asNumber],
  [1700, 1231, 'decimal', asNumber],
  [25, 1009, 'text', asText],
  [1042, 1014, 'text', asText],
  [1043, 1015, 'text', asText],
  [2950, 2951, 'other', asText],
  [114, 199, 'json', (text) => parseJson(text)],
  [3802, 3807, 'json', (text) => parseJson(text)],
  [1082, 1182, 'date', asText],
  [1114, 1115, 'datetime', asTime],
  [1184, 1185, 'instant', asTime],
];
const TEXT_ARRAY: number = 1009;
const KINDS = new Map(
  TYPES.flatMap(([oid, array, kind]): [number, Omit<Column, 'name'>][] => [
    [oid, { kind }],
    [array, { kind: 'list', itemKind: kind }],
  ]),
);

function createParsers(parseArray: ParseValue): Map<number, ParseValue> {
  const parseNested = (item: unknown, read: ParseValue): unknown =>
    Array.isArray(item) ? item.map((inner) => parseNested(inner, read)) : typeof item === 'string' ? read(item) : null;
  return new Map(
    TYPES.flatMap(([oid, array, , read]): [number, ParseValue][] => [
      [oid, read],
      [array, (text) => parseNested(parseArray(text), read)],
    ]),
  );
}

function toQueryResult({ fields = [], rows = [], rowCount }: Partial<QueryArrayResult>): QueryResult {
  const columns = fields.map(({ name, dataTypeID }): Column => ({ name, kind: 'other', ...KINDS.get(dataTypeID) }));
  return { columns, rows, changed: rowCount ?? 0 };
}

/**
 * Pins the text formats that `TYPES` reads, whatever the server, database or role has set. Behind PgBouncer only
 * `set local` is reliable, so every statement runs in a transaction. `datestyle = iso` keeps the order of input dates.
 */
const BEGIN = `begin; set local datestyle = iso; set local intervalstyle = postgres; set local bytea_output = hex;
  set local extra_float_digits = 3; set local array_nulls = on`;

const setIdleTimeout = (idleTimeoutMs: number): string =>
  `set local idle_in_transaction_session_timeout = ${idleTimeoutMs}`;

export const postgres: Driver = {
  name: 'postgres',
  maxConnections: 8,
  async connect(options) {
    const { default: pg } = await import('pg');
    const { url, user, password } = parseAddress(options, SERVER_SCHEMES);
    if (user) url.searchParams.set('user', user);
    if (password) url.searchParams.set('password', password);
    const { url: connectionString, ...tls } = resolveServerTls(url, options.tls);
    const read = createParsers(pg.types.getTypeParser(TEXT_ARRAY));
    const client = new pg.Client({
      connectionString,
      ...tls,
      pipeline: true,
      application_name: 'yardmaster',
      connectionTimeoutMillis: options.timeout,
      keepAlive: true,
      types: { getTypeParser: (oid: number) => read.get(oid) ?? asText },
    });
    let closed = false;
    client.on('error', () => (closed = true)).on('end', () => (closed = true));
    await client.connect();
    (client as typeof client & { unref(): void }).unref();
    let isInTransaction = false;
    let pendingCount = 0;
    const query: DriverConnection['query'] = async (text, params) => {
      const values = params.map((value) => (isDecimal(value) ? value.toFixed() : value));
      const isStandalone = !isInTransaction && !text.startsWith(BEGIN);
      isInTransaction = !isStandalone && text !== 'commit' && text !== 'rollback';
      pendingCount++;
      // The three are pipelined into one round trip.
      const [, result] = await Promise.all([
        isStandalone && client.query(BEGIN),
        client.query({ text, values, rowMode: 'array' }),
        isStandalone && client.query('commit'),
      ]).finally(() => pendingCount--);
      return toQueryResult(result);
    };
    return {
      get closed() {
        return closed;
      },
      query,
      async *stream(sql) {
        await query(BEGIN, []);
        await query(`declare result no scroll cursor for ${sql}`, []);
        for (let batch; (batch = await query(`fetch ${STREAM_BATCH_ROWS} from result`, [])).rows.length > 0;)
          yield batch;
        await query('commit', []);
      },
      destroy() {
        closed = true;
        // `end` would wait for the pipeline.
        if (pendingCount > 0) client.connection.stream.destroy();
        else void client.end().catch(() => {});
      },
    };
  },
  classifyError(error) {
    const state = getErrorCode(error) ?? '';
    if (/^2[1-3]...$/.test(state)) return 'data';
    if (/^(42|0A|3F)...$/.test(state)) return 'statement';
    if (state === '53100') return 'full';
    // A lost connection, a shutdown, the idle timeout, a failing disk, and a server that has turned read-only.
    return /^(08...|57P0.|25P03|58030|25006)$/.test(state) ? 'down' : undefined;
  },
  quote: doubleQuote,
  placeholder: (position) => `$${position}`,
  opaqueTokenPattern:
    /\b[eE]'(?:[^'\\]|\\[^]|'')*'|'[^']*'|"[^"]*"|--.*|\/\*[^]*?\*\/|\$(?<tag>[A-Za-z_]\w*|)\$[^]*?\$\k<tag>\$/,
  begin: (timeout) => [
    `${BEGIN}; set local statement_timeout = ${timeout}; ${setIdleTimeout(TRANSACTION_IDLE_TIMEOUT_MS)}`,
  ],
  setIdleTimeout,
  // A session that has received part of a statement is not idle, and its statement timeout does not interrupt a read.
  terminateStalledSessions: (timeout) => `select pg_terminate_backend(pid) from pg_stat_activity
    where datname = current_database() and usename = current_user and application_name = 'yardmaster'
      and state = 'active' and wait_event in ('ClientRead', 'ClientWrite') and backend_xid is not null
      and query_start < now() - interval '${Math.max(timeout, TRANSACTION_IDLE_TIMEOUT_MS)} milliseconds'`,
  forUpdate: 'for update',
  buildUpsertClause: buildOnConflictClause,
  buildUniqueKeysQuery: (table) => [
    `select i.indexrelid::text, a.attname::text, i.indisprimary
     from pg_index i, unnest(i.indkey) with ordinality k(number, place), pg_attribute a
     where i.indrelid = $1::regclass and i.indisunique and a.attrelid = i.indrelid and a.attnum = k.number
       and k.place <= i.indnkeyatts
     order by 1, k.place`,
    [table.map(doubleQuote).join('.')],
  ],
  versionQuery: `select 'PostgreSQL ' || current_setting('server_version')`,
};
