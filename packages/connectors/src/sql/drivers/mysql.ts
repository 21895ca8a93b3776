import type { Socket } from 'node:net';
import { promisify } from 'node:util';
import { parseExactNumber, parseJson } from '@yardmaster/formats';
import { getErrorMessage } from '@yardmaster/protocol';
import type { FieldPacket, ResultSetHeader } from 'mysql2';
import type { Connection } from 'mysql2/promise';
import { parseAddress } from '../../address.ts';
import { SERVER_SCHEMES } from '../connection-options.ts';
import {
  type Driver,
  type ColumnKind,
  type QueryResult,
  STREAM_BATCH_ROWS,
  TRANSACTION_IDLE_TIMEOUT_MS,
} from '../driver.ts';
import { resolveServerTls } from '../server-tls.ts';
import { toText } from '../values.ts';

const FLOAT = 4;
const BIT = 16;
const BINARY_CHARSET = 63;
/** The protocol's column types. */
const TYPES: [ColumnKind, number[]][] = [
  ['integer', [1, 2, 3, 8, 9, 13]],
  ['decimal', [0, 246]],
  ['float', [FLOAT, 5]],
  ['date', [10, 14]],
  ['datetime', [12]],
  ['instant', [7]],
  ['json', [245]],
  ['bits', [BIT]],
  ['other', [6, 11, 242, 255]],
];
const KINDS = new Map(TYPES.flatMap(([kind, types]) => types.map((type): [number, ColumnKind] => [type, kind])));

function getColumnKind(field: FieldPacket & { extendedFormat?: string }): ColumnKind {
  if (field.extendedFormat === 'json') return 'json';
  return KINDS.get(field.columnType ?? -1) ?? (field.characterSet === BINARY_CHARSET ? 'binary' : 'text');
}

/** The shortest number that is this `FLOAT`: 1.1, not 1.100000023841858. */
function roundToFloat32(value: number): number {
  for (let digits = 1; digits < 10; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === Math.fround(value)) return short;
  }
  return value;
}

function decodeValue(value: unknown, kind: ColumnKind, type: number | undefined): unknown {
  if (Buffer.isBuffer(value)) {
    return type === BIT ? parseExactNumber(String(BigInt(`0x0${value.toString('hex')}`))) : value.toString('base64');
  }
  if (typeof value === 'number' && type === FLOAT) return roundToFloat32(value);
  if (typeof value !== 'string') return value;
  if (kind === 'integer' || kind === 'decimal') return parseExactNumber(value);
  if (kind === 'json') return parseJson(value);
  if (kind !== 'datetime' && kind !== 'instant') return value;
  return value.replace(' ', 'T').replace(/\.0*$|(\.\d*[1-9])0+$/, '$1') + (kind === 'instant' ? 'Z' : '');
}

function toQueryResult(rows: unknown, fields: FieldPacket[] | undefined): QueryResult {
  if (!fields || !Array.isArray(rows)) {
    const { affectedRows, insertId } = rows as ResultSetHeader;
    return { columns: [], rows: [], changed: affectedRows, insertId };
  }
  // A procedure returns several results.
  if (Array.isArray(fields[0])) return toQueryResult(rows[0], fields[0]);
  const columns = fields.map((field) => ({ name: field.name, kind: getColumnKind(field) }));
  for (const row of rows as unknown[][]) {
    columns.forEach(({ kind }, index) => (row[index] = decodeValue(row[index], kind, fields[index]!.columnType)));
  }
  return { columns, rows, changed: 0 };
}

/** Numbers go as text. The library would send doubles, and beside a double the server compares even text as numbers. */
function encodeParameter(value: unknown): string | Buffer | boolean | null {
  return value === null || typeof value === 'boolean' || Buffer.isBuffer(value) ? value : toText(value);
}

const STORAGE_FULL_ERRORS = new Set([1021, 1114]);
/** A storage engine or file that cannot be written, and a server that has turned read-only. */
const OUTAGE_ERRORS = new Set([3, 1004, 1026, 1030, 1290, 1836]);
/** These modes change values. The others stay, since a profile's own SQL is written for them. */
const LOSSY_SQL_MODES = new Set(['', 'EMPTY_STRING_IS_NULL', 'PAD_CHAR_TO_FULL_LENGTH', 'ALLOW_INVALID_DATES']);

/** Overrides the server defaults that change values, or hide rows. UTC has no repeated hour; strict mode never truncates. */
async function configureSession(connection: Connection, timeoutMs: number, url: URL): Promise<void> {
  const [rows] = await connection.query('select @@sql_mode limit 1');
  const modes = String((rows as unknown[][])[0]![0])
    .split(',')
    .filter((mode) => !LOSSY_SQL_MODES.has(mode));
  // A server can ignore the character set of the handshake, or replace it in `init_connect`.
  const names = url.searchParams.has('charset') ? '' : ', names utf8mb4 collate utf8mb4_unicode_ci';
  await connection.query(
    `${resetIdleTimeout(timeoutMs)}, time_zone = '+00:00', sql_mode = '${[...modes, 'STRICT_ALL_TABLES'].join()}',
     autocommit = 1, completion_type = 0, sql_auto_is_null = 0, sql_select_limit = 18446744073709551615${names}`,
  );
}

