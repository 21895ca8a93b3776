import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startCluster } from '../../support/cluster.ts';
import { PROGRAM } from '../../support/node-process.ts';
import { findFreePort } from '../../support/servers.ts';
import { createDirectoryWithFiles, runYardmaster } from '../../support/command.ts';

const ORDERS = `# Kept as it was written
read: { format: csv, columns: { qty: integer } }   # also here
steps:
  - map: { unit: "lookup('units', record.unit)", qty: record.qty }
write: { format: jsonl }
`;
const CONF = { 'conf/orders.yaml': ORDERS, 'conf/tables/units.csv': 'code,name\nKG,kilogram\n' };

let cluster, env;
const run = (command, { cwd = '/', ...options } = {}) => runYardmaster(cwd, command, { env, ...options });
const runJsonCommand = async (command, options) => JSON.parse((await run(`${command} --json`, options)).stdout);

beforeAll(async () => {
  cluster = await startCluster({ workers: 1 });
  env = { YARDMASTER_URL: `http://127.0.0.1:${await findFreePort()},${cluster.url}`, YARDMASTER_TOKEN: cluster.token };
});
afterAll(() => cluster?.destroy());

test('apply shows a diff, names the file of a problem, and export returns what was applied', async () => {
  const cwd = await createDirectoryWithFiles(CONF);
  expect((await run('apply conf', { cwd })).stdout).toBe(
    'table units: created, version 1\nprofile orders: created, version 1\n',
  );
  await writeFile(join(cwd, 'conf/orders.yaml'), `${ORDERS}timeout: 5s\n`);
  expect((await run('apply conf --dry-run', { cwd })).stdout).toMatch(
    /profile orders: would be changed\n[^]*\n\+timeout: 5s\n/,
  );
  await writeFile(join(cwd, 'conf/orders.yaml'), `${ORDERS}timout: 5s\n`);
  expect(await run('apply conf', { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^conf\/orders.yaml:6:1: .*nothing was saved/s),
  });
  await run('export back', { cwd });
  for (const [file, source] of Object.entries(CONF))
    expect(await readFile(join(cwd, file.replace('conf', 'back')), 'utf8')).toBe(source);
});

test('submit waits, a failure is found and printed sanitized, and is replayed with corrected input', async () => {
  const cwd = await createDirectoryWithFiles({
    'good.csv': 'unit,qty\nKG,2\n',
    'bad\x1b[2J.csv': 'unit,qty\nKG,4711x\n',
  });
  const submitted = await run('submit orders good.csv bad\x1b[2J.csv --wait', { cwd });
  expect(submitted).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^good.csv: job \d+ succeeded\nbad\\u001b.* failed: .*line 2/),
  });
  const { stdout: table } = await run('jobs -q 4711x --from 1h');
  expect(table).toMatch(/^ID +PROFILE +STATUS.*\n\d+ +orders +failed +worker-1 .*bad\\u001b\[2J\.csv.*\n$/);
  const [id] = /^\d+/m.exec(table)!;
  const replayed = await runJsonCommand(`jobs replay ${id} good.csv --wait`, { cwd });
  expect((await run(`jobs output ${replayed.id}`)).stdout).toBe('{"unit":"kilogram","qty":2}\n');
  expect((await run(`jobs show ${id}`)).stdout).toMatch(/Status +failed[^]*Attempt 1 on worker-1/);
});

test('a retry by filter counts first, and proceeds only after confirmation', async () => {
  // The earlier failure is resolved by its replay, and is skipped.
  await run('submit orders late.csv --wait', {
    cwd: await createDirectoryWithFiles({ 'late.csv': 'unit,qty\nKG,x\n' }),
  });
  expect(await run('jobs retry --profile orders')).toMatchObject({
    code: 1,
    stderr: 'yardmaster: Retry 1 job? Add --yes to go ahead.\n',
  });
  expect(await run('jobs retry --profile orders --yes')).toMatchObject({ code: 0, stdout: '1 retried, 0 skipped\n' });
  expect((await run('jobs cancel')).code).toBe(2);
});

