import { afterAll, beforeAll, describe, test } from 'vitest';
import { startTarget as startRefusingTarget } from '../../support/shared-cluster.ts';
import { DATABASES, startCluster } from '../../support/cluster.ts';
import { startTarget } from '../../support/target.ts';

const createFileAgent = (directory: string) => ({ type: 'file', directory, stableFor: '0s', every: '100ms' });

describe.each(DATABASES)('claims and duplicates beside other features, on %s', (database) => {
  let cluster, target;
  beforeAll(async () => {
    target = await startTarget();
    cluster = await startCluster({ database, settings: { missedHeartbeats: 30, leaderMissedHeartbeats: 30 } });
  }, 180_000);
  afterAll(() => (target?.close(), cluster?.destroy()));

  test.concurrent('input waits for a profile that is disabled or switched off', async ({ expect }) => {
    const agent = createFileAgent('paused');
    await cluster.save(
      { name: 'disabled', agent, claim: { name: 'd' }, enabled: false },
      { name: 'off', agent, claim: { name: 'o' } },
      { name: 'rest', agent, claim: { rank: -1 } },
    );
    await cluster.api('POST', '/profiles/off/agent/disable');
    for (const name of ['d', 'o', 'r']) await cluster.putFile(`paused/${name}`, name);
    const getJobCounts = () =>
      Promise.all(['@paused', 'disabled', 'off', 'rest'].map((name) => cluster.getStats(name)));
    await expect
      .poll(getJobCounts)
      .toMatchObject([{ succeeded: 2, waiting: 1 }, { queued: 1 }, { succeeded: 0 }, { succeeded: 1 }]);
    await cluster.api('POST', '/profiles/off/agent/enable');
    await cluster.api('POST', '/profiles/disabled/enable');
    await expect
      .poll(getJobCounts)
      .toMatchObject([{ succeeded: 3 }, { succeeded: 1 }, { succeeded: 1 }, { succeeded: 1 }]);
  });

  test.concurrent('claimed requests keep their order', async ({ expect }) => {
    const agent = { type: 'http', path: '/moves', reply: 'accepted' };
    const responses = [target.response('/moves')];
    await cluster.save({ name: 'moves', agent, claim: {}, orderBy: 'input.query.site', responses });
    const bodies = Array.from({ length: 20 }, (_, index) => `move ${index}`);
    for (const body of bodies)
      await cluster.fetch('/moves?site=1', { url: cluster.workers[0].url, method: 'POST', body });
    await expect.poll(() => target.delivered('/moves').length, { timeout: 120_000 }).toBe(20);
    expect(target.delivered('/moves')).toEqual(bodies);
  });

  test.concurrent('of many concurrent identical inputs on two workers, one is delivered', async ({ expect }) => {
    const duplicates = { key: 'record.id', within: '1h' };
    await cluster.save(
      {
        name: 'rows',
        read: { format: 'jsonl' },
        responses: [{ type: 'profile', profile: 'row', each: true, queue: 'LoadBalanceTask' }],
      },
      { name: 'row', read: { format: 'jsonl' }, duplicates, responses: [target.response('/row')] },
    );
    // These ids are equal as doubles.
    const lines = Array.from({ length: 600 }, (_, index) => `{"id":1000000000000000000${index % 10}}\n`);
    await cluster.submit('rows', lines.join(''));
    await expect.poll(() => cluster.getStats('row'), { timeout: 120_000 }).toMatchObject({ succeeded: 600 });
    expect(target.arrived('/row').sort()).toEqual(lines.slice(0, 10));
  });

  test.concurrent(
    'after the clean-up, only input that succeeded or was delivered still keeps its like out',
    async ({ expect }) => {
      const agent = createFileAgent('brief');
      const duplicates = { within: '1h' };
      await cluster.save({
        name: 'brief',
        agent,
        claim: {},
        read: { format: 'json' },
        duplicates,
        keep: { jobs: '1s' },
      });
      await cluster.putFile('brief/a', '{}');
      await expect.poll(() => cluster.readDirectory('brief')).toEqual({});
      const failed = await cluster.run('brief', '{');
      const responses = [target.response('/half'), { type: 'http', url: (await startRefusingTarget(() => 400)).url }];
      await cluster.save({ name: 'half', duplicates, responses, keep: { jobs: '1s' } });
      const halfDelivered = await cluster.run('half', 'x');
      for (const { id } of [failed, halfDelivered]) await cluster.api('POST', `/jobs/${id}/dismiss`, {});
      const cleanAndListJobs = async () => {
        await cluster.api('POST', '/retention/clean');
        return (
          await Promise.all(['brief', '@brief', 'half'].map((name) => cluster.listJobs(`profile=${name}`)))
        ).flat();
      };
      await expect.poll(cleanAndListJobs, { timeout: 90_000, interval: 250 }).toEqual([]);
      await cluster.save({ name: 'brief', read: { format: 'json' }, duplicates });
      await cluster.save({ name: 'half', duplicates, responses });
      expect((await cluster.run('half', 'x')).logs).toEqual([expect.stringContaining('dropped as a duplicate')]);
      expect(target.arrived('/half')).toEqual(['x']);
      expect((await cluster.run('brief', '{')).status).toBe('failed');
      expect((await cluster.run('brief', '{}')).logs).toEqual([expect.stringContaining('dropped as a duplicate')]);
    },
  );

  test.concurrent('a key that cannot be evaluated fails its job', async ({ expect }) => {
    await cluster.save({ name: 'typo', read: { format: 'json' }, duplicates: { key: 'record.ide', within: '1h' } });
    expect((await cluster.run('typo', { id: 1 })).error.message).toMatch(/duplicates\.key: .*record\.ide/);
  });
});
