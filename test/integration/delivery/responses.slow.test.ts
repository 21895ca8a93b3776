import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { describe, expect, onTestFinished, test } from 'vitest';
import { DATABASES, startCluster } from '../../support/cluster.ts';
import { startWebService } from '../../support/web-service.ts';

async function start(options) {
  const [cluster, web] = await Promise.all([startCluster(options), startWebService()]);
  onTestFinished(async () => {
    web.close();
    await cluster.destroy();
  });
  return { cluster, web };
}

describe.each(DATABASES)('on %s', (database) => {
  test('switches, outages, replies, timers and the state outlast the leader and the worker', async () => {
    const { cluster, web } = await start({ database, controllers: 2, workers: 1 });
    let isUp = false;
    const erp = web.at(() => ({ json: { number: 'E-1' } }));
    const hangs = web.at((_, number) => (number === 1 ? new Promise(() => {}) : undefined));
    const down = web.at(() => !isUp && { status: 503 });
    await cluster.save(
      {
        name: 'dependent',
        responses: [
          { type: 'http', url: erp.url },
          { type: 'http', url: `${hangs.url}/\${responses.http.reply.body.number}` },
        ],
      },
      { name: 'down', retry: { attempts: 50, delay: '1s' }, responses: [{ type: 'http', url: down.url }] },
      { name: 'off', agent: { type: 'file', directory: 'in' }, responses: [{ type: 'file', directory: 'out' }] },
      { name: 'reader', steps: [{ script: "return { rate: await state.get('rate') }" }] },
    );
    await cluster.api('PUT', '/state/rate', '1.085');
    await cluster.api('POST', '/profiles/off/responses/file/disable');
    await cluster.api('POST', '/profiles/off/agent/disable');
    await cluster.putFile('in/dropped.txt', 'dropped');
    await cluster.submit('off', 'submitted', 'name=submitted.txt');
    await cluster.submit('down', 'first');
    await expect.poll(() => down.seen.length).toBeGreaterThan(0);
    for (let index = 0; index < 10; index++) await cluster.submit('down', `job ${index}`);
    const dependent = await cluster.submit('dependent', 'x');
    await expect.poll(() => hangs.seen).toHaveLength(1);
    const timed = (await cluster.api('POST', '/profiles/reader/jobs', {}, { 'yardmaster-delay': '3s' })).id;

    const leader = await cluster.getLeader();
    await Promise.all([leader.kill(), cluster.workers[0].kill()]);
    const worker = await cluster.startNode('worker');
    expect(await (await cluster.fetch('/metrics', { url: worker.url })).text()).toMatch(
      /^yardmaster_state_cached_keys.* 1$/m,
    );
    await expect.poll(async () => (await cluster.getJob(dependent)).status).toBe('succeeded');
    expect([erp.seen.length, hangs.seen.map(({ path }) => path)]).toEqual([1, ['E-1', 'E-1']]);
    await expect.poll(() => cluster.getPayload(timed)).toMatch(/"rate": ?1.085/);
    expect(await cluster.getStats('down')).toMatchObject({ succeeded: 0, failed: 0 });
    expect([await cluster.readDirectory('in'), await cluster.readDirectory('out')]).toEqual([
      { 'dropped.txt': 'dropped' },
      {},
    ]);

    isUp = true;
    await cluster.api('POST', '/profiles/off/responses/file/enable');
    await cluster.api('POST', '/profiles/off/agent/enable');
    await expect.poll(() => cluster.getStats('down')).toMatchObject({ succeeded: 11, waiting: 0 });
    await expect
      .poll(() => cluster.readDirectory('out'))
      .toEqual({ 'dropped.txt': 'dropped', 'submitted.txt': 'submitted' });
  });

  test('a worker that was frozen during a change never serves the value before', async () => {
    const { cluster } = await start({ database });
    await cluster.save({
      name: 'reader',
      agent: { type: 'http', path: '/read' },
      steps: [{ script: "return [await state.get('rate')]" }],
    });
    const [frozen] = cluster.workers;
    const read = () => cluster.fetch('/read', { url: frozen.url, method: 'POST', body: {} });
    await cluster.api('PUT', '/state/rate', '1');
    expect(await (await read()).json()).toEqual([1]);
    frozen.signal('SIGSTOP');
    await cluster.api('PUT', '/state/rate', '2');
    let answer = read();
    frozen.signal('SIGCONT');
    await expect.poll(async () => (await answer).status === 200 || void (answer = read())).toBe(true);
    expect(await (await answer).json()).toEqual([2]);
  });
});

test('a worker that cannot load a change of the state is unhealthy, and serves nothing until it can', async () => {
  const { cluster } = await start({ workers: 1 });
  const steps = [{ script: "return [await state.get('rate')]" }];
  await cluster.save({ name: 'reader', retry: { attempts: 100, delay: '50ms', maxDelay: '50ms' }, steps });
  await cluster.api('PUT', '/state/rate', '1');
  const database = new Database(
    join(
      cluster.data,
      readdirSync(cluster.data).find((name) => /\.(db|sqlite)$/.test(name))!,
    ),
  );
  onTestFinished(() => void database.close());
  database.exec(`begin immediate; update counter set value = 2 where name = 'state';
    update state set value = '2', revision = 2; alter table state rename to away; commit`);
  await expect.poll(() => cluster.workers[0].getHealthStatus()).toBe(500);
  const unreachable = expect.stringContaining('the shared state cannot be reached');
  const id = await cluster.submit('reader', {});
  await expect.poll(async () => (await cluster.getJob(id)).error?.message).toEqual(unreachable);
  database.exec('alter table away rename to state');
  await expect.poll(async () => (await cluster.getJob(id)).status).toBe('succeeded');
  expect(JSON.parse(await cluster.getPayload(id))).toEqual([2]);
  await expect.poll(() => cluster.workers[0].getHealthStatus()).toBe(200);
});

test('onError runs for a job that kills its workers', async () => {
  const { cluster } = await start({ workers: 1 });
  await cluster.save(
    { name: 'killer', onError: 'report', steps: [{ script: "process.kill(process.pid, 'SIGKILL')" }] },
    { name: 'report' },
  );
  const id = await cluster.submit('killer', {});
  await expect.poll(async () => (await cluster.getStats('report')).succeeded, { timeout: 150_000 }).toBe(1);
  const [report] = await cluster.listJobs('profile=report');
  expect(JSON.parse(await cluster.getPayload(report.id))).toMatchObject({
    job: { id },
    error: { message: expect.stringContaining('kills workers') },
  });
}, 180_000);
