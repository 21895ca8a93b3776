// Killing a process loses no written data, so these tests inspect the fsync calls.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Cluster, startCluster } from '../../support/cluster.ts';
import { query, startPostgres } from '../../support/postgres.ts';
import { findProgram, createTempDirectory } from '../../support/servers.ts';

const CALLS = 'write,writev,pwrite64,pwritev,fsync,fdatasync,rename,renameat,renameat2,unlink,unlinkat';
const WAL = 'yardmaster.db-wal>';
const hasStrace = findProgram('strace') !== undefined || process.env.CI === 'true';
if (!hasStrace) process.stderr.write('Skipped: the order of syncs on SQLite needs strace\n');

/** Parses the system calls in a trace, each with the line indexes of its start and end. */
function parseSystemCalls(file) {
  const calls = [];
  const unfinished = new Map();
  for (const [index, line] of readFileSync(file, 'latin1').split('\n').entries()) {
    const [, thread, text = ''] = /^(\d+) +(.*)/.exec(line) ?? [];
    if (text.startsWith('<...')) unfinished.get(thread).ended = index;
    else calls.push({ text, began: index, ended: text.endsWith('<unfinished ...>') ? Infinity : index });
    if (text.endsWith('<unfinished ...>')) unfinished.set(thread, calls.at(-1));
  }
  return calls;
}

/** Each step is a system call name prefix and substrings of its arguments. The last must follow all the others. */
async function expectInOrder(file, ...steps) {
  const matchesStep = ([name, ...parts], { text }) =>
    new RegExp(`^(${name})`).test(text) && parts.every((part) => text.includes(part));
  await expect.poll(() => parseSystemCalls(file).some((call) => matchesStep(steps.at(-1), call))).toBe(true);
  const calls = parseSystemCalls(file);
  const promise = calls.find((call) => matchesStep(steps.at(-1), call));
  let endedAt = -1;
  for (const step of steps.slice(0, -1)) {
    endedAt = calls.find((call) => call.began > endedAt && matchesStep(step, call))?.ended ?? Infinity;
    expect(endedAt, step.join(' ')).toBeLessThan(promise.began);
  }
}

const SYNC = 'fsync|fdatasync';
const getCommitSteps = (text) => [
  ['pwrite', WAL, text],
  [SYNC, WAL],
];

