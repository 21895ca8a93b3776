import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DATABASES, startCluster } from '../../support/cluster.ts';
import { startTarget } from '../../support/target.ts';

describe.each(DATABASES)('the limits of backlog and disk, on %s', (database) => {
  let cluster, target, client;
  beforeAll(async () => {
    target = await startTarget();
    const settings = { maxBacklog: 10, missedHeartbeats: 30, leaderMissedHeartbeats: 30 };
    cluster = await startCluster({ database, workers: 1, settings });
    client = await cluster.createClient();
    await cluster.save(
      { name: 'slow', responses: [target.response('/slow'), ...Array(3).fill({ type: 'profile', profile: 'web' })] },
      { name: 'web', agent: { type: 'http', path: '/web' } },
      { name: 'files', agent: { type: 'file', directory: 'in', stableFor: '0s', every: '50ms' } },
    );
  }, 180_000);
  afterAll(() => (target?.close(), cluster?.destroy()));

  const postToApi = (headers = {}) => cluster.fetch('/api/profiles/web/jobs', { method: 'POST', body: 'x', headers });
  const postToAgent = (headers = {}) =>
    cluster.fetch('/web', { url: cluster.workers[0].url, method: 'POST', body: 'x', headers });
  const getAgentStatus = async () => (await postToAgent({ 'idempotency-key': crypto.randomUUID() })).status;

  async function expectRejection(status: number, cause: string, file: string) {
    await expect.poll(getAgentStatus).toBe(status);
    await cluster.putFile(`in/${file}`, 'x');
    for (const response of [await postToApi(), await postToAgent()]) {
      expect([response.status, response.headers.get('retry-after')]).toEqual([status, '1']);
      expect((await response.json()).detail).toContain(cause);
    }
    await expect(client.submit('web', 'x')).rejects.toMatchObject({ status, message: expect.stringContaining(cause) });
    expect((await cluster.api('GET', '/overview')).attention[0]).toMatchObject({ kind: 'intake' });
    expect((await cluster.api('GET', '/intake')).refusal.status).toBe(status);
    expect(await (await cluster.fetch('/metrics', { url: (await cluster.getLeader()).url })).text()).toContain(
      'yardmaster_input_refused 1',
    );
  }

  async function takeOver(settings: object) {
    const next = await cluster.startNode('controller', settings);
    await (await cluster.getLeader()).kill();
    await expect.poll(() => next.getHealthStatus('/health/leader'), { timeout: 90_000 }).toBe(200);
    client = await cluster.createClient({ url: next.url });
  }

  test('a full backlog refuses input and pauses agents, while accepted chains continue', async () => {
    const known = { 'idempotency-key': 'known' };
    expect((await postToAgent(known)).status).toBe(200);
    const release = target.hold('/slow');
    await Promise.all(Array.from({ length: 10 }, () => client.submit('slow', 'x')));
    await expectRejection(429, 'maxBacklog', 'a');
    expect([(await postToApi(known)).status, (await postToAgent(known)).status]).toEqual([202, 200]);
    await takeOver({});
    await expectRejection(429, 'maxBacklog', 'b');
    expect(await cluster.readDirectory('in')).toEqual({ a: 'x', b: 'x' });

    release();
    await expect.poll(() => cluster.getStats('files')).toMatchObject({ succeeded: 2 });
    await expect
      .poll(async () => (await cluster.listJobs('profile=web&status=succeeded')).filter(({ parent }) => parent))
      .toHaveLength(30);
    await expect.poll(getAgentStatus).toBe(200);
  });

  test("a full disk or database refuses input by the leader's limits, on workers too", async () => {
    await takeOver({ minFreeDisk: 1e11 });
    await expectRejection(503, 'minFreeDisk', 'c');
    await takeOver({ maxDatabase: 1 });
    await expect.poll(async () => (await cluster.api('GET', '/intake')).refusal?.cause).toBe('database');
    expect(await cluster.readDirectory('in')).toEqual({ c: 'x' });
    await takeOver({});
    await expect.poll(() => cluster.getStats('files')).toMatchObject({ succeeded: 3 });
    await expect.poll(getAgentStatus).toBe(200);
  });
});
