import * as fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { DATABASES, startCluster } from '../../support/cluster.ts';
import { startTarget } from '../../support/target.ts';

/** `LINE_JOBS=1000000` tests the long key queue at its full length. */
const LINE_JOBS = Number(process.env.LINE_JOBS ?? 40_000);
const POLL_OPTIONS = { timeout: 120_000, interval: 100 };
const orderBy = "input.name.split('-')[0]";
const createRange = (count) => Array.from({ length: count }, (_, index) => index + 1);

describe.each(DATABASES)('ordering on %s', (database) => {
  async function start(options) {
    const [cluster, target] = await Promise.all([startCluster({ database, ...options }), startTarget()]);
    onTestFinished(() => (target.close(), cluster.destroy()));
    return { cluster, target };
  }

  test('order holds through splits and fan-ins while leaders and workers are killed', async () => {
    const { cluster, target } = await start({ controllers: 2, workers: 2 });
    const [keys, perKey] = [['a', 'b', 'c', 'd', 'e', 'f'], 15];
    const refusals = await fc.sample(fc.nat(9), { seed: 6, numRuns: 500 });
    target.answer('/part', () => (refusals.pop() === 0 ? 500 : 200));
    await cluster.save(
      {
        name: 'first',
        orderBy,
        responses: [{ type: 'profile', profile: 'part', each: true, queue: 'LoadBalanceTask', afterAll: 'last' }],
      },
      { name: 'part', retry: { attempts: 50, delay: '10ms', maxDelay: '50ms' }, responses: [target.response('/part')] },
      { name: 'last', steps: [{ set: { name: 'input.stem' } }], responses: [target.response('/last')] },
    );
    const client = await cluster.createClient();
    const submitted = createRange(perKey).flatMap((ordinal) =>
      keys.map((key) =>
        client.submit('first', JSON.stringify([1, 2].map((part) => ({ name: `${key}-${ordinal}`, part }))), {
          name: `${key}-${ordinal}.json`,
        }),
      ),
    );
    for (const [round, role] of ['leader', 'worker', 'leader', 'worker'].entries()) {
      await expect.poll(() => target.delivered('/last').length, POLL_OPTIONS).toBeGreaterThan(round * 15);
      await expect.poll(() => cluster.getLeader(), POLL_OPTIONS).toBeDefined();
      const victim = role === 'leader' ? await cluster.getLeader() : cluster.workers.find(({ isRunning }) => isRunning);
      await victim.kill();
      await cluster.startNode(victim.role);
    }
    await Promise.all(submitted);
    const total = keys.length * perKey;
    await expect
      .poll(() => cluster.getStats(), POLL_OPTIONS)
      .toEqual({ queued: 0, running: 0, waiting: 0, succeeded: total * 4, failed: 0, cancelled: 0 });

    const calls = target.calls.map(({ path, body }) => ({ path, ...JSON.parse(body) }));
    for (const key of keys) {
      // A delivery may be repeated, but not after the next one has started.
      const steps = calls.filter(({ name }) => name.startsWith(key)).map(({ name, path }) => name + path);
      expect(steps.filter((step, index) => step !== steps[index - 1])).toEqual(
        createRange(perKey).flatMap((ordinal) => [`${key}-${ordinal}/part`, `${key}-${ordinal}/last`]),
      );
    }
    for (const call of calls.filter(({ path }) => path === '/last'))
      expect(call).toMatchObject({ children: 2, succeeded: 2, failed: 0 });
    await expect.poll(() => cluster.api('GET', '/keys')).toMatchObject({ items: [] });
  });

  test('a long queue for one key blocks no other job, also under a new leader', { timeout: 900_000 }, async () => {
    const { cluster } = await start({ controllers: 2, workers: 1 });
    await cluster.save({ name: 'moves', orderBy, steps: [{ set: { twice: 'record.qty * 2' } }] }, { name: 'other' });
    const client = await cluster.createClient();
    const bad = await client.run('moves', '{"qty":"many"}', { name: 'a-0' });
    for (let sent = 0; sent < LINE_JOBS; sent += 10_000)
      await Promise.all(
        createRange(10_000).map((ordinal) => client.submit('moves', '{"qty":1}', { name: `a-${sent + ordinal}` })),
      );
    for (const key of ['b', 'c']) {
      expect((await client.run('moves', '{"qty":1}', { name: `${key}-1` })).status).toBe('succeeded');
      expect((await client.run('other', 'x')).status).toBe('succeeded');
      if (key === 'b') await (await cluster.getLeader()).kill();
    }
    expect(await cluster.getStats('moves')).toMatchObject({ waiting: LINE_JOBS, queued: 0, failed: 1, succeeded: 2 });
    expect((await cluster.api('GET', '/keys?status=stuck')).items).toMatchObject([
      { key: 'a', waiting: 10_000, waitingIsExact: false },
    ]);

    await cluster.api('POST', `/keys/${bad.id}/skip`);
    await expect.poll(async () => (await cluster.getStats('moves')).succeeded, POLL_OPTIONS).toBeGreaterThan(50);
    const names = (await cluster.listJobs('profile=moves&status=succeeded'))
      .map(({ name }) => name)
      .filter((name) => name[0] === 'a');
    expect(names.reverse().slice(0, 40)).toEqual(createRange(40).map((ordinal) => `a-${ordinal}`));
  });

  test('many keys, files, delays and keys that cannot be evaluated', async () => {
    const { cluster, target } = await start({ workers: 1 });
    await cluster.save(
      { name: 'wide', orderBy },
      { name: 'files', orderBy, agent: { type: 'file', directory: 'in' }, responses: [target.response('/files')] },
      { name: 'delayed', orderBy, responses: [target.response('/delayed')] },
      { name: 'greedy', orderBy: "/^(a+)+$/.test(input.name) ? 'a' : 'b'", onError: 'wide' },
    );
    const client = await cluster.createClient();

    const ended = await Promise.all(
      createRange(4000).map((ordinal) => client.run('wide', 'x', { name: `${ordinal % 2000}-${ordinal}` })),
    );
    expect(
      ended.filter((job, index) => job.status !== 'succeeded' || job.startedAt < (ended[index - 2000]?.endedAt ?? 0)),
    ).toEqual([]);

    const release = target.hold('/files');
    for (const ordinal of createRange(4)) await cluster.putFile(`in/a-${ordinal}.txt`, `${ordinal}`);
    await expect.poll(() => cluster.getStats('files')).toMatchObject({ running: 1, waiting: 3 });
    release();
    await expect.poll(() => target.delivered('/files')).toEqual(['1', '2', '3', '4']);

    await client.submit('delayed', '1', { name: 'a-1', delay: 300 });
    await client.run('delayed', '2', { name: 'a-2' });
    expect(target.arrived('/delayed')).toEqual(['1', '2']);

    const [endless, plain] = await Promise.all(
      [`${'a'.repeat(60)}!`, 'b'].map((name) => client.run('greedy', 'x', { name })),
    );
    expect([endless.error.message, plain.status]).toEqual(['orderBy: the key took more than a second', 'succeeded']);
    expect(await cluster.listJobs(`root=${endless.id}&profile=wide`)).toHaveLength(1);
  });
});
