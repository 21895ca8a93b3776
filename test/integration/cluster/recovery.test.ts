import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { openStore } from '@yardmaster/store';
import { describe, expect, onTestFinished, test } from 'vitest';
import { DATABASES } from '../../support/cluster.ts';
import {
  waitForJobCounts,
  waitUntil,
  getNodeNames,
  waitForJobStatus,
  shareCluster,
  startBlockingServer,
  createArray,
} from '../../support/shared-cluster.ts';

describe.each(DATABASES)('nodes that join and leave on %s', (database) => {
  let cluster;
  shareCluster({ database }, (started) => (cluster = started));
  const waitForNodeView = (name, view) =>
    waitUntil(
      () => cluster.api('GET', '/nodes'),
      ({ items }) => expect(items.find((node) => node.name === name)).toMatchObject(view),
    );

  test.concurrent.each([
    [{ advertise: '0.0.0.0' }, 'YARDMASTER_ADVERTISE (--advertise) is 0.0.0.0, which no other node can connect to'],
    [{ secret: 'another-secret-of-enough-characters' }, 'wrong cluster secret'],
    [{ name: 'worker-1' }, 'a node named "worker-1" is already running'],
  ])('a worker with %j is refused, and not started again', async (settings, message) => {
    const worker = cluster.createNode('worker', settings);
    await expect(worker.start()).rejects.toThrow(message);
    expect(await worker.exited).toBe(1);
    expect(worker.output).not.toContain('starting it again');
  });

  test("a lost worker's jobs go to the other, without using an attempt", async () => {
    const blockingServer = await startBlockingServer();
    await cluster.save({
      name: 'held',
      steps: [blockingServer.step],
      responses: [{ type: 'file', directory: 'held' }],
    });
    await Promise.all(createArray(8, (index) => cluster.submit('held', { n: index }, `name=${index}.json`)));
    expect((await blockingServer.received(8)).map(({ url }) => url)).toContain('/worker-2');
    await cluster.getNode('worker-2').kill();
    blockingServer.open();
    await waitForJobCounts(cluster, 'held', { succeeded: 8, running: 0, queued: 0 });
    const jobs = await cluster.listJobs('profile=held');
    expect([getNodeNames(jobs), jobs.map(({ attempts }) => attempts)]).toEqual([['worker-1'], createArray(8, () => 1)]);
    expect(Object.keys(await cluster.readDirectory('held'))).toHaveLength(8);
    await waitForNodeView('worker-2', { state: 'lost' });
  });

  test('a worker that cannot reach the message port reports the error until it connects', async () => {
    const firewall = createServer((socket) => socket.resetAndDestroy());
    await once(firewall.listen(0, '127.0.0.1'), 'listening');
    const location = cluster.settings.database ?? join(cluster.data, 'yardmaster.db');
    const store = await openStore({ database: location, data: cluster.data, role: 'worker' });
    onTestFinished(() => (firewall.close(), store.close()));
    const advertise = (port) =>
      store.database.sql
        .updateTable('node')
        .set({ message_address: `127.0.0.1:${port}` })
        .where('role', '=', 'controller')
        .execute();
    await advertise(firewall.address().port);
    const worker = await cluster.getNode('worker-2').start();
    const message = `cannot reach the controller's message port at 127.0.0.1:${firewall.address().port}`;
    await worker.waitForOutput(new RegExp(message));
    await waitForNodeView('worker-2', { problem: expect.stringContaining(message) });
    await advertise(cluster.controllers[0].messagePort);
    await waitForNodeView('worker-2', { state: 'active', problem: null, load: { jobs: 0 } });
  });

  test('a restarted controller resumes running jobs, timers and a backlog larger than its window', async () => {
    const blockingServer = await startBlockingServer();
    await cluster.save(
      { name: 'running', steps: [blockingServer.step] },
      { name: 'backlog', enabled: false },
      { name: 'timed' },
    );
    const client = await cluster.createClient();
    const backlog = await Promise.all(createArray(10_000, (index) => client.submit('backlog', String(index))));
    const running = await cluster.submit('running', {});
    await blockingServer.received(1);
    const timed = await client.submit('timed', 'x', { delay: 300 });
    await cluster.controllers[0].kill();
    blockingServer.open();
    await cluster.controllers[0].start();
    await waitForJobStatus(cluster, running, 'succeeded');
    await waitForJobStatus(cluster, timed.id, 'succeeded');
    expect(blockingServer.requests).toHaveLength(1);
    expect(await cluster.getStats('backlog')).toMatchObject({ queued: 10_000 });
    await cluster.api('POST', '/profiles/backlog/enable');
    await waitForJobCounts(cluster, 'backlog', { succeeded: 10_000, queued: 0, running: 0 });
    for (const index of [0, 8500, 9999]) expect(await cluster.getPayload(backlog[index].id)).toBe(String(index));
  });

  test('SIGTERM lets running jobs finish, and every node exits 0', async () => {
    const blockingServer = await startBlockingServer();
    await cluster.save({ name: 'last', steps: [blockingServer.step] });
    const id = await cluster.submit('last', {});
    const name = (await blockingServer.received(1))[0].url.slice(1);
    const stopped = cluster.getNode(name).stop();
    await waitForNodeView(name, { state: 'draining' });
    blockingServer.open();
    expect(await stopped).toBe(0);
    expect(await cluster.getJob(id)).toMatchObject({ status: 'succeeded', node: name });
    await waitForNodeView(name, { state: 'left' });
    expect(await Promise.all(cluster.nodes.filter(({ isRunning }) => isRunning).map((node) => node.stop()))).toEqual([
      0, 0,
    ]);
  });
});