const setIdleTimeout = (idleTimeoutMs: number): string => `set wait_timeout = ${Math.ceil(idleTimeoutMs / 1000)}`;
/** Outside a transaction, the idle timeout must exceed the pool's 60 s. */
const resetIdleTimeout = (timeoutMs: number): string => setIdleTimeout(timeoutMs + 60_000);

export const mysql: Driver = {
  name: 'mysql',
  maxConnections: 8,
  async connect(options) {
    const { createConnection, TypedParameter } = await import('mysql2');
    const { url, host, user, password } = parseAddress(options, SERVER_SCHEMES);
    const { url: uri, ssl } = resolveServerTls(url, options.tls);
    const connection = createConnection({
      uri,
      user,
      password,
      ssl: ssl ? { ...ssl, verifyIdentity: !ssl.checkServerIdentity } : undefined,
      connectTimeout: options.timeout,
      rowsAsArray: true,
      dateStrings: true,
      jsonStrings: true,
      supportBigNumbers: true,
      bigNumberStrings: true,
      // The server has one limit for all its clients.
      maxPreparedStatements: 32,
    });
    const socket = (connection as typeof connection & { stream: Socket }).stream;
    // For an IP address the library gives TLS no host, and Node would check the certificate against "localhost".
    Object.assign(socket, { _host: host });
    const bind = (value: unknown) =>
      typeof value === 'bigint' ? TypedParameter.BIGINT.unsigned(value) : encodeParameter(value);
    let closed = false;
    connection.on('error', () => (closed = true)).on('end', () => (closed = true));
    const destroy = (): void => {
      closed = true;
      connection.destroy();
    };
    const promised = connection.promise();
    try {
      await promisify(connection.connect.bind(connection))();
      (connection as typeof connection & { stream: Socket }).stream.unref();
      await configureSession(promised, options.timeout, url);
    } catch (error) {
      destroy();
      throw error;
    }
    return {
      get closed() {
        return closed;
      },
      async query(sql, params) {
        return toQueryResult(
          ...(await (params.length > 0 ? promised.execute(sql, params.map(bind)) : promised.query(sql))),
        );
      },
      async *stream(sql) {
        let fields: FieldPacket[] = [];
        let rows: unknown[] = [];
        const query = connection
          .query(sql)
          .on('fields', (given: FieldPacket[] | undefined) => (fields = given ?? fields));
        const source = query.stream({ highWaterMark: STREAM_BATCH_ROWS });
        // A lost connection is reported to the connection alone.
        const fail = (error: Error): unknown => source.destroy(error);
        connection.once('error', fail);
        for await (const row of source) {
          if (!Array.isArray(row) || rows.push(row) < STREAM_BATCH_ROWS) continue;
          yield toQueryResult(rows, fields);
          rows = [];
        }
        connection.off('error', fail);
        if (rows.length > 0) yield toQueryResult(rows, fields);
      },
      destroy,
    };
  },
  classifyError(error) {
    const { sqlState = '', errno = 0, fatal } = error as { sqlState?: string; errno?: number; fatal?: boolean };
    // Truncation, a missing default, an invalid value and a failed check have only a generic SQLSTATE.
    if (/^2[1-3]/.test(sqlState) || [1265, 1364, 1366, 3819].includes(errno)) return 'data';
    if (sqlState.startsWith('42')) return 'statement';
    const isOutOfSpace = OUTAGE_ERRORS.has(errno) && /(error|errno:|errcode:) (28|122)\b/i.test(getErrorMessage(error));
    if (STORAGE_FULL_ERRORS.has(errno) || isOutOfSpace) return 'full';
    return fatal || OUTAGE_ERRORS.has(errno) ? 'down' : undefined;
  },
  quote: (identifier) => `\`${identifier.replaceAll('`', '``')}\``,
  placeholder: () => '?',
  opaqueTokenPattern: /'(?:[^'\\]|\\[^])*'|"(?:[^"\\]|\\[^])*"|`[^`]*`|(?:--\s|#).*|\/\*[^]*?\*\//,
  begin: () => [setIdleTimeout(TRANSACTION_IDLE_TIMEOUT_MS), 'start transaction'],
  setIdleTimeout,
  resetIdleTimeout,
  forUpdate: 'for update',
  buildUpsertClause(key, columns) {
    // This clause fires on any unique index. Where it is not the key's, a subquery of two rows makes it fail.
    const same = key.map((column) => `${column} <=> values(${column})`).join(' and ');
    const guard = `${key[0]} = if(${same}, ${key[0]}, (select 1 union all select rand()))`;
    return `on duplicate key update ${[guard, ...columns.map((column) => `${column} = values(${column})`)].join(', ')}`;
  },
  buildUniqueKeysQuery: (table) => [
    `select index_name, column_name, index_name = 'PRIMARY' from information_schema.statistics
     where table_schema = ${table.length > 1 ? '?' : 'database()'} and table_name = ? and non_unique = 0
     order by index_name, seq_in_index`,
    table,
  ],
  versionQuery: `select concat('MySQL ', version())`,
};
