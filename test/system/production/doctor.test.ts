import { hash } from 'node:crypto';
import {
  chmodSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statfsSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createDirectoryWithFiles, runYardmaster } from '../../support/command.ts';
import { DATABASES, SECRET, startCluster } from '../../support/cluster.ts';
import { listenOnLoopback } from '../../support/loopback.ts';
import { createEnvironment } from '../../support/node-process.ts';
import { createDatabase, query, startPostgres } from '../../support/postgres.ts';
import { createCertificate, findFreePort, isRoot, isProgramMissing } from '../../support/servers.ts';

const createFaketimePrefix = (offset) => ['faketime', '--exclude-monotonic', '-m', '-f', offset];
/** File modes and privileged ports apply to root only without its capabilities. */
const ORDINARY = isRoot ? ['setpriv', '--bounding-set=-all'] : [];
const noFaketime = isProgramMissing('The wrong clocks of doctor', 'faketime');

/** Resolves with a line for each finding that is not ok, and checks that each has a fix and the exit code agrees. */
async function getFindings(settings, { command = 'doctor', prefix = [], env = {} } = {}) {
  const all = { ...createEnvironment({ httpPort: 0, messagePort: 0, minFreeDisk: 1, ...settings }), ...env };
  const { code, stdout, stderr } = await runYardmaster(await createDirectoryWithFiles({}), `${command} --json`, {
    env: all,
    prefix,
  });
  expect(stderr).toBe('');
  const { ok, findings } = JSON.parse(stdout);
  const found = findings.filter(({ status, message }) => status !== 'ok' && !/^\/tmp.* is in memory/.test(message));
  for (const { fix } of found) expect(fix).toMatch(/^[A-Z].*\.$/);
  expect([ok, code]).toEqual(found.some(({ status }) => status === 'problem') ? [false, 1] : [true, 0]);
  return found.map(({ status, check, message, fix }) => `${status} ${check}: ${message} | ${fix}`);
}

const matchPatterns = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

async function startTestCluster(options) {
  const cluster = await startCluster({ workers: 0, ...options });
  onTestFinished(() => cluster.destroy());
  const { database } = cluster.settings;
  async function execute(sql) {
    if (database) return query(database, sql);
    const file = new Sqlite(join(cluster.data, 'yardmaster.db'));
    file.exec(sql).close();
  }
  return { cluster, execute, settings: { data: cluster.data, database, secret: SECRET } };
}

