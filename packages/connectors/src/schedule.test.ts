import { describe, expect, test, vi } from 'vitest';
import { cronAgent } from './cron/agent.ts';
import { MemoryAgentHost } from './memory.test-support.ts';
import { generateTicks } from './schedule.ts';

const clock = vi.hoisted(() => ({ now: 0, end: 0, onEnd: () => {} }));

// A sleep advances the fake clock, and calls `onEnd` once it passes `end`.
vi.mock('node:timers/promises', async (original) => ({
  ...(await original()),
  async setTimeout(ms) {
    if ((clock.now += ms) > clock.end) clock.onEnd();
  },
}));

function setClockRange(from, to, onEnd) {
  Object.assign(clock, { now: Date.parse(from), end: Date.parse(to), onEnd });
}

async function collectTicks(from, to, options, after?) {
  const abort = new AbortController();
  setClockRange(from, to, () => abort.abort());
  const times = [];
  for await (const tick of generateTicks(
    options,
    { now: () => clock.now, signal: abort.signal },
    after && Date.parse(after),
  )) {
    times.push(new Date(tick).toISOString().replace(':00.000', ''));
  }
  return times;
}

describe('ticks', () => {
  const berlin = { schedule: '30 2 * * *', timezone: 'Europe/Berlin' };

  test.each([
    ['2027-03-28', '01:00'],
    ['2027-10-31', '00:30'],
  ])('02:30 in Berlin fires once on %s, at the daylight saving change', async (day, time) => {
    const expected = [`${day}T${time}Z`];
    expect(await collectTicks(`${day}T00:00Z`, `${day}T12:00Z`, berlin)).toEqual(expected);
    const afterOutage = { ...berlin, missed: 'all' };
    expect(await collectTicks(`${day}T12:00Z`, `${day}T12:01Z`, afterOutage, `${day}T00:00Z`)).toEqual(expected);
  });

  test('a half-hourly schedule keeps firing through the repeated hour', async () => {
    const options = { ...berlin, schedule: '*/30 * * * *', missed: 'all' };
    const expected = ['00:00', '00:30', '01:00', '01:30', '02:00'].map((time) => `2027-10-31T${time}Z`);
    expect(await collectTicks('2027-10-30T23:45Z', '2027-10-31T02:15Z', options)).toEqual(expected);
    expect(await collectTicks('2027-10-31T02:10Z', '2027-10-31T02:15Z', options, '2027-10-30T23:45Z')).toEqual(
      expected,
    );
  });

  describe.each([{ schedule: '0 * * * *' }, { every: 3_600_000 }])('after an outage of %j', (scheduleOptions) => {
    test.each([
      ['last', ['03:00', '04:00']],
      ['skip', ['04:00']],
      ['all', ['01:00', '02:00', '03:00', '04:00']],
      [undefined, ['03:00', '04:00']],
    ])('missed: %s gives %j', async (missed, times) => {
      const options = { ...scheduleOptions, missed };
      const actual = await collectTicks('2027-01-04T03:30Z', '2027-01-04T04:30Z', options, '2027-01-04T00:00Z');
      expect(actual).toEqual(times.map((time) => `2027-01-04T${time}Z`));
    });
  });

  test('a failover misses no tick, even with missed: skip', async () => {
    const options = { schedule: '* * * * * *', missed: 'skip' };
    const actual = await collectTicks('2027-01-04T00:00:05.5Z', '2027-01-04T00:00:05.6Z', options, '2027-01-04T00:00Z');
    expect(actual).toHaveLength(5);
  });

  test('only the latest 1000 missed ticks run after a long outage', async () => {
    const options = { schedule: '* * * * *', missed: 'all' };
    const actual = await collectTicks('2027-01-04T00:00:30Z', '2027-01-04T00:00:31Z', options, '2026-01-01T00:00Z');
    expect([actual.length, actual.at(-1)]).toEqual([1000, '2027-01-04T00:00Z']);
  });

  test('"every" ticks immediately without a previous tick', async () => {
    const actual = await collectTicks('2027-01-04T00:10Z', '2027-01-04T00:11Z', { every: 3_600_000 });
    expect(actual).toEqual(['2027-01-04T00:00Z']);
  });
});

describe('the cron agent', () => {
  function runBetween(host, from, to, options = { schedule: '0 * * * *' }) {
    host.now = () => clock.now;
    setClockRange(`2027-01-04T${from}Z`, `2027-01-04T${to}Z`, () => void run.stop());
    const run = host.start(cronAgent, options);
    return run.ended;
  }
  const getScheduledTimes = (host) => host.jobs.map(({ info }) => info.scheduledAt.slice(11, 16));

  test.each(['before store', 'after store'] as const)('makes one job for a tick with a crash %s', async (crash) => {
    const host = new MemoryAgentHost();
    host.crash = crash;
    await runBetween(host, '00:59', '01:30');
    await runBetween(host, '01:00:02', '02:30');
    expect(getScheduledTimes(host)).toEqual(['01:00', '02:00']);
    expect(JSON.parse(host.jobs[0].body.toString())).toEqual({ scheduledAt: '2027-01-04T01:00:00.000Z' });
  });

  test('makes no second job for a leader that has a stale cursor', async () => {
    const host = new MemoryAgentHost();
    await runBetween(host, '00:58', '00:59');
    const { cursor } = host;
    await runBetween(host, '00:59', '01:01');
    host.cursor = cursor;
    await runBetween(host, '01:01', '01:02');
    expect(getScheduledTimes(host)).toEqual(['01:00']);
  });

  test('does not run ticks from before a schedule was configured', async () => {
    const host = new MemoryAgentHost();
    await runBetween(host, '00:10', '00:11');
    await runBetween(host, '00:40', '01:40', { schedule: '30 * * * *', body: 'go' });
    expect(getScheduledTimes(host)).toEqual(['01:30']);
    expect(host.jobs[0].body.toString()).toBe('go');
  });

  test.each([
    [{ schedule: '61 * * * *' }, 'is not a schedule'],
    [{ schedule: '0 0 30 2 *' }, 'never comes'],
    [{ schedule: '2099-01-01T00:00:00' }, 'five or six fields'],
    [{ schedule: '* * * * *', timezone: 'Berlin' }, 'is not a time zone'],
    [{ every: '0s' }, 'longer than 0s'],
    [{}, 'either'],
  ])('rejects %j', (options, cause) => {
    expect(cronAgent.options.safeParse(options).error?.issues[0].message).toContain(cause);
  });
});