describe.skipIf(!hasStrace)('on SQLite, the sync comes first', () => {
  const directory = createTempDirectory();
  const [controller, worker] = ['controller', 'worker'].map((role) => join(directory.path, role));
  // Heartbeats also sync, and must not be mistaken for the sync of a job.
  const cluster = new Cluster({ heartbeat: '10m', leaderHeartbeat: '10m' });

  beforeAll(async () => {
    const createStracePrefix = (file) => [
      'strace',
      '-f',
      '--seccomp-bpf',
      '-y',
      '-s',
      '9000',
      '-e',
      `trace=${CALLS}`,
      '-o',
      file,
    ];
    await cluster.createNode('controller', {}, createStracePrefix(controller)).start();
    await cluster.createNode('worker', {}, createStracePrefix(worker)).start();
    const agent = { type: 'http', path: '/web', auth: 'none' };
    await cluster.save(
      { name: 'plain' },
      { name: 'web', agent },
      { name: 'inbox', agent: { type: 'file', directory: 'inbox', stableFor: '50ms' } },
      {
        name: 'out',
        agent: { ...agent, path: '/out' },
        responses: [{ type: 'file', directory: 'out', name: 'result.txt' }],
      },
    );
  });
  afterAll(() => cluster.destroy().then(directory.remove));

  const post = (path, body) => cluster.fetch(path, { url: cluster.workers[0].url, method: 'POST', body });

  test('before the API acknowledges', async () => {
    const id = await cluster.submit('plain', 'by-api');
    await expectInOrder(controller, ...getCommitSteps('by-api'), ['write', 'HTTP/1.1 202', `\\"${id}\\"`]);
  });

  test('before the client is acknowledged', async () => {
    const { id } = await (await cluster.createClient()).submit('plain', 'by-client');
    expect(id).toMatch(/^\d+$/);
    await expectInOrder(controller, ...getCommitSteps('by-client'), ['write', 'socket:', 'answers']);
  });

  test('of a large input and its directory, before its job is committed', async () => {
    const id = await cluster.submit('plain', 'large-input'.repeat(50_000), 'name=large-job');
    const file = [
      ['write|pwrite', '/payloads/', 'large-input'],
      [SYNC, '/payloads/'],
      [SYNC, '/payloads>'],
    ];
    await expectInOrder(controller, ...file, ['pwrite', WAL, 'large-job']);
    await expectInOrder(controller, ...getCommitSteps('large-job'), ['write', 'HTTP/1.1 202', `\\"${id}\\"`]);
  });

  test('before the file agent removes its source', async () => {
    await cluster.putFile('inbox/order.txt', 'by-file');
    await expectInOrder(controller, ...getCommitSteps('by-file'), ['unlink', '/inbox/']);
  });

  test('before an HTTP agent replies', async () => {
    await post('/web', 'by-agent');
    await expectInOrder(worker, ...getCommitSteps('by-agent'), ['write', 'HTTP/1.1 200', 'by-agent']);
  });

  test('of a file, its directory and its staging record before it gets its name, and of that before the job ends', async () => {
    await post('/out', 'to-file');
    const hidden = [
      ['write', '.part>', 'to-file'],
      [SYNC, '.part>'],
      [SYNC, '/out>'],
    ];
    const rename = ['rename', '/out/result.txt'];
    await expectInOrder(worker, ...hidden, ['pwrite', WAL, '.part']);
    await expectInOrder(worker, ...getCommitSteps('.part'), rename);
    await expectInOrder(worker, rename, [SYNC, '/out>'], ['pwrite', WAL, '\\"delivered\\"']);
  });
});

describe.skipIf(!process.env.TEST_POSTGRES)('on a PostgreSQL server that does not sync its commits by default', () => {
  let postgres;
  let cluster;
  beforeAll(async () => {
    postgres = await startPostgres({ synchronous_commit: 'off', wal_writer_delay: '10s', bgwriter_lru_maxpages: 0 });
    cluster = await startCluster({ database: postgres.url, workers: 1 });
  });
  afterAll(() => cluster?.destroy().finally(postgres.stop));

  async function crash(downtimeMs = 0) {
    await postgres.crash();
    await new Promise((resolve) => setTimeout(resolve, downtimeMs));
    await postgres.start();
    await expect
      .poll(() =>
        Promise.all([cluster.workers[0].getHealthStatus(), cluster.controllers[0].getHealthStatus('/health/leader')]),
      )
      .toEqual([200, 200]);
  }

  test('a saved profile and an accepted job outlast a crash', async () => {
    await cluster.save({ name: 'parked', route: { labels: ['nobody'] } }, { name: 'plain' });
    await crash();
    expect(await query(postgres.url, "select from definition where name = 'parked'")).toHaveLength(1);

    const input = 'large'.repeat(100_000);
    const id = await cluster.submit('parked', input);
    await crash();
    expect(await cluster.getPayload(id, 'input')).toBe(input);
  });

  test('work resumes after an absence longer than any lease, with no restart and no node marked lost', async () => {
    const [pids, from] = [cluster.nodes.map(({ pid }) => pid), cluster.controllers[0].output.length];
    await crash(4000);
    expect(await cluster.run('plain', 'x')).toMatchObject({ status: 'succeeded' });
    expect(cluster.nodes.map(({ pid }) => pid)).toEqual(pids);
    expect(cluster.controllers[0].output.slice(from)).not.toMatch(/is lost|no longer leads/);
  });
});
