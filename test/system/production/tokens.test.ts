import { once } from 'node:events';
import { request } from 'node:http';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startTarget } from '../../support/shared-cluster.ts';
import { DATABASES, startCluster } from '../../support/cluster.ts';

describe('a token that ends', () => {
  test.each([
    ['is revoked', undefined, (cluster) => cluster.api('DELETE', '/tokens/shop')],
    ['expires', '8s', () => {}],
  ])('because it %s is dropped by a waiting client, an HTTP agent and the API', async (_, expiresIn, end) => {
    const cluster = await startCluster({ database: DATABASES.at(-1), controllers: 2, workers: 1 });
    onTestFinished(() => cluster.destroy());
    await cluster.save({ name: 'plain' }, { name: 'web', agent: { type: 'http', path: '/web' } });
    const leader = await cluster.getLeader();
    const { url } = cluster.controllers.find((node) => node !== leader)!;
    const { token } = await cluster.api('POST', '/tokens', { name: 'shop', role: 'operator', expiresIn });
    const headers = { authorization: `Bearer ${token}` };
    const getStatuses = async () => [
      (await cluster.fetch('/web', { url: cluster.workers[0].url, method: 'POST', body: 'x', headers })).status,
      (await cluster.fetch('/api/session', { url, headers })).status,
    ];
    const client = await cluster.createClient({ url, token });
    const waiting = client.run('plain', 'x', { delay: '1h' }).catch((error) => error);
    await client.submit('plain', 'x');
    expect(await getStatuses()).toEqual([200, 200]);

    await end(cluster);
    expect(await waiting).toMatchObject({ status: 401 });
    await expect.poll(getStatuses, { timeout: 1000 }).toEqual([401, 401]);
  });

  test('gets no result of a call that waited, and changes nothing with a body that came late', async () => {
    const cluster = await startCluster({ database: DATABASES.at(-1), workers: 1 });
    onTestFinished(() => cluster.destroy());
    await cluster.save({ name: 'late', route: { labels: ['late'] } });
    const held = 'export async function command({ args }) { await fetch(args.url); }';
    await cluster.api('PUT', '/modules/held', held);
    const released = Promise.withResolvers<void>();
    const blockingServer = await startTarget(() => released.promise);
    const run = await cluster.api('POST', '/cluster/commands/held', {
      role: 'worker',
      args: { url: blockingServer.url },
    });
    const id = await cluster.submit('late', 'first');
    const { token } = await cluster.api('POST', '/tokens', { name: 'leaver', role: 'admin' });
    const headers = { authorization: `Bearer ${token}` };
    await cluster.fetch('/api/session', { headers });

    // The controller sends 100 Continue on receiving a request, and authorizes a cached token in the same tick.
    async function startRequest(method, path) {
      const call = request(`${cluster.url}/api${path}`, { method, headers: { ...headers, expect: '100-continue' } });
      const status = once(call, 'response').then(([response]) => response.resume().statusCode);
      await once(call, 'continue');
      return { call, status };
    }
    const calls = await Promise.all([
      startRequest('POST', '/profiles/late/jobs?wait=2m'),
      startRequest('GET', `/jobs/${id}?wait=2m`),
      startRequest('GET', `/cluster/runs/${run.id}?wait=2m`),
      startRequest('POST', '/tokens'),
    ]);
    for (const { call } of calls.slice(0, 3)) call.end();
    await expect.poll(() => cluster.listJobs('profile=late')).toHaveLength(2);

    await cluster.api('DELETE', '/tokens/leaver');
    calls[3].call.end(JSON.stringify({ name: 'heir', role: 'admin' }));
    released.resolve(200);
    await cluster.startNode('worker', { labels: 'late' });
    expect(await Promise.all(calls.map(({ status }) => status))).toEqual([401, 401, 401, 401]);
    expect((await cluster.api('GET', '/tokens')).items.map(({ name }) => name)).not.toContain('heir');
  });
});
