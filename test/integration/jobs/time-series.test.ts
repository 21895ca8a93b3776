import { getLeaderWriterId } from '@yardmaster/store';
import { expect, onTestFinished, test } from 'vitest';
import { readSeries, Sampler } from '../../../packages/controller/src/features/cluster/series.ts';
import { fillStore } from '../../bench/console/fill.mjs';
import { DATABASES } from '../../support/cluster.ts';
import { openEmptyStore } from '../../support/empty-store.ts';

test.each(DATABASES)('the series in %s continue under the next leader, and count no job twice', async (dialect) => {
  const { store, close } = await openEmptyStore(dialect);
  onTestFinished(close);
  const start = Date.UTC(2027, 0, 1);
  async function becomeLeader(epoch, now) {
    await store.lease.acquire(await store.lease.read(), 'a controller', 60_000);
    const sampler = new Sampler(store, { writer: getLeaderWriterId(epoch), name: 'history' }, () => now);
    await sampler.sample(now);
    return sampler;
  }

  const first = await becomeLeader(1, start);
  await fillStore(store, { jobs: 430, unfinished: 6, start, stepMs: 10 });
  await first.sample(start + 5000);
  expect(first.flows.map(({ from, to }) => `${from} ${to}`)).toEqual(['history worker-1', 'history worker-2']);
  expect(first.flows[0].perSecond + first.flows[1].perSecond).toBeCloseTo(424 / 5);

  const second = await becomeLeader(2, start + 10_000);
  const own = {
    profile: 'web',
    writer: 'worker-1',
    open: 0,
    waiting: 0,
    succeeded: 10,
    failed: 0,
    cancelled: 0,
    run_ms: 30,
  };
  await store.database.sql.insertInto('tally').values(own).execute();
  await second.sample(start + 15_000);
  expect(second.flows).toEqual([{ from: null, to: 'worker-1', perSecond: 2 }]);
  await expect(first.sample(start + 15_000)).rejects.toThrow('replaced');

  expect((await readSeries(store, '15m', start + 16_000)).points.slice(-3)).toMatchObject([
    { at: '2027-01-01T00:00:00.000Z', succeeded: 422, failed: 2, backlog: 5, latencyP50Ms: 7, latencyP95Ms: 11 },
    { succeeded: 0, backlog: null, runMs: null },
    { succeeded: 10, runMs: 3 },
  ]);
  expect((await readSeries(store, '1h', start + 31_000)).points.at(-1)).toMatchObject({ succeeded: 432, failed: 2 });
});
