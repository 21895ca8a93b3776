import { execFileSync, spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { findProgram, findFreePort, createTempDirectory, startServer, unprivileged } from './servers.ts';

const DEBIAN = '/usr/lib/postgresql';

/** Server defaults that change how values are sent and parsed. */
export const UNUSUAL_SETTINGS = {
  timezone: 'Asia/Kolkata',
  datestyle: 'SQL,DMY',
  intervalstyle: 'sql_standard',
  bytea_output: 'escape',
  extra_float_digits: -3,
  array_nulls: 'off',
  client_encoding: 'LATIN1',
};

/** Finds a PostgreSQL binary. Debian installs them outside `PATH`. */
export function findPostgresProgram(name: string) {
  const newest = existsSync(DEBIAN) && readdirSync(DEBIAN).toSorted((a, b) => Number(b) - Number(a))[0];
  const configured = spawnSync('pg_config', ['--bindir'], { encoding: 'utf8' }).stdout?.trim();
  const candidates = [newest && join(DEBIAN, newest, 'bin', name), name, configured && join(configured, name)];
  return candidates.map((candidate) => candidate && findProgram(candidate)).find(Boolean) || name;
}

export async function query(url: string, text: string, values?: unknown[]) {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

/** Creates an empty database on the server at `url`, and resolves with its URL. */
export async function createDatabase(url: string) {
  const name = `yard_${randomUUID().replaceAll('-', '')}`;
  await query(url, `create database ${name}`);
  return url.replace(/[^/]*$/, name);
}

/** Starts a PostgreSQL server from the installed binaries. `settings` override its defaults. */
export async function startPostgres(settings: Record<string, string | number> = {}, password?: string) {
  const directory = createTempDirectory(unprivileged);
  const [port, data, spawnOptions] = [
    await findFreePort(),
    join(directory.path, 'data'),
    { ...unprivileged, cwd: directory.path },
  ];
  if (password) writeFileSync(join(directory.path, 'password'), password);
  const access = password ? '-A scram-sha-256 --pwfile=password' : '-A trust';
  execFileSync(
    findPostgresProgram('initdb'),
    ['-D', data, ...`-U yard ${access} -E UTF8 --no-locale --no-sync`.split(' ')],
    spawnOptions,
  );
  const url = `postgres://yard${password ? `:${encodeURIComponent(password)}` : ''}@127.0.0.1:${port}/postgres`;
  const serverSettings = { listen_addresses: '127.0.0.1', port, unix_socket_directories: '', ...settings };
  const args = ['-D', data, ...Object.entries(serverSettings).map(([name, value]) => `--${name}=${value}`)];
  const spawnServer = () =>
    startServer(findPostgresProgram('postgres'), args, { port, ...spawnOptions, ready: () => query(url, 'select') });
  let server = await spawnServer();

  /** Stops the server immediately, without a checkpoint, so that the next start runs crash recovery. */
  async function crash() {
    spawnSync(findPostgresProgram('pg_ctl'), ['-D', data, '-m', 'immediate', 'stop'], spawnOptions);
    await server.stop();
  }
  return {
    url,
    port,
    data,
    crash,
    start: async () => void (server = await spawnServer()),
    stop: () => crash().then(directory.remove),
  };
}
