import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DATABASES, startCluster } from '../../support/cluster.ts';
import { startApplication, runCli, getNodeState, waitForLeader } from '../../support/operations.ts';
import { findFreePorts } from '../../support/servers.ts';

// The tests share the state of one cluster, so they run in order.
describe.each(DATABASES)('leadership on %s', (database) => {
  let cluster, low, high, worker, applications, proxyPorts;
  const status = { high: 200, worker: 200 };
  const getDataPath = (name) => join(cluster.data, name);
  const readEvents = () =>
    readFileSync(getDataPath('events.log'), 'utf8')
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  const fetchThroughProxy = (host, port) => fetch(`http://${host}:${port}/who`).then((answer) => answer.text());

  beforeAll(async () => {
    const createHandler = (name) => (request, response) =>
      response.writeHead(status[request.url.slice(1)] ?? 200).end(name);
    const first = await startApplication(createHandler('beside low'));
    // Only Linux has a second loopback address.
    const host = process.platform === 'linux' ? '127.0.0.2' : '::1';
    applications = [first, await startApplication(createHandler('beside high'), host, first.port)];
    proxyPorts = await findFreePorts(2);
    cluster = await startCluster({ database, controllers: 0, workers: 0, settings: { checkInterval: '50ms' } });
    const getCheckUrl = (name) => `http://127.0.0.1:${first.port}/${name}`;
    const getProxySettings = (index) => ({ proxyPort: proxyPorts[index], proxyTargetPort: first.port });
    low = cluster.createNode('controller', {
      leaderFile: getDataPath('low'),
      leaderHeartbeat: '500ms',
      leaderMissedHeartbeats: 16,
      eventLog: getDataPath('events.log'),
      ...getProxySettings(0),
    });
    high = cluster.createNode('controller', {
      leaderFile: getDataPath('high'),
      priority: 5,
      host,
      checkUrl: getCheckUrl('high'),
      ...getProxySettings(1),
    });
    await low.start();
    worker = await cluster.startNode('worker', { checkUrl: getCheckUrl('worker') });
    await cluster.save(
      { name: 'echo' },
      { name: 'ticks', agent: { type: 'cron', schedule: '* * * * * *', missed: 'all' } },
    );
  });
  afterAll(async () => {
    await cluster?.destroy();
    for (const { close } of applications) close();
  });

  test('a lone controller leads, and its file holds the expiry of a lease as long as its settings say', async () => {
    expect(await low.getHealthStatus('/health/leader')).toBe(200);
    expect(await worker.getHealthStatus('/health/leader')).not.toBe(200);
    await expect
      .poll(() => Date.parse(readFileSync(getDataPath('low'), 'utf8').trim()) - Date.now())
      .toBeGreaterThan(4000);
    expect(await fetchThroughProxy('127.0.0.1', proxyPorts[0])).toBe('beside low');
  });

  test('a controller of higher priority takes over as it joins, and no call fails', async () => {
    let isJoining = true;
    const calls = (async () => {
      const ends = new Set();
      while (isJoining) ends.add((await cluster.run('echo', 'x')).status);
      return ends;
    })();
    await high.start();
    await waitForLeader(cluster, high);
    isJoining = false;
    expect(await calls).toEqual(new Set(['succeeded']));
    expect(await low.getHealthStatus('/health/leader')).toBe(503);
    expect(existsSync(getDataPath('low'))).toBe(false);
    await expect.poll(() => existsSync(getDataPath('high'))).toBe(true);
  });

  test('a backup forwards calls, clients and its proxy port to the leader', async () => {
    expect(await runCli(cluster, 'cluster leader')).toMatchObject({ code: 0, stdout: `${high.name}\n` });
    const job = await (await cluster.createClient({ url: low.url })).run('echo', 'through the backup');
    expect(Buffer.from(job.output).toString()).toBe('through the backup');
    expect(await fetchThroughProxy('127.0.0.1', proxyPorts[0])).toBe('beside high');
  });

  test('a leader whose application is down hands over, and regains leadership once it is up', async () => {
    status.high = 500;
    await waitForLeader(cluster, low);
    expect(await high.getHealthStatus()).toBe(500);
    expect((await cluster.api('GET', `/nodes/${high.name}`)).problem).toBe('the application is down: it answers 500');
    status.high = 200;
    await waitForLeader(cluster, high);
  });

  test('a worker whose application is down gets no job until it is up', async () => {
    status.worker = 503;
    await expect.poll(() => getNodeState(cluster, worker.name)).toBe('drained');
    const id = await cluster.submit('echo', 'x');
    expect((await cluster.api('GET', `/jobs/${id}?wait=200ms`)).status).toBe('queued');
    status.worker = 200;
    expect((await cluster.api('GET', `/jobs/${id}?wait=30s`)).status).toBe('succeeded');
  });

  test('a drained leader hands over until it is resumed, and an in-flight upload is not lost', async () => {
    const half = 'x'.repeat(1_000_000);
    const body = new PassThrough();
    const upload = cluster.fetch('/api/profiles/echo/jobs?wait=30s&name=big', { url: high.url, method: 'POST', body });
    await new Promise((resolve) => body.write(half, resolve));
    await cluster.api('POST', `/nodes/${high.name}/drain`);
    await waitForLeader(cluster, low);
    body.end(half);
    const job = await (await upload).json();
    expect(job.status).toBe('succeeded');
    expect(await cluster.getPayload(job.id)).toHaveLength(2_000_000);
    expect(await high.getHealthStatus()).toBe(503);
    await cluster.api('POST', `/nodes/${high.name}/resume`);
    await waitForLeader(cluster, high);
  });

  test('a drained worker finishes the job that it runs', async () => {
    const script = `const { existsSync, writeFileSync } = require('node:fs');
      writeFileSync(record.started, '');
      while (!existsSync(record.go)) await new Promise((resolve) => setTimeout(resolve, 10));
      return record;`;
    await cluster.save({ name: 'held', read: { format: 'json' }, steps: [{ script }] });
    mkdirSync(getDataPath('gate'));
    const blockingServer = { started: getDataPath('gate/started'), go: getDataPath('gate/go') };
    const id = await cluster.submit('held', blockingServer);
    await expect.poll(() => existsSync(blockingServer.started)).toBe(true);
    await cluster.api('POST', `/nodes/${worker.name}/drain`);
    await expect.poll(() => getNodeState(cluster, worker.name)).toBe('draining');
    expect(await worker.getHealthStatus()).toBe(503);
    writeFileSync(blockingServer.go, '');
    await expect.poll(() => getNodeState(cluster, worker.name)).toBe('drained');
    expect(await cluster.getJob(id)).toMatchObject({ status: 'succeeded', attempts: 1 });
    await cluster.api('POST', `/nodes/${worker.name}/resume`);
    await expect.poll(() => worker.getHealthStatus()).toBe(200);
  });

  test('a killed leader is replaced, and a call that was waiting on it is answered by the next', async () => {
    const { id } = await cluster.api('POST', '/profiles/echo/jobs', 'x', { 'yardmaster-delay': '1s' });
    const waiting = cluster.api('GET', `/jobs/${id}?wait=30s`);
    await cluster.getStats();
    await high.kill();
    await waitForLeader(cluster, low);
    expect((await waiting).status).toBe('succeeded');
    expect(await fetchThroughProxy('127.0.0.1', proxyPorts[0])).toBe('beside low');
  });

  test('across all leader changes, the schedule has fired once for each tick', async () => {
    const before = (await cluster.listJobs('profile=ticks')).length;
    await expect.poll(async () => (await cluster.listJobs('profile=ticks')).length).toBeGreaterThan(before);
    const inputs = await Promise.all(
      (await cluster.listJobs('profile=ticks')).map(({ id }) => cluster.getPayload(id, 'input')),
    );
    const ticks = inputs.map((input) => Date.parse(JSON.parse(input).scheduledAt)).sort((a, b) => a - b);
    expect(ticks).toEqual(ticks.map((_, index) => ticks[0] + index * 1000));
  });

  test("the event log has the whole cluster's events, each once", async () => {
    const listEventNames = () => readEvents().map(({ node, event }) => `${node} ${event}`);
    const expected = [
      'controller-1 leader',
      'worker-1 joined',
      'controller-2 down',
      'worker-1 drain',
      'controller-2 lost',
    ];
    await expect.poll(listEventNames).toEqual(expect.arrayContaining(expected));
    expect(new Set(readEvents().map(({ id }) => id)).size).toBe(readEvents().length);
  });

  test('a leader that stops removes its file, and the command then finds no leader', async () => {
    expect(await low.stop()).toBe(0);
    expect(existsSync(getDataPath('low'))).toBe(false);
    expect(await runCli(cluster, 'cluster leader')).toMatchObject({ code: 1, stdout: '' });
  });
});
