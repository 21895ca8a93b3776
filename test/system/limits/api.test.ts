import { once } from 'node:events';
import { join } from 'node:path';
import { CLIENT_PATH, pack } from '@yardmaster/protocol';
import { openStore } from '@yardmaster/store';
import { describe, expect, onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import { createZip } from '../../../packages/formats/src/archive/archive.test-support.ts';
import { PASSWORD, TOKEN } from '../../support/cluster.ts';
import { openRawConnection } from '../../support/raw-connection.ts';
import { startApplication } from '../../support/operations.ts';
import { shareCappedCluster } from './capped-cluster.ts';
import { testTruncation, testBoundary, testLimit, createArray, createText } from './table.ts';

let cluster;
const api = (...call) => cluster.api(...call);
let named = 0;

/** Saves a profile under a new name, and resolves with its job. Rejects if that fails. */
async function run(profile, input: unknown = '{}') {
  const name = `profile-${++named}`;
  await cluster.save({ name, read: { format: 'json' }, ...profile });
  const job = await cluster.run(name, input);
  if (job.status !== 'succeeded') throw new Error(job.error.message);
  return job;
}

/** Rejects if a job of the chain fails before it has this many. */
async function runChain(profile, length, input = '{}') {
  await cluster.save(profile);
  await cluster.submit(profile.name, input);
  const isChainComplete = async () => {
    const { succeeded, failed } = await cluster.getStats(profile.name);
    return failed > 0 || succeeded >= length;
  };
  await expect.poll(isChainComplete).toBe(true);
  const [failed] = await cluster.listJobs(`profile=${profile.name}&status=failed`);
  if (failed) throw new Error(failed.error.message);
}

describe('requests', () => {
  shareCappedCluster({ settings: { maxUpload: 2, maxConnections: 150 } }, async (started) => {
    cluster = started;
    await cluster.save({ name: 'plain' }, { name: 'web', agent: { type: 'http', path: '/web', reply: 'accepted' } });
  });
  const submit = (query = '', headers = {}) => api('POST', `/profiles/plain/jobs?${query}`, 'x', headers);
  const createToken = (fields) => api('POST', '/tokens', { name: `token-${++named}`, role: 'submitter', ...fields });

  testBoundary('An input sent over HTTP', async () => {
    const doors = [
      [cluster.url, '/api/profiles/plain/jobs', 202],
      [cluster.url, '/api/payloads', 201],
      [cluster.workers[0].url, '/web', 202],
    ];
    for (const [url, path, accepted] of doors) {
      for (const frame of [(bytes) => bytes, (bytes) => new Blob([bytes]).stream()]) {
        const send = async (size) =>
          (await cluster.fetch(path, { url, method: 'POST', body: frame(Buffer.alloc(size)) })).status;
        expect([await send(2 ** 21), await send(2 ** 21 + 1)], path).toEqual([accepted, 413]);
      }
    }
  });

  testLimit(
    'The URL and headers of a request',
    /431/,
    async (size) => {
      const head = `GET /health HTTP/1.1\r\nhost: a\r\nconnection: close\r\nfill: ${createText(size)}\r\n\r\n`;
      const answer = await openRawConnection(cluster.url, head).closed;
      if (!answer.startsWith('HTTP/1.1 200')) throw new Error(answer);
    },
    { roughly: true },
  );
  testLimit('An API body that has no limit of its own', /413/, (size) =>
    api('POST', '/tokens', `{"name":"token-${++named}","role":"viewer"}`.padEnd(size)),
  );
  testLimit("An input's name", /400.*1000/, (size) => submit(`name=${createText(size)}`));
  testLimit('An idempotency key', /400.*1000/, (size) => submit('', { 'idempotency-key': createText(size) }));
  testLimit('An idempotency key', /400.*1000/, async (size) => {
    const headers = { 'idempotency-key': createText(size) };
    const answer = await cluster.fetch('/web', { url: cluster.workers[0].url, method: 'POST', body: 'x', headers });
    if (!answer.ok) throw new Error(await answer.text());
  });
  testLimit('A delay', /400/, (size) => submit('', { 'yardmaster-delay': `${size}d` }));
  testLimit('`?wait=`', /at most 1h/, (size) => submit(`wait=${size}m`));
  testLimit('Items in a page of a list', /400.*1000/, (size) => api('GET', `/jobs?limit=${size}`));
  testLimit('A password', /400.*1024/, (size) =>
    api('POST', '/users', { name: `u${size}`, role: 'viewer', password: createText(size) }),
  );
  testLimit("A user's or a token's name", /up to 128/, (size) => createToken({ name: createText(size) }));
  testLimit('Profiles of a submitter', /400.*1000/, (size) =>
    createToken({ profiles: createArray(size, (index) => `p${index}`) }),
  );
  testLimit("A token's life", /at most 36500d/, (size) => createToken({ expiresIn: `${size}d` }));

  testLimit("A client's frame", /the connection was closed/, async (size) => {
    const socket = new WebSocket(cluster.url.replace('http', 'ws') + CLIENT_PATH, {
      headers: { authorization: `Bearer ${TOKEN}` },
    });
    onTestFinished(() => socket.terminate());
    await once(socket, 'open');
    const packHello = (fill) => pack({ type: 'hello', session: createText(20), fill: Buffer.alloc(fill) });
    socket.on('error', () => {}).send(packHello(size - (packHello(100_000).length - 100_000)));
    await new Promise((resolve, reject) =>
      socket.on('message', resolve).on('close', () => reject(new Error('the connection was closed'))),
    );
  });

  testBoundary('Wrong passwords for one user from one address, in 5 minutes', async (maxAttempts) => {
    const logIn = async (password) =>
      (await cluster.fetch('/api/session', { method: 'POST', body: { user: 'admin', password } })).status;
    for (let size = 0; size < maxAttempts; size++) expect(await logIn('wrong')).toBe(401);
    expect(await logIn(PASSWORD)).toBe(429);
  });

  // Calls the store directly, which avoids password hashing and accepts any client address.
  async function attemptRepeatedly(maxAttempts, attempt) {
    const store = await openStore({
      database: join(cluster.data, 'yardmaster.db'),
      data: cluster.data,
      role: 'worker',
    });
    onTestFinished(() => store.close());
    for (let size = 0; size < maxAttempts; size++) expect(await store.logins.recordAttempt(...attempt(size))).toBe(0);
    expect(await store.logins.recordAttempt(...attempt(maxAttempts))).toBeGreaterThan(0);
  }
  testBoundary('Wrong passwords from one address, in 5 minutes', (maxAttempts) =>
    attemptRepeatedly(maxAttempts, (size) => [`user-${size}`, 'one address']),
  );
  testBoundary('Wrong passwords for one user, in 5 minutes', (maxAttempts) =>
    attemptRepeatedly(maxAttempts, (size) => ['one user', `address ${size}`]),
  );

  testLimit("A definition's name", /up to 64/, (size) => cluster.save({ name: createText(size) }));
  testLimit("A connection's source", /413/, (size) =>
    api('PUT', '/connections/erp', 'name: erp\ntype: http\noptions: { url: "http://127.0.0.1" }\n#'.padEnd(size, 'x')),
  );
  testLimit('A secret', /413/, (size) => api('PUT', '/secrets/large', createText(size)));
  testLimit('A module', /413/, (size) => api('PUT', '/modules/large', 'export const a = 1; //'.padEnd(size, 'x')));
  testLimit('A code table', /413/, (size) =>
    api(
      'PUT',
      '/tables/large',
      `code,name\n${createArray(8000, (index) => `${index},${createText(1000)}\n`).join('')}z,`.padEnd(size, 'x'),
    ),
  );
  testLimit('Definitions in one `apply`', /400.*4000/, (size) => {
    const definitions = createArray(size, (index) => ({
      kind: 'profile',
      name: `p${index}`,
      source: `name: p${index}`,
    }));
    return api('POST', '/apply', { definitions, dryRun: true });
  });
  testLimit('The body of one `apply`', /413/, (size) => api('POST', '/apply', '{"definitions":[]}'.padEnd(size)));
  testLimit('A sample for a preview', /may have 8 MiB/, (size) =>
    api('POST', '/authoring/preview', { source: 'name: a', sample: { text: createText(size) } }),
  );

  testLimit('A message sent through the API', /413/, (size) =>
    api('POST', `/messages/m${size}`, `"${createText(size - 2)}"`),
  );
  testLimit('The time for which a message is kept', /at most 3650d/, (size) =>
    api('POST', `/messages/k${size}?keep=${size}d`, '1'),
  );
  testLimit('A key of the shared state', /1 to 500/, (size) => api('PUT', `/state/${createText(size)}`, '1'));
  testLimit('A value of the shared state, as JSON', /at most 64 KB/, (size) =>
    api('PUT', '/state/large', `"${createText(size - 2)}"`),
  );
  testLimit('The `ttl` of such a value', /at most 3650d/, (size) => api('PUT', `/state/lasting?ttl=${size}d`, '1'));
  testLimit("The result of a node's command, as JSON", /larger than 64 KiB/, async (size) => {
    await api('PUT', '/modules/echo', `export function command() { return 'x'.repeat(${size - 2}); }`);
    const { nodes } = await api('POST', '/cluster/commands/echo?wait=50s', { role: 'worker' });
    if (nodes[0].state !== 'done') throw new Error(nodes[0].error);
  });

  testLimit('Depth of a chain', /more than 100 jobs deep/, (size) => {
    const responses = [{ type: 'profile', profile: `deep-${size}`, when: `record.n < ${size}` }];
    return runChain(
      { name: `deep-${size}`, read: { format: 'json' }, steps: [{ map: { n: 'record.n + 1' } }], responses },
      size,
      '{"n":0}',
    );
  });
  testBoundary('Depth of a chain that doubles on every round', async (depth) => {
    await cluster.save({ name: 'twice', responses: createArray(2, () => ({ type: 'profile', profile: 'twice' })) });
    await cluster.submit('twice', 'x');
    await expect.poll(() => cluster.getStats('twice')).toMatchObject({ succeeded: 2 ** depth - 1, failed: 2 ** depth });
  });
  testLimit('Zip archives inside each other', /nested more than 2/, async (size) => {
    let input = Buffer.from('text');
    for (let level = 0; level < size; level++) input = await createZip({ [level ? 'inner.zip' : 'a.txt']: input });
    await runChain({ name: `zips-${size}`, read: { format: 'text', wrapper: 'zip' } }, size + 1, input);
  });
  testLimit('Nesting of `call` steps', /more than 10 deep/, async (size) => {
    const createCallSteps = (index) => ({
      steps: index < size ? [{ call: { profile: `called-${size}-${index + 1}` } }] : [],
    });
    await cluster.save(
      ...createArray(size, (index) => ({ name: `called-${size}-${index + 1}`, ...createCallSteps(index + 1) })),
    );
    await run(createCallSteps(0));
  });
  const message = (key) => ({ responses: [{ type: 'message', key }] });
  testLimit(
    'The data of a task, a wait or a message',
    /1 MB/,
    (size) => run(message('large'), `{"a":"${createText(size)}"}`),
    {
      roughly: true,
    },
  );
  testLimit('The key of a wait or a message', /longer than 200/, (size) =>
    run(message('${record.key}'), { key: createText(size) }),
  );
  testLimit('The key of `orderBy`', /longer than 200/, (size) => run({ orderBy: `'${createText(size)}'` }));

  async function createTask(field, size) {
    const { id } = await run(
      { responses: [{ type: 'task', title: 'Check', [field]: '${record.text}' }] },
      { text: createText(size) },
    );
    const { items } = await api('GET', '/tasks');
    return (await api('GET', `/tasks/${items.find((task) => task.id.startsWith(`${id}.`)).id}`))[field].length;
  }
  testTruncation("A task's title", (size) => createTask('title', size));
  testTruncation("A task's description", (size) => createTask('description', size));

  const getBusinessKeys = async (values) =>
    (await cluster.getJob((await run({ keys: { order: 'record.values' } }, { values })).id)).keys.order ?? [];
  testTruncation(
    'Values of a business key in one job',
    async (size) => (await getBusinessKeys(createArray(size, String))).length,
  );
  testBoundary('A value of a business key', async (size) =>
    expect([await getBusinessKeys([createText(size)]), await getBusinessKeys([createText(size + 1)])]).toEqual([
      [createText(size)],
      [],
    ]),
  );

  testBoundary('Unfinished jobs on one worker whose HTTP agents reply with output', async (maxAttempts) => {
    const silent = await startApplication(() => {});
    onTestFinished(silent.close);
    const responses = [{ type: 'http', url: `http://127.0.0.1:${silent.port}`, timeout: '10m' }];
    await cluster.save({
      name: 'held',
      timeout: '10m',
      agent: { type: 'http', path: '/held' },
      responses,
    });
    const send = async () => {
      const answer = await cluster.fetch('/held', { url: cluster.workers[0].url, method: 'POST', body: 'x' });
      return (await answer.text(), answer.status);
    };
    for (let sent = 0; sent < maxAttempts; sent += 32)
      expect(new Set(await Promise.all(createArray(32, send)))).toEqual(new Set([200]));
    expect(await send()).toBe(429);
  });
});

describe('connections', () => {
  shareCappedCluster({ workers: 0, settings: { maxConnections: 20 } }, (started) => (cluster = started));

  testBoundary('Connections to one HTTP port', async () => {
    const ask = () => openRawConnection(cluster.url, 'GET /health HTTP/1.1\r\nhost: a\r\n\r\n');
    const held = createArray(20, ask);
    await expect.poll(() => held.filter(({ getReceived }) => getReceived().includes('200 OK')).length).toBe(20);
    expect(await ask().closed).toBe('');
    for (const { socket } of held) socket.destroy();
    await expect.poll(() => cluster.controllers[0].getHealthStatus()).toBe(200);
  });

  testBoundary('Calls of one client that wait for their jobs', async (maxAttempts) => {
    await cluster.save({ name: 'plain' });
    const client = await cluster.createClient();
    const refused = [];
    for (let size = 0; size < maxAttempts; size++) client.run('plain', '').catch((error) => refused.push(error));
    await expect
      .poll(async () => (await cluster.getStats()).queued, { timeout: 120_000 })
      .toBeGreaterThanOrEqual(maxAttempts);
    await expect(client.run('plain', '')).rejects.toMatchObject({ status: 429 });
    expect(refused).toEqual([]);
  });
});