test("a watched directory's files become jobs once, with only a submitter's token", async () => {
  await cluster.save({ name: 'inbox' });
  const token = (await run('tokens create partner --role submitter --profiles inbox')).stdout.trim();
  const cwd = await createDirectoryWithFiles({
    'out/a.txt': 'first',
    'out/large.txt': 'x'.repeat(2 ** 20),
    'out/b.part': 'not whole',
  });
  async function watch(after) {
    const args = [PROGRAM, ...`submit inbox --watch out --stable-for 0s --after ${after}`.split(' ')];
    const child = spawn(process.execPath, args, { cwd, env: { ...env, YARDMASTER_TOKEN: token } });
    onTestFinished(() => void child.kill('SIGKILL'));
    let printed = '';
    child.stdout.on('data', (chunk) => (printed += chunk));
    await expect.poll(() => printed.match(/: job \d+/g)).toHaveLength(2);
    return child;
  }
  (await watch('leave')).kill('SIGKILL');
  (await watch('leave')).kill('SIGKILL');
  expect((await cluster.listJobs('profile=inbox')).map(({ name }) => name).sort()).toEqual(['a.txt', 'large.txt']);
  const deleting = await watch('delete');
  await expect.poll(() => readdir(join(cwd, 'out'))).toEqual(['b.part']);
  deleting.kill('SIGTERM');
  expect(await once(deleting, 'exit')).toEqual([0, null]);
});

test('with a local data directory no URL or token is needed, and its token is sent to no other host', async () => {
  const cwd = join(cluster.data, '..');
  expect((await stat(join(cluster.data, 'local.json'))).mode & 0o777).toBe(0o600);
  expect((await run('nodes', { cwd, env: {} })).stdout).toMatch(/controller-1 +controller \(leader\) +active/);
  const elsewhere = `http://127.0.0.1:${await findFreePort()}`;
  expect((await run(`profiles --url ${elsewhere}`, { cwd, env: {} })).stderr).toContain('needs a token');
  expect(await run(`profiles --url ${elsewhere}`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('cannot reach'),
  });
});

test('a forgotten admin password is reset in the database, and secrets come from standard input', async () => {
  const { password } = await runJsonCommand(`users reset-admin --data ${cluster.data}`, { env: {} });
  expect(await cluster.api('POST', '/session', { user: 'admin', password })).toMatchObject({ role: 'admin' });
  await run('secrets set erp', { input: 'value\n' });
  expect((await runJsonCommand('audit --limit 3')).items.map(({ action }) => action)).toEqual([
    'secret.save',
    'session.login',
    'user.reset',
  ]);
});

test('a node is drained and resumed', async () => {
  expect(await run('nodes drain worker-1 --wait')).toMatchObject({ code: 0, stdout: 'worker-1 is drained.\n' });
  expect((await run('status')).stdout).toContain('error: no worker is active');
  expect(await runJsonCommand('nodes resume worker-1')).toMatchObject({ drain: false });
});

test('a command fails if the last write to its output file is truncated', async () => {
  const text = 'x'.repeat(3000);
  const cwd = await createDirectoryWithFiles({ 'copy.yaml': `description: ${text}\n`, 'a.txt': text });
  await run('apply copy.yaml', { cwd });
  const { id } = await cluster.run('copy', text);
  // The file size limit causes a short write, as a full disk does.
  const prefix = ['bash', '-c', 'trap "" XFSZ; ulimit -f 2; exec "$@" > output', 'bash'];
  for (const command of ['run copy.yaml a.txt', `jobs output ${id}`, 'profiles show copy']) {
    expect(await run(command, { cwd, prefix }), command).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('cannot write to standard output: EFBIG'),
    });
  }
});
