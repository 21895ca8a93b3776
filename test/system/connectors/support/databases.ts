import { execFileSync } from 'node:child_process';
import { chmodSync, chownSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import mysql from 'mysql2/promise';
import pg from 'pg';
import { startPostgres, UNUSUAL_SETTINGS } from '../../../support/postgres.ts';
import {
  createCertificate,
  findProgram,
  findFreePort,
  isRoot,
  createTempDirectory,
  startServer,
  unprivileged,
} from '../../../support/servers.ts';

const PASSWORD = 'p@ss/wörd#1';

/** A direct driver connection that bypasses the connector. */
export interface Client {
  run(sql: string): Promise<Record<string, unknown>[]>;
  close(): Promise<unknown>;
}

export interface TestDatabase {
  /** The connection's options, as written in a profile. */
  options: (port?: number) => { url: string; password?: string };
  port?: number;
  ca?: string;
  /** MariaDB also has the user `admin`. */
  connect(user?: string): Promise<Client>;
  stop(): Promise<unknown>;
}

/** With a password, TLS and unusual defaults, which the connector must not depend on. */
export async function startSecuredPostgres(): Promise<TestDatabase> {
  const directory = createTempDirectory();
  const { keyFile, certFile, ca } = createCertificate(directory.path);
  // The server requires a key file that it owns, with mode 0600.
  chmodSync(keyFile, 0o600);
  if (isRoot) chownSync(keyFile, unprivileged.uid!, unprivileged.gid!);
  const settings = { ...UNUSUAL_SETTINGS, ssl: 'on', ssl_key_file: keyFile, ssl_cert_file: certFile };
  const { url, port, stop } = await startPostgres(settings, PASSWORD);
  return {
    options: (proxyPort = port) => ({ url: `postgres://yard@127.0.0.1:${proxyPort}/postgres`, password: PASSWORD }),
    port,
    ca,
    async connect() {
      const client = new pg.Client(url);
      await client.on('error', () => {}).connect();
      return { run: async (sql) => (await client.query(sql)).rows, close: () => client.end() };
    },
    stop: () => stop().then(directory.remove),
  };
}

export async function startMariadb(): Promise<TestDatabase> {
  const directory = createTempDirectory(unprivileged);
  const [port, spawnOptions] = [await findFreePort(), { ...unprivileged, cwd: directory.path }];
  const common = [
    '--no-defaults',
    `--datadir=${directory.path}/data`,
    `--tmpdir=${directory.path}`,
    '--innodb-log-file-size=16M',
  ];
  execFileSync(findProgram('mariadb-install-db')!, [...common, '--skip-test-db', '--skip-name-resolve'], {
    ...spawnOptions,
    stdio: 'pipe',
  });
  const { keyFile, certFile, ca } = createCertificate(directory.path);
  writeFileSync(
    join(directory.path, 'init.sql'),
    `set names utf8mb4;\ncreate database yard;\ngrant all on yard.* to yard@'127.0.0.1' identified by '${PASSWORD}';\ncreate user admin@'127.0.0.1';\ngrant all on *.* to admin@'127.0.0.1';\n`,
  );
  const connect = async (user = 'yard') => {
    const client = await mysql.createConnection({
      host: '127.0.0.1',
      port,
      user,
      password: user === 'yard' ? PASSWORD : undefined,
      database: 'yard',
    });
    await client.query(`set time_zone = '+00:00', sql_mode = ''`);
    return { run: async (sql) => (await client.query(sql))[0] as Record<string, unknown>[], close: () => client.end() };
  };
  const args = [
    ...common,
    `--port=${port}`,
    `--socket=${directory.path}/socket`,
    `--init-file=${directory.path}/init.sql`,
    `--ssl-key=${keyFile}`,
    `--ssl-cert=${certFile}`,
    // A non-strict SQL mode and an unusual time zone, which the connector must not depend on.
    ...'--sql-mode=EMPTY_STRING_IS_NULL,PAD_CHAR_TO_FULL_LENGTH,ALLOW_INVALID_DATES --default-time-zone=+05:30 --bind-address=127.0.0.1 --skip-name-resolve --character-set-server=utf8mb4'.split(
      ' ',
    ),
  ];
  const server = await startServer('mariadbd', args, {
    port,
    ...spawnOptions,
    ready: async () => (await connect()).close(),
  });
  return {
    options: (proxyPort = port) => ({ url: `mariadb://yard@127.0.0.1:${proxyPort}/yard`, password: PASSWORD }),
    port,
    ca,
    connect,
    stop: () => server.stop().then(directory.remove),
  };
}

export async function startSqlite(): Promise<TestDatabase> {
  const directory = createTempDirectory();
  const path = join(directory.path, 'shop.db');
  const connect = async () => {
    const database = new Sqlite(path, { timeout: 0 });
    // A busy timeout would block the thread on which the connector must finish its transaction.
    const run = async (sql) => {
      try {
        const statement = database.prepare(sql);
        return statement.reader ? statement.all() : (statement.run(), []);
      } catch (error) {
        if (!String(error.code).startsWith('SQLITE_BUSY')) throw error;
        return sleep(5).then(() => run(sql));
      }
    };
    return { run, close: async () => database.close() };
  };
  const first = await connect();
  await first.run('pragma journal_mode = wal');
  return { options: () => ({ url: `sqlite:${path}` }), connect, stop: () => first.close().then(directory.remove) };
}
