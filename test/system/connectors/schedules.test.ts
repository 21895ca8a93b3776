import { expect, test } from 'vitest';
import { startHttpServer } from '../../../packages/connectors/src/http/server.test-support.ts';
import { deployProfile } from './support/nodes.ts';

test('the cron agent creates one job per tick through real nodes, also across a leader crash', async () => {
  const profile = await deployProfile({ agent: { type: 'cron', schedule: '* * * * * *', missed: 'all' } });
  const listTicks = async () =>
    (await profile.listOutputs())
      .map((text) => Date.parse(JSON.parse(text).scheduledAt))
      .sort((one, other) => one - other);
  await expect.poll(listTicks).not.toEqual([]);
  await profile.restartLeader(() => {});
  const restartedAt = Date.now();
  await expect.poll(async () => (await listTicks()).at(-1)).toBeGreaterThan(restartedAt);
  const listIntervals = async () =>
    new Set((await listTicks()).flatMap((tick, index, all) => (index ? tick - all[index - 1] : [])));
  await expect.poll(listIntervals).toEqual(new Set([1000]));
});

test('the fetch agent creates a job for each page through real nodes', async () => {
  const { url } = await startHttpServer(({ query }) =>
    query.page ? { body: 'second' } : { body: 'first', headers: { link: '</?page=2>; rel="next"' } },
  );
  const profile = await deployProfile({ agent: { type: 'fetch', url, every: '30d', paging: { type: 'link' } } });
  await expect.poll(async () => (await profile.listOutputs()).sort()).toEqual(['first', 'second']);
});
