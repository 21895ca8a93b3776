import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DATABASES, startCluster } from '../../support/cluster.ts';
import { runCli } from '../../support/operations.ts';
import { startTarget } from '../../support/target.ts';

const times = <T>(count: number, create: (index: number) => T) =>
  Promise.all(Array.from({ length: count }, (_, index) => create(index)));

describe.each(DATABASES)('flow control on two workers, on %s', (database) => {
  let cluster, target, client;
  beforeAll(async () => {
    target = await startTarget();
    const settings = { missedHeartbeats: 30, leaderMissedHeartbeats: 30 };
    cluster = await startCluster({ database, controllers: 2, settings });
    client = await cluster.createClient();
  }, 180_000);
  afterAll(() => (target?.close(), cluster?.destroy()));

  const post = (worker: number, path: string, body: string) =>
    cluster.fetch(path, { url: cluster.workers[worker % 2].url, method: 'POST', body });
  const createFeederProfile = (profile: string) => ({
    name: `to-${profile}`,
    responses: [{ type: 'profile', profile }],
  });
  const listStartTimes = async (profile: string, on = cluster) =>
    (await on.listJobs(`profile=${profile}&status=succeeded`))
      .map(({ startedAt }) => Date.parse(startedAt))
      .sort((a, b) => a - b);

  /** Once the new leader has completed a job, every worker has connected and a dispatch pass has run. */
  async function failOver() {
    const leader = await cluster.getLeader();
    await leader.kill();
    await expect.poll(() => cluster.getLeader(), { timeout: 90_000 }).toBeDefined();
    await cluster.save({ name: 'probe' });
    await client.run('probe', 'x');
    await leader.start();
  }

  /** Creates `count` jobs each by submission, by chaining and through the workers' HTTP agents. */
  const submitToAllEntryPoints = (profile: string, count: number) =>
    times(count, async (index) => {
      await client.submit(profile, `submitted ${index}`);
      await client.submit(`to-${profile}`, `chained ${index}`);
      expect((await post(index, `/${profile}`, `posted ${index}`)).status).toBe(202);
    });
  const createLimitedProfiles = (name: string, limit: object) => [
    {
      name,
      agent: { type: 'http', path: `/${name}`, reply: 'accepted' },
      responses: [target.response(`/${name}`)],
      ...limit,
    },
    createFeederProfile(name),
  ];

  test('concurrency and rate hold for all entry points, and across a failover', async () => {
    await cluster.save(
      ...createLimitedProfiles('three', { concurrency: 3 }),
      ...createLimitedProfiles('hourly', { rate: '1/h' }),
    );
    let [open, max] = [0, 0];
    let release;
    const released = new Promise((resolve) => (release = resolve));
    target.answer('/three', async () => {
      max = Math.max(max, ++open);
      await released;
      open--;
      return 200;
    });
    await Promise.all([submitToAllEntryPoints('three', 6), submitToAllEntryPoints('hourly', 2)]);
    await expect.poll(() => cluster.getStats('three')).toMatchObject({ running: 3, queued: 15 });
    await expect.poll(() => cluster.getStats('hourly')).toMatchObject({ succeeded: 1, queued: 5 });
    await expect.poll(() => open).toBe(3);

    await failOver();
    expect(await cluster.getStats('three')).toMatchObject({ running: 3, queued: 15 });
    expect(await cluster.getStats('hourly')).toMatchObject({ succeeded: 1, running: 0, queued: 5 });
    release();
    await expect.poll(() => cluster.getStats('three')).toMatchObject({ succeeded: 18 });
    expect([max, new Set(target.arrived('/three')).size, target.arrived('/three').length]).toEqual([3, 18, 18]);
    expect(new Set((await cluster.listJobs('profile=three')).map(({ node }) => node)).size).toBe(2);

    // The one-hour delay of the old rate no longer applies.
    const { items } = await cluster.api('GET', '/jobs?profile=probe');
    await cluster.save(...createLimitedProfiles('hourly', { rate: '5/s' }));
    await expect.poll(() => cluster.getStats('hourly')).toMatchObject({ succeeded: 6 });
    expect((await listStartTimes('hourly')).at(-1) - Date.parse(items[0].endedAt)).toBeGreaterThanOrEqual(780);
  });

  test('a caller of a limited HTTP agent gets its output', async () => {
    await cluster.save({ name: 'single', agent: { type: 'http', path: '/single' }, concurrency: 1 });
    expect(await times(6, async (index) => (await post(index, '/single', `n${index}`)).text())).toEqual(
      await times(6, (index) => `n${index}`),
    );
  });

  const busy = [{ script: 'const until = Date.now() + 2; while (Date.now() < until); return record;' }];

  test('a higher priority goes first, and a lower one still ends', async ({ onTestFinished }) => {
    // Priority applies only to jobs that compete for a thread, so one thread receives all of them together.
    const own = await startCluster({ database, workers: 0 });
    onTestFinished(() => own.destroy());
    await own.save({ name: 'low', steps: busy }, { name: 'high', steps: busy, priority: 5 });
    const sender = await own.createClient();
    for (const profile of ['low', 'high']) await times(600, () => sender.submit(profile, '{}'));
    await own.startNode('worker', { threads: 1, concurrency: 1000 });
    await expect.poll(() => own.getStats(), { timeout: 120_000 }).toMatchObject({ succeeded: 1200 });
    const [low, high] = [await listStartTimes('low', own), await listStartTimes('high', own)];
    // Round-robin would give 300.
    expect(low.filter((index) => index < high[300]).length).toSatisfy((count) => count > 0 && count < 100);
  });

  test('a lone job overtakes a backlog of a higher priority, and a slow target', async () => {
    await cluster.save(
      { name: 'bulk', steps: busy, priority: 9, enabled: false },
      { name: 'stuck', responses: [target.response('/stuck')] },
      { name: 'lone', agent: { type: 'http', path: '/lone' }, responses: [target.response('/lone')] },
    );
    const release = target.hold('/stuck');
    await times(400, () => client.submit('stuck', 'x'));
    await times(30_000, () => client.submit('bulk', '{}'));
    await cluster.api('POST', '/profiles/bulk/enable');
    await expect.poll(async () => (await cluster.getStats('bulk')).succeeded).toBeGreaterThan(0);

    expect((await client.run('lone', 'submitted')).status).toBe('succeeded');
    await post(0, '/lone', 'posted');
    await expect.poll(() => target.delivered('/lone')).toEqual(['submitted', 'posted']);
    expect((await cluster.getStats('bulk')).queued).toBeGreaterThan(20_000);
    expect((await cluster.getStats('stuck')).succeeded).toBe(0);
    await cluster.api('POST', '/profiles/bulk/disable');
    release();
    await expect.poll(() => cluster.getStats('stuck')).toMatchObject({ succeeded: 400 });
  });

  test('claims, unresolved input and duplicates outlast a failover', async () => {
    const agent = { type: 'file', directory: 'shared', stableFor: '0s', every: '100ms' };
    await cluster.save(
      {
        name: 'taker',
        agent,
        claim: { name: 'a*' },
        duplicates: { within: '1h' },
        responses: [target.response('/taker')],
      },
      { name: 'spare' },
    );
    const putFiles = (round: number) =>
      times(40, (index) => cluster.putFile(`shared/${index < 38 ? 'a' : 'b'}${round}-${index}`, `input ${index % 19}`));
    await putFiles(1);
    await expect.poll(async () => (await cluster.getStats('@shared')).succeeded).toBeGreaterThan(0);
    await Promise.all([putFiles(2), failOver()]);
    await expect.poll(() => cluster.getStats('@shared')).toMatchObject({ succeeded: 76, failed: 4 });
    await expect.poll(() => cluster.getStats('taker')).toMatchObject({ succeeded: 76 });
    expect(target.arrived('/taker').sort()).toEqual((await times(19, (index) => `input ${index}`)).sort());
    expect((await cluster.api('GET', '/duplicates?profile=taker')).items).toHaveLength(57);
    const { items } = JSON.parse((await runCli(cluster, 'unresolved --json')).stdout);
    expect(items).toHaveLength(4);
    const assigned = `${items[0].id}.claimed`;
    expect((await runCli(cluster, `unresolved assign ${items[0].id} spare`)).stdout).toContain(assigned);
    expect((await cluster.api('GET', `/jobs/${assigned}?wait=50s`)).status).toBe('succeeded');
    await runCli(cluster, `unresolved dismiss ${items[1].id}`);
    expect((await runCli(cluster, 'unresolved')).stdout.match(/no profile claims it/g)).toHaveLength(2);
    expect((await runCli(cluster, 'duplicates --limit 100')).stdout.match(/taker/g)).toHaveLength(57);
    expect((await runCli(cluster, 'intake')).stdout).toContain('is taken');
  });
});
