import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { request, type IncomingMessage } from 'node:http';
import { describe, expect, test } from 'vitest';
import { shareCluster, startBlockingServer } from '../../support/shared-cluster.ts';
import { PASSWORD, type Cluster } from '../../support/cluster.ts';

/** Far more than the socket buffers between a controller and its caller hold. */
const PAYLOAD_BYTES = 64 * 1024 * 1024;

/** Reads `response` until it ends or is cut off. */
async function countBytes(response: IncomingMessage) {
  let byteCount = 0;
  response.on('data', (chunk) => (byteCount += chunk.length)).on('error', () => {});
  await new Promise((resolve) => response.on('close', resolve));
  return byteCount;
}

describe('a request that outlasts its credentials', () => {
  let cluster: Cluster, jobId: string;
  let credentialCount = 0;
  const payload = Buffer.alloc(PAYLOAD_BYTES, randomBytes(1024));
  shareCluster({ controllers: 2, workers: 1 }, async (started) => {
    cluster = started;
    await cluster.save({ name: 'copy' }, { name: 'echo', agent: { type: 'http', path: '/echo' } });
    jobId = (await cluster.run('copy', payload)).id;
  });

  async function createToken() {
    const name = `token-${credentialCount++}`;
    const { token } = await cluster.api('POST', '/tokens', { name, role: 'operator' });
    return { headers: { authorization: `Bearer ${token}` }, revoke: () => cluster.api('DELETE', `/tokens/${name}`) };
  }

  async function createSession(rights = { role: 'operator' } as object) {
    const name = `user-${credentialCount++}`;
    await cluster.api('POST', '/users', { name, password: PASSWORD, ...rights });
    const login = await cluster.fetch('/api/session', { method: 'POST', body: { user: name, password: PASSWORD } });
    const cookie = login.headers.get('set-cookie')!.split(';')[0];
    return { name, headers: { cookie, 'x-csrf-token': (await login.json()).csrfToken } };
  }

  /** Starts a download, and calls `revoke` before it reads the body. */
  async function expectCutOff(url: string, headers: object, revoke: () => Promise<unknown>, body?: Buffer) {
    const [response] = await once(request(url, { method: body ? 'POST' : 'GET', headers }).end(body), 'response');
    expect(response.statusCode).toBe(200);
    await revoke();
    expect(await countBytes(response)).toBeLessThan(PAYLOAD_BYTES / 2);
    expect(response.complete).toBe(false);
  }

  test.each([0, 1])('a download through controller %i ends with its token', async (index) => {
    const { headers, revoke } = await createToken();
    await expectCutOff(`${cluster.controllers[index].url}/api/jobs/${jobId}/input`, headers, revoke);
  });

  test.each([
    ['logs out', ({ headers }) => fetch(`${cluster.url}/api/session`, { method: 'DELETE', headers })],
    ['is deleted', ({ name }) => cluster.api('DELETE', `/users/${name}`)],
    ['becomes a viewer', ({ name }) => cluster.api('PATCH', `/users/${name}`, { role: 'viewer' })],
  ])('a download ends when its user %s', async (_, revoke) => {
    const session = await createSession();
    await expectCutOff(`${cluster.url}/api/jobs/${jobId}/output`, session.headers, () => revoke(session));
  });

  test("an HTTP agent's reply ends with its token", async () => {
    const { headers, revoke } = await createToken();
    await expectCutOff(`${cluster.workers[0].url}/echo`, headers, revoke, payload);
  });

  test('an HTTP agent sends no result to a token that was revoked during the conversion', async () => {
    const barrier = await startBlockingServer();
    await cluster.save({ name: 'slow', agent: { type: 'http', path: '/slow' }, steps: [barrier.step] });
    const { headers, revoke } = await createToken();
    const answer = cluster.fetch('/slow', { url: cluster.workers[0].url, method: 'POST', body: { n: 1 }, headers });
    await barrier.received(1);
    await revoke();
    barrier.open();
    expect((await answer).status).toBe(401);
  });

  test.each([
    ['the API', () => `${cluster.url}/api/profiles/copy/jobs`, 10],
    ['an HTTP agent', () => `${cluster.workers[0].url}/echo`, 10],
    ["the client's upload", () => `${cluster.url}/api/payloads`, 300_000],
  ])('%s refuses a body that is completed after the revocation', async (_, getUrl, size) => {
    const { headers, revoke } = await createToken();
    const upload = request(getUrl(), { method: 'POST', headers: { ...headers, 'content-length': size } });
    await new Promise((resolve) => upload.write('x', resolve));
    await revoke();
    const [response] = await once(upload.end('x'.repeat(size - 1)), 'response');
    expect(response.resume().statusCode).toBe(401);
  });

  test('a submitter who loses a profile during a wait gets no result', async () => {
    const barrier = await startBlockingServer();
    await cluster.save({ name: 'awaited', steps: [barrier.step] });
    const { name, headers } = await createSession({ role: 'submitter', profiles: ['awaited'] });
    const answer = fetch(`${cluster.url}/api/profiles/awaited/jobs?wait=50s`, { method: 'POST', body: '{}', headers });
    await barrier.received(1);
    await cluster.api('PATCH', `/users/${name}`, { profiles: ['copy'] });
    barrier.open();
    expect((await answer).status).toBe(403);
  });
});
