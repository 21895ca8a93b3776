import { describe, expect, test } from 'vitest';
import { MemoryDeliveryHost } from '../memory.test-support.ts';
import { httpResponse } from './response.ts';
import { startHttpServer } from './server.test-support.ts';

const send = (options, body = 'x', deliveryHost = new MemoryDeliveryHost()) =>
  deliveryHost.deliver(httpResponse, options, { body });
const getDeliveryError = (options) =>
  send(options).then(
    () => expect.unreachable(),
    (error) => error,
  );
const renderTemplate = (option, template, value) =>
  template
    .split('${v}')
    .reduce((before, text) => before + httpResponse.templates[option](String(value), before) + text);

test('sends the output with its type and key, and gives the reply', async () => {
  const { url, seen } = await startHttpServer(() => ({
    status: 201,
    headers: { 'content-type': 'application/json', 'set-cookie': 'a=b' },
    body: '{"id":9007199254740993,"qty":2}',
  }));
  const job = new MemoryDeliveryHost().job(
    httpResponse,
    { url: `${url}/v1/?a=%20`, path: '/orders', query: { q: 'x&y' }, headers: { 'X-Plant': 'Köln €' } },
    { body: 'id\n', mediaType: 'text/csv' },
  );
  const { note, reply } = await job.deliver();
  expect(seen).toMatchObject([
    {
      method: 'POST',
      url: '/v1/orders?a=%20&q=x%26y',
      body: 'id\n',
      headers: { 'content-type': 'text/csv', 'idempotency-key': job.key },
    },
  ]);
  expect(Buffer.from(String(seen[0].headers['x-plant']), 'latin1').toString()).toBe('Köln €');
  expect(note).toBe(`POST ${url}: 201 Created`);
  expect(reply).toMatchObject({ status: 201, body: { id: '9007199254740993', qty: 2 } });
  expect(reply.headers).not.toHaveProperty('set-cookie');
});

test('truncates a long reply', async () => {
  const { url } = await startHttpServer(() => ({ body: 'x'.repeat(1_000_000) }));
  expect((await send({ url })).reply).toMatchObject({ body: 'x'.repeat(65_536), truncated: true });
});

test.each([
  [400, true, false],
  [404, true, false],
  [401, false, false],
  [429, false, false],
  [500, false, false],
  [503, false, true],
])('status %i is permanent: %s, down: %s', async (status, permanent, down) => {
  const { url } = await startHttpServer(() => ({ status, headers: { 'retry-after': '7' }, body: 'the\nreason' }));
  expect(await getDeliveryError({ url })).toMatchObject({
    message: expect.stringMatching(`${status} .*: the reason$`),
    advice: { permanent, down, retryAfterMs: 7000 },
  });
  expect((await send({ url, accept: [status] })).reply.status).toBe(status);
});

test('distinguishes a timeout from an unreachable server', async () => {
  const { url, close } = await startHttpServer(() => new Promise(() => {}));
  expect((await getDeliveryError({ url, timeout: '50ms' })).advice).toEqual({ down: false, permanent: false });
  close();
  expect((await getDeliveryError({ url })).advice).toEqual({ down: true, permanent: false });
});

describe('data', () => {
  test('stays within its segment or query value', async () => {
    const { url, seen } = await startHttpServer();
    await send({ url: renderTemplate('url', `${url}/a/\${v}?q=\${v}`, '../b?c#d&e=ü') });
    expect(seen[0].url).toBe('/a/..%2Fb%3Fc%23d%26e%3D%C3%BC?q=..%2Fb%3Fc%23d%26e%3D%C3%BC');
    for (const v of ['..', '.', ''])
      expect(() => renderTemplate('url', `${url}/a/\${v}`, v)).toThrow('cannot be a segment');
    expect(() => renderTemplate('path', '${v}${v}', '.')).toThrow('cannot be a segment');
    expect(() => renderTemplate('headers.*', '${v}', 'a\r\nX: b')).toThrow('control character');
  });

  test('chooses no host that the profile does not list', async () => {
    const { url, host, port, seen } = await startHttpServer();
    for (const renderedUrl of [
      renderTemplate('url', '${v}', url),
      renderTemplate('url', 'http://127.0.0.1:${v}/', port),
      renderTemplate('url', `http://127.0.0.\${v}:${port}`, 1),
    ]) {
      expect(await getDeliveryError({ url: renderedUrl })).toMatchObject({
        name: 'DataError',
        message: expect.stringContaining('list it in "hosts"'),
      });
      await send({ url: renderedUrl, hosts: [host] });
    }
    expect(seen).toHaveLength(3);
    expect(() => renderTemplate('url', `${url}\${v}`, '@other')).toThrow('part of a host name');
  });
});