/** Any reader rebuilds SQLite's WAL index, which contains no data. */
function readContents(directory) {
  const files = readdirSync(directory, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return files.map(({ parentPath, name }) => [
    name,
    name.endsWith('-shm') || hash('sha1', readFileSync(join(parentPath, name))),
  ]);
}

describe('before a first start', () => {
  test('it prints a line for each check, and creates nothing', async () => {
    const directory = await createDirectoryWithFiles({});
    const port = await findFreePort();
    const { code, stdout } = await runYardmaster(
      directory,
      `doctor controller --http-port ${port} --message-port 0 --min-free-disk 1`,
    );
    expect(code).toBe(0);
    for (const check of ['versions', 'database', 'secret', 'ports', 'clock', 'disk'])
      expect(stdout).toMatch(new RegExp(`^ok +${check} `, 'm'));
    expect(stdout).toContain(`127.0.0.1:${port} is free`);
    expect(readdirSync(directory)).toEqual([]);
  });

  test('it names a wrong setting, a short secret and an old Node', async () => {
    expect(await getFindings({ heartbeat: 'soon' })).toEqual(
      matchPatterns(/^problem settings: YARDMASTER_HEARTBEAT is "soon"/),
    );
    expect(await getFindings({ secret: 'short' })).toEqual(
      matchPatterns(/^problem secret: .* fewer than 32 .*openssl rand/),
    );
    const directory = await createDirectoryWithFiles({
      'old.cjs': "Object.defineProperty(process.versions, 'node', { value: '24.9.0' })",
    });
    expect(await getFindings({}, { env: { NODE_OPTIONS: `-r ${directory}/old.cjs` } })).toEqual(
      matchPatterns(/^problem versions: Node 24.9.0 is too old/),
    );
  });

  test('it finds ports that cannot be had', async () => {
    const other = createServer();
    const port = await listenOnLoopback(other);
    onTestFinished(() => void other.close());
    const createPortInUsePattern = (variable) =>
      new RegExp(`^problem ports: another program uses 127.0.0.1:${port} .*${variable}`);
    expect(await getFindings({ messagePort: port })).toEqual(
      matchPatterns(createPortInUsePattern('YARDMASTER_MESSAGE_PORT')),
    );
    expect(await getFindings({ messagePort: port }, { command: 'doctor worker' })).toEqual([]);
    // The second worker's.
    expect(await getFindings({ httpPort: port - 2 })).toContainEqual(
      expect.stringMatching(createPortInUsePattern('YARDMASTER_HTTP_PORT')),
    );
    const free = await findFreePort();
    expect(await getFindings({ httpPort: free, messagePort: free }, { command: 'doctor controller' })).toEqual(
      matchPatterns(/both need the port/),
    );
    expect(await getFindings({ messagePort: free, host: '192.0.2.1' })).toEqual(
      matchPatterns(/cannot listen on 192.0.2.1.*YARDMASTER_HOST/),
    );
  });

  test.skipIf(noFaketime)('it finds a certificate that is unusable, about to expire or expired', async () => {
    const { certFile: tlsCert, keyFile: tlsKey } = createCertificate(await createDirectoryWithFiles({}));
    expect(await getFindings({ tlsCert, tlsKey: tlsCert })).toEqual(
      matchPatterns(/^problem ports: cannot use tlsCert/),
    );
    expect(await getFindings({ tlsCert, tlsKey })).toEqual(matchPatterns(/^warning ports: .* expires on/));
    expect(await getFindings({ tlsCert, tlsKey }, { prefix: createFaketimePrefix('+3d') })).toEqual(
      matchPatterns(/^problem ports: .* expired on/),
    );
  });

  test('it finds a disk that is full or nearly so, and unusable directories', async () => {
    const data = await createDirectoryWithFiles({
      file: '',
      'locked/file': '',
      'broken/yardmaster.db': 'not a database, but text',
    });
    const { bavail, bsize } = statfsSync(data);
    const reserve = (share) => Math.floor((bavail * bsize * share) / 2 ** 20);
    expect(await getFindings({ data, minFreeDisk: reserve(2) })).toEqual(matchPatterns(/^problem disk: .* MB free/));
    expect(await getFindings({ data, minFreeDisk: reserve(0.7) })).toEqual(matchPatterns(/^warning disk: .* MB free/));
    expect(await getFindings({ data: join(data, 'file/data') })).toEqual(
      matchPatterns(/^problem disk: .*file is not a directory/),
    );
    expect(await getFindings({ data: join(data, 'broken') })).toEqual(
      matchPatterns(/^problem database: .*not a database \| Restore/),
    );
    chmodSync(join(data, 'locked'), 0o555);
    const found = await getFindings({ files: join(data, 'locked') }, { prefix: ORDINARY });
    chmodSync(join(data, 'locked'), 0o755);
    expect(found).toEqual(matchPatterns(/^problem disk: this user cannot write .*YARDMASTER_FILES/));
  });

  test.skipIf(!existsSync('/dev/shm'))('it warns of SQLite in memory', async () => {
    const data = mkdtempSync('/dev/shm/yardmaster-');
    onTestFinished(() => rmSync(data, { recursive: true }));
    expect(await getFindings({ data })).toEqual(matchPatterns(/^warning disk: .* is in memory/));
  });
});

describe.skipIf(!DATABASES.includes('postgres'))('PostgreSQL before a first start', () => {
  test('an empty database passes and stays empty, but needs a secret', async () => {
    const database = await createDatabase(process.env.TEST_POSTGRES);
    expect(await getFindings({ database, secret: SECRET })).toEqual([]);
    expect(await getFindings({ database })).toEqual(matchPatterns(/^problem secret: PostgreSQL needs a secret/));
    expect(await query(database, "select 1 from pg_tables where schemaname = 'public'")).toEqual([]);
  });

  test('it distinguishes the server errors, and never shows the password', async () => {
    const server = await startPostgres({ fsync: 'off', max_connections: 10 }, 'right-password');
    onTestFinished(server.stop);
    const getFindingsForUrl = (from, to) => getFindings({ database: server.url.replace(from, to), secret: SECRET });
    const lax = [/^problem database: fsync is off/, /^warning database: the server has room for \d connections/];
    expect(await getFindingsForUrl('', '')).toEqual(matchPatterns(...lax));
    const refused = await getFindingsForUrl('right', 'wrong');
    expect(refused).toEqual(matchPatterns(/password authentication failed .*pg_hba/));
    expect(refused[0]).not.toContain('wrong-password');
    expect(await getFindingsForUrl(/postgres$/, 'absent')).toEqual(
      matchPatterns(/"absent" does not exist .*create database/),
    );
    expect(await getFindingsForUrl(String(server.port), await findFreePort())).toEqual(
      matchPatterns(/ECONNREFUSED.*Start the server/),
    );

    await query(server.url, "create user guest password 'right-password'");
    await query(server.url, 'create database odd encoding LATIN1 template template0');
    await query(server.url.replace(/postgres$/, 'odd'), 'revoke create on schema public from public');
    await query(server.url, 'alter database odd set default_transaction_read_only = on');
    expect(await getFindingsForUrl(/yard(.*)postgres$/, 'guest$1odd')).toEqual(
      matchPatterns(/only allows reading/, /may not make tables/, lax[0], /encoding is LATIN1/, lax[1]),
    );
    await query(server.url, 'alter user guest connection limit 0');
    expect(await getFindingsForUrl('yard', 'guest')).toEqual(matchPatterns(/too many connections .*max_connections/));
  });

  test.skipIf(noFaketime)("it measures this machine's clock against the server's", async () => {
    const settings = { database: process.env.TEST_POSTGRES, secret: SECRET };
    expect(await getFindings(settings, { prefix: createFaketimePrefix('-90s') })).toEqual(
      matchPatterns(/^warning clock: this machine.* is (89|90) s behind/),
    );
  });
});

describe.each(DATABASES)('beside a cluster on %s', (database) => {
  test("it knows the cluster's ports and secret, and a worker gets its settings by joining", async () => {
    const { cluster, settings } = await startTestCluster({ database });
    const [{ url, messagePort }] = cluster.controllers;
    expect(
      await getFindings({ ...settings, httpPort: new URL(url).port, messagePort }, { command: 'doctor controller' }),
    ).toEqual([]);
    expect(await getFindings({ ...settings, secret: `${SECRET}!` })).toEqual(
      matchPatterns(/^problem secret: .* is not the one/),
    );
    expect(await getFindings({ ...settings, files: await createDirectoryWithFiles({}) })).toEqual(
      matchPatterns(/^warning disk: .* not the leader's files root/),
    );

    const [data, command] = [await createDirectoryWithFiles({}), `doctor worker --join 127.0.0.1:${messagePort}`];
    expect(await getFindings({ data, secret: SECRET }, { command })).toEqual([]);
    expect(await getFindings({ data, secret: `${SECRET}!` }, { command })).toEqual(
      matchPatterns(/^problem nodes: cannot join: .*secret/),
    );
    expect(readdirSync(data)).toEqual([]);
  });

  test.skipIf(noFaketime)('it finds nodes that are out of reach, drained, unhealthy or off the time', async () => {
    const { cluster, settings } = await startTestCluster({ database, workers: 1, settings: { missedHeartbeats: 30 } });
    await cluster.api('POST', '/nodes/worker-1/drain');
    await cluster.startNode('worker', { advertise: '127.0.0.2' });
    await cluster.startNode('worker', { checkUrl: `http://127.0.0.1:${await findFreePort()}` });
    await cluster.createNode('worker', {}, createFaketimePrefix('+60s')).start();
    await expect.poll(() => cluster.getNode('worker-1').getHealthStatus()).toBe(503);
    expect(await getFindings(settings)).toEqual(
      matchPatterns(
        /^warning nodes: worker-1 is drain.*nodes resume worker-1/,
        /^problem nodes: worker-2 runs, but does not answer at http:\/\/127.0.0.2/,
        /^problem nodes: worker-3 is unhealthy/,
        /^warning clock: worker-4 is (5\d|60) s ahead/,
      ),
    );
  });

  test('it finds other releases, other machines and other schemas', async () => {
    const { cluster, settings, execute } = await startTestCluster({ database, settings: { missedHeartbeats: 30 } });
    await execute("update node set version = '0.0.9', machine = 'elsewhere'");
    expect(await getFindings(settings)).toEqual(
      matchPatterns(
        /^warning versions: controller-1 runs 0.0.9/,
        ...(database === 'sqlite' ? [/^problem database: the machine "elsewhere" uses this SQLite file/] : []),
        /^problem nodes: .* which no other machine reaches/,
      ),
    );
    await cluster.controllers[0].stop();
    await execute('insert into migration (version, applied_at) values (999, 0)');
    expect(await getFindings(settings)).toEqual(matchPatterns(/^problem versions: the database has schema version/));
    await execute('delete from migration where version > 2');
    expect(await getFindings(settings)).toEqual(
      matchPatterns(/^warning versions: the database has schema version 2.*backup/),
    );
  });
});

test("it changes no byte of a stopped or crashed cluster, and minds the secret's file", async () => {
  const { cluster } = await startTestCluster({ settings: { secret: undefined } });
  const { data, controllers } = cluster;
  await controllers[0].kill();
  const crashed = readContents(data);
  expect(crashed.map(([name]) => name)).toContain('yardmaster.db-wal');
  await getFindings({ data });
  expect(readContents(data)).toEqual(crashed);
  await (await controllers[0].start()).stop();
  const stopped = readContents(data);
  expect(await getFindings({ data })).toEqual([]);
  expect(readContents(data)).toEqual(stopped);

  const file = join(data, 'secret');
  chmodSync(file, 0o644);
  expect(await getFindings({ data })).toEqual(matchPatterns(/^warning secret: every user .*chmod 600/));
  writeFileSync(file, SECRET);
  chmodSync(file, 0o000);
  expect(await getFindings({ data }, { prefix: ORDINARY })).toEqual(matchPatterns(/^problem secret: EACCES/));
  rmSync(file);
  expect(await getFindings({ data })).toEqual(matchPatterns(/^problem secret: .*secret is missing/));
  chmodSync(join(data, 'yardmaster.db'), 0o444);
  expect(await getFindings({ data }, { prefix: ORDINARY })).toEqual(
    matchPatterns(/^problem database: .*EACCES.*owns the data directory/),
  );
});
