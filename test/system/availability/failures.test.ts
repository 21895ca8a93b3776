import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DATABASES, startCluster } from '../../support/cluster.ts';
import { freezeNode } from '../../support/freeze.ts';
import { startBarrier } from '../../support/barrier.ts';

const read = { format: 'text' };
const SEQUENTIAL = { concurrent: false, timeout: 120_000 };

describe.concurrent.each(DATABASES)('on %s', (database) => {
  let cluster;
  beforeAll(async () => void (cluster = await startCluster({ database, controllers: 2 })));
  afterAll(() => cluster?.destroy());

  const leader = async () => (await expect.poll(() => cluster.getLeader()).toBeDefined(), cluster.getLeader());
  const getEpoch = (node) => Number([...node.output.matchAll(/leads, in epoch (\d+)/g)].at(-1)[1]);

  test('a job that keeps its thread busy for longer than a lease runs once', SEQUENTIAL, async () => {
    const script = 'for (const end = Date.now() + 4500; Date.now() < end; ); return record;';
    await cluster.save({ name: 'busy', read, steps: [{ script }] });
    expect(await cluster.run('busy', 'x')).toMatchObject({ status: 'succeeded', attempts: 1 });
    expect(cluster.controllers.map(({ output }) => output).join()).not.toMatch(/jobs of .* go to other workers/);
  });

  test('a frozen worker that wakes after its job went to another cannot end it', SEQUENTIAL, async () => {
    const barrier = await startBarrier();
    await cluster.save({
      name: 'held',
      read,
      steps: [barrier.step],
      responses: [{ type: 'file', directory: 'held' }],
    });
    const id = await cluster.submit('held', 'x');
    const first = await barrier.next();
    const frozenWorker = cluster.getNode(first.node);
    const wake = await freezeNode(cluster, frozenWorker);
    first.pass();
    const second = await barrier.next();
    const from = frozenWorker.output.length;
    wake();
    await frozenWorker.waitForOutput(/joined as a worker/, from);
    second.pass();

    await expect.poll(() => cluster.getJob(id)).toMatchObject({ status: 'succeeded', node: second.node });
    expect(second.node).not.toBe(first.node);
    expect(Object.values(await cluster.readDirectory('held'))).toEqual([`${second.node}\n`]);
  });

  test('a job that kills its worker is failed, and its neighbours succeed', SEQUENTIAL, async () => {
    const script = `await new Promise((resolve) => setTimeout(resolve, record === 'poison' ? 20 : 100));
      if (record === 'poison') process.kill(process.pid, 'SIGKILL');
      return record;`;
    await cluster.save({ name: 'mixed', read, steps: [{ script }] });
    const client = await cluster.createClient();
    const inputs = Array.from({ length: 12 }, (_, index) => (index === 5 ? 'poison' : 'sound'));
    const jobs = await Promise.all(inputs.map((input) => client.run('mixed', input)));

    expect(jobs.map(({ status }) => status)).toEqual(
      inputs.map((input) => (input === 'sound' ? 'succeeded' : 'failed')),
    );
    expect(jobs[5].error.message).toContain('probably kills workers');
    expect(await cluster.getPayload(jobs[5].id, 'input')).toBe('poison');
    await expect.poll(() => Promise.all(cluster.workers.map((node) => node.getHealthStatus()))).toEqual([200, 200]);
  });

  test('a schedule fires once for each tick when the leader dies at one', SEQUENTIAL, async () => {
    await cluster.save({ name: 'tick', agent: { type: 'cron', schedule: '* * * * * *' } });
    const count = () =>
      cluster.listJobs('profile=tick').then(
        (jobs) => jobs.length,
        () => 0,
      );
    await expect.poll(count).toBeGreaterThan(0);
    const [old, before] = [await leader(), await count()];
    await sleep(1000 - (Date.now() % 1000));
    await old.kill();
    await expect.poll(count).toBeGreaterThan(before + 2);
    await old.start();

    const inputs = await Promise.all(
      (await cluster.listJobs('profile=tick')).map(({ id }) => cluster.getPayload(id, 'input')),
    );
    const ticks = inputs.map((input) => Date.parse(JSON.parse(input).scheduledAt)).sort((a, b) => a - b);
    expect(ticks).toEqual(ticks.map((_, index) => ticks[0] + index * 1000));
  });

  test('a leader that is started again under its name has a new epoch, and the old one ends', SEQUENTIAL, async () => {
    const old = await leader();
    await cluster.controllers.find((node) => node !== old).kill();
    const wake = await freezeNode(cluster, old);
    const fresh = await cluster.startNode('controller', { name: old.name });
    await fresh.waitForOutput(/leads, in epoch/);
    wake();

    expect(await old.exited).toBe(1);
    expect(old.output).toContain(`a node named "${old.name}" is already running`);
    expect(getEpoch(fresh)).toBeGreaterThan(getEpoch(old));
    expect(await cluster.getLeader()).toBe(fresh);
  });
});