describe('credentials', () => {
  test.each([
    [{ type: 'basic', user: 'yard', password: 'sésame-1' }, 'authorization', 'Basic eWFyZDpzw6lzYW1lLTE='],
    [{ type: 'bearer', token: 'sesame-2' }, 'authorization', 'Bearer sesame-2'],
    [{ type: 'header', name: 'X-Api', value: 'sesame-3' }, 'x-api', 'sesame-3'],
  ])('%o are sent, and never quoted', async (auth, header, value) => {
    const { url, seen } = await startHttpServer(({ headers, query }) => ({
      status: 403,
      body: `no ${String(headers[header])} ${query.api_key}`,
    }));
    const { message } = await getDeliveryError({ url: `${url}/sesame-4?api_key=sesame-5`, auth });
    expect(seen[0].headers[header]).toBe(value);
    expect(message).toMatch(/Forbidden: no (\w+ )?\*\*\* \*\*\*$/);
    expect(message).not.toContain('sesame');
  });

  test('follow a redirect only within their origin, and a long body is sent again', async () => {
    const otherServer = await startHttpServer();
    const originServer = await startHttpServer(({ url }) => ({
      status: 307,
      headers: { location: url === '/' ? '/next' : otherServer.url },
    }));
    const options = { url: originServer.url.replace('//', '//yard:p%40ss@'), headers: { 'X-Key': 'k' } };
    expect((await getDeliveryError(options)).message).toContain(`list ${otherServer.host} in "hosts"`);
    expect(otherServer.seen).toEqual([]);
    await send({ ...options, hosts: [otherServer.host] }, 'y'.repeat(400_000));
    expect(originServer.seen.at(-1)).toMatchObject({
      url: '/next',
      headers: { authorization: `Basic ${btoa('yard:p@ss')}`, 'x-key': 'k' },
    });
    expect(otherServer.seen[0].body).toHaveLength(400_000);
    expect(Object.keys(otherServer.seen[0].headers).filter((name) => /authorization|x-key/.test(name))).toEqual([]);
  });

  test('of OAuth 2 are fetched once for many jobs, and again when the token is rejected', async () => {
    let [issued, valid] = [0, 1];
    const issuer = await startHttpServer(() => ({ body: { access_token: `t${++issued}`, expires_in: '3600' } }));
    const api = await startHttpServer(({ headers }) => ({
      status: headers.authorization === `Bearer t${valid}` ? 200 : 401,
    }));
    const options = {
      url: api.url,
      auth: { type: 'oauth2', tokenUrl: issuer.url, clientId: 'id', clientSecret: 'a:b+', scope: 'x y' },
    };
    const deliveryHost = new MemoryDeliveryHost();
    for (valid of [1, 2]) await Promise.all(Array.from({ length: 5 }, () => send(options, 'x', deliveryHost)));
    expect(issued).toBe(2);
    expect(issuer.seen[0]).toMatchObject({
      body: 'grant_type=client_credentials&scope=x+y',
      headers: { authorization: `Basic ${btoa('id:a%3Ab%2B')}` },
    });
  });
});

test.each([
  [302, 'does not carry a POST'],
  [308, 'after 5 redirects'],
])('a redirect with %i fails the delivery', async (status, message) => {
  const { url } = await startHttpServer(() => ({ status, headers: { location: '/login' } }));
  expect((await getDeliveryError({ url })).message).toContain(message);
});
