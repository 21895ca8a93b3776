import { readdir, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connectTransport } from '@yardmaster/protocol/transport';
import { openStore } from '@yardmaster/store';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Keyring } from '../../../packages/node/src/security/keyring.ts';
import { DATABASES, PASSWORD, SECRET, startCluster } from '../../support/cluster.ts';

const NEW_SECRET = 'the-next-cluster-secret-0123456789abcdef';
const VALUE = 'partner-key-4711';
const hook = {
  name: 'hook',
  agent: {
    type: 'http',
    path: '/hook',
    reply: { headers: { 'x-key': '${secrets.partner}' }, body: 'key ${secrets.partner}' },
  },
};
const filed = { name: 'filed', responses: [{ type: 'file', directory: 'out', name: '${job.id}.txt' }] };

async function callHook(cluster, key, path = '/hook', url = cluster.workers[0].url) {
  const response = await cluster.fetch(path, { url, method: 'POST', body: 'x', headers: { 'idempotency-key': key } });
  return [response.status, response.headers.get('x-key'), await response.text()];
}
const REPLY = [200, VALUE, `key ${VALUE}`];

async function startTestCluster(options) {
  const cluster = await startCluster(options);
  onTestFinished(() => cluster.destroy());
  await cluster.api('PUT', '/secrets/partner', VALUE);
  await cluster.save(hook, filed);
  return cluster;
}

async function restart(node, settings = {}) {
  await node.stop();
  Object.assign(node.settings, settings);
  await node.start();
}

/** Runs each callback in a loop until `stop`, which rejects if any of them failed. */
function startLoad(...works) {
  let isOn = true;
  const running = Promise.all(
    works.map(async (work) => {
      for (let round = 0; isOn; round++) await Promise.all([work(round), sleep(20)]);
    }),
  );
  running.catch(() => {});
  return { stop: () => ((isOn = false), running) };
}

describe.each(DATABASES)('the cluster secret on %s', (database) => {
  test('is rotated under load: no call fails, nothing is lost, and the old one opens nothing', async () => {
    const cluster = await startTestCluster({ database, controllers: 2, workers: 1 });
    const rotate = () => cluster.api('POST', '/cluster/rotate-secret');
    const body = JSON.stringify({ user: 'admin', password: PASSWORD });
    const login = await fetch(`${cluster.url}/api/session`, { method: 'POST', body });
    const cookie = login.headers.get('set-cookie')!.split(';')[0];
    expect(await callHook(cluster, 'before')).toEqual(REPLY);
    await expect(rotate()).rejects.toThrow('the leader has no new secret');

    const client = await cluster.createClient();
    const ids: string[] = [];
    const submit = async (input) => ids.push((await client.submit('filed', input)).id);
    const clientLoad = startLoad(
      () => submit('small'),
      () => Promise.all([submit(Buffer.alloc(300_000, 'x')), sleep(500)]),
    );
    const both = { secret: NEW_SECRET, oldSecret: SECRET };
    for (const controller of cluster.controllers) await restart(controller, both);
    await expect(rotate()).rejects.toThrow("the leader's new secret is missing on worker-1");
    const [worker] = cluster.workers;
    await restart(worker, { ...both, join: `127.0.0.1:${cluster.controllers[0].messagePort}` });

    const leader = (await cluster.getLeader())!;
    const backup = cluster.controllers.find((node) => node !== leader)!;
    const post = (path, input) => cluster.fetch(`/api${path}`, { url: backup.url, method: 'POST', body: input });
    const httpLoad = startLoad(
      async () => ids.push((await (await post('/profiles/filed/jobs', 'passed on')).json()).id),
      async (round) => expect(await callHook(cluster, `during ${round}`)).toEqual(REPLY),
      (round) => cluster.api('PUT', `/secrets/s${round % 5}`, `value ${round}`),
    );
    const connectWithSecret = (secret) =>
      connectTransport(`127.0.0.1:${leader.messagePort}`, {
        key: new Keyring(secret).getKey('link'),
        idleTimeoutMs: 600_000,
      });
    const oldLink = await connectWithSecret(SECRET);
    const { epoch } = await cluster.api('GET', '/cluster');
    await rotate();
    await oldLink.closed;
    // The load continues until after the connections between nodes are closed.
    const partial = ids.length;
    await expect.poll(() => ids.length).toBeGreaterThan(partial + 150);
    await expect(connectWithSecret(SECRET)).rejects.toThrow('has another cluster secret');
    await Promise.all([httpLoad.stop(), clientLoad.stop()]);

    const listDeliveredFiles = async () => Object.keys(await cluster.readDirectory('out')).sort();
    await expect.poll(listDeliveredFiles).toEqual(ids.map((id) => `${id}.txt`).sort());
    expect((await cluster.api('GET', '/cluster')).epoch).toBe(epoch);
    expect((await fetch(`${backup.url}/api/session`, { headers: { cookie } })).status).toBe(200);

    const store = await openStore({
      database: String(cluster.settings.database ?? join(cluster.data, 'yardmaster.db')),
      data: cluster.data,
      role: 'worker',
    });
    const [{ source }] = await store.definitions.listVersions('secret', 'partner', 1).finally(() => store.close());
    expect(new Keyring(NEW_SECRET).decrypt('secret', source)).toBe(VALUE);
    expect(() => new Keyring(SECRET).decrypt('secret', source)).toThrow('another cluster secret');

    await expect(cluster.startNode('worker')).rejects.toThrow(/wrong cluster secret.*has been rotated/);
    const { url } = await cluster.startNode('worker', { secret: NEW_SECRET });
    for (const key of ['before', 'after']) expect(await callHook(cluster, key, '/hook', url)).toEqual(REPLY);
  });
});

test('a generated secret is rotated by renaming its file, again and again', async () => {
  const cluster = await startTestCluster({ workers: 1, settings: { secret: undefined } });
  const file = join(cluster.data, 'secret');
  for (const round of [1, 2]) {
    expect(await callHook(cluster, `round ${round}`)).toEqual(REPLY);
    await rename(file, `${file}.old`);
    for (const node of cluster.nodes) await restart(node);
    await cluster.api('POST', '/cluster/rotate-secret');
    await rm(`${file}.old`);
  }
  await restart(cluster.workers[0]);
  for (const round of [1, 2, 3]) expect(await callHook(cluster, `round ${round}`)).toEqual(REPLY);
});

test("an HTTP agent's reply that names a secret is never stored in clear", async () => {
  const cluster = await startTestCluster({ workers: 1 });
  await cluster.save({ ...filed, name: 'delivering', agent: { ...hook.agent, path: '/delivering' } });
  for (const path of ['/hook', '/delivering', '/hook', '/delivering'])
    expect(await callHook(cluster, 'same', path)).toEqual(REPLY);
  await expect.poll(async () => (await cluster.getStats()).succeeded).toBe(2);
  const files = (await readdir(cluster.data)).filter((name) => name.startsWith('yardmaster.db'));
  const stored = Buffer.concat(await Promise.all(files.map((name) => readFile(join(cluster.data, name)))));
  const found = ['delivering', VALUE, btoa(`key ${VALUE}`)].map((text) => stored.includes(text));
  expect(found).toEqual([true, false, false]);
});
