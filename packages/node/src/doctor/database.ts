import { constants, existsSync } from 'node:fs';
import { access } from 'node:fs/promises';
import { hostname } from 'node:os';
import { getErrorCode, getErrorMessage } from '@yardmaster/protocol';
import { inspectDatabase, isPostgresUrl, type Inspection, type PostgresState } from '@yardmaster/store';
import { describeDatabase, getDatabaseTlsHint } from '../open-database.ts';
import { createOkResult, createProblem, createWarning, type CheckResult } from './finding.ts';

/** The maximum number of connections of one controller and two workers. */
const MIN_FREE_CONNECTIONS = 14;

const HINTS_BY_ERROR_CODE: [code: RegExp, fix: string][] = [
  [
    /^28/,
    "Correct the user and password in YARDMASTER_DATABASE, and let this machine in with the server's pg_hba.conf.",
  ],
  [/^3D000/, 'Make it with "create database NAME owner USER", or correct its name in YARDMASTER_DATABASE.'],
  [/^42501/, 'Connect as the user that owns the database and its tables.'],
  [/^53300/, "Raise the server's max_connections, or put PgBouncer in front of it."],
  [/^SQLITE_(NOTADB|CORRUPT)/, 'Restore a backup, or name the right directory with YARDMASTER_DATA.'],
  [
    /^(SQLITE|EACCES|EROFS)/,
    'Run as the user that owns the data directory, or give this user the directory and its files.',
  ],
];
const UNREACHABLE_HINT =
  'Start the server, open the firewall to it, or correct its host and port in YARDMASTER_DATABASE.';

function* checkPostgres(state: PostgresState, { schema, running }: Inspection): Generator<CheckResult> {
  if (state.readOnly)
    yield createProblem(
      'the server only allows reading',
      'Name the primary, and turn default_transaction_read_only off.',
    );
  if (!state.mayCreate && schema.applied < schema.known)
    yield createProblem(
      'this user may not make tables',
      'Run "alter database NAME owner to USER" as an administrator.',
    );
  if (!state.fsync)
    yield createProblem('fsync is off, so a power cut can lose accepted jobs', 'Set "fsync = on" in postgresql.conf.');
  if (state.encoding !== 'UTF8') {
    yield createProblem(
      `its encoding is ${state.encoding}, not UTF8`,
      'Use one made with "create database NAME encoding UTF8 template template0".',
    );
  }
  if (state.freeConnections < MIN_FREE_CONNECTIONS) {
    yield createWarning(
      `the server has room for ${Math.max(0, state.freeConnections)} ${running.length > 0 ? 'more ' : ''}connections`,
      'Raise max_connections: a controller opens up to 10, and a worker 2.',
    );
  }
}

function* checkSqlite({ running }: Inspection): Generator<CheckResult> {
  const other = running.find(({ machine }) => machine !== hostname());
  if (!other) return;
  yield createProblem(
    `the machine "${other.machine}" uses this SQLite file, which serves one machine only`,
    'For several machines, set YARDMASTER_DATABASE to a PostgreSQL URL.',
  );
}

export async function checkDatabase(location: string): Promise<{ results: CheckResult[]; inspection?: Inspection }> {
  const name = describeDatabase(location);
  const isFile = !isPostgresUrl(location);
  if (isFile && !existsSync(location)) return { results: [createOkResult(`the first start makes ${name}`)] };
  try {
    if (isFile) await access(location, constants.R_OK | constants.W_OK);
    const inspection = await inspectDatabase(location);
    const { postgres, schema } = inspection;
    const failures = [...(postgres ? checkPostgres(postgres, inspection) : checkSqlite(inspection))];
    const state = schema.applied === 0 ? 'is ready for the first start' : 'holds a cluster';
    const okResult = createOkResult(`${postgres ? `PostgreSQL ${postgres.version}` : 'SQLite in'} ${name} ${state}`);
    return { results: failures.length > 0 ? failures : [okResult], inspection };
  } catch (error) {
    const hint =
      getDatabaseTlsHint(location, error) ??
      HINTS_BY_ERROR_CODE.find(([code]) => code.test(getErrorCode(error) ?? ''))?.[1];
    const fix = hint ?? (isFile ? 'Run "npm rebuild better-sqlite3" with this version of Node.' : UNREACHABLE_HINT);
    return { results: [createProblem(`cannot use the database ${name}: ${getErrorMessage(error)}`, fix)] };
  }
}
