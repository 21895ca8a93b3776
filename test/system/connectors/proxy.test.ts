import { readFileSync } from 'node:fs';
import { createServer, request as sendRequest } from 'node:http';
import { connect } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { connections } from '../../../packages/connectors/src/connectors.ts';
import { httpResponse } from '../../../packages/connectors/src/http/response.ts';
import { startHttpServer } from '../../../packages/connectors/src/http/server.test-support.ts';
import { MemoryDeliveryHost } from '../../../packages/connectors/src/memory.test-support.ts';
import { listenOnLoopback } from '../../support/loopback.ts';
import { createCertificate, findFreePort, createTempDirectory } from '../../support/servers.ts';

function setProxyEnvironment(variables) {
  for (const name of ['http_proxy', 'https_proxy', 'no_proxy']) {
    vi.stubEnv(name, undefined);
    vi.stubEnv(name.toUpperCase(), undefined);
  }
  for (const [name, value] of Object.entries<string>(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** A forward proxy that requires a login. */
async function startProxy() {
  const requests: string[] = [];
  const isAuthorized = ({ headers }) => headers['proxy-authorization'] === `Basic ${btoa('yard:p@ss')}`;
  const server = createServer((request, response) => {
    if (!isAuthorized(request)) return void response.writeHead(407).end();
    const { method, url, headers } = request;
    requests.push(`${method} ${new URL(url!).host}`);
    request.pipe(
      sendRequest(url!, { method, headers }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
      ),
    );
  });
  server.on('connect', (request, socket) => {
    if (!isAuthorized(request)) return void socket.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
    requests.push(`CONNECT ${request.url}`);
    const target = connect(Number(request.url!.split(':')[1]), '127.0.0.1', () => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(target).pipe(socket);
    });
    target.on('error', () => socket.destroy());
    socket.on('error', () => target.destroy());
  });
  const host = `127.0.0.1:${await listenOnLoopback(server)}`;
  onTestFinished(() => server.close().closeAllConnections());
  return { requests, host, url: `http://yard:p%40ss@${host}` };
}

async function serveTls() {
  const directory = createTempDirectory();
  onTestFinished(directory.remove);
  const { ca, keyFile } = createCertificate(directory.path);
  return { ...(await startHttpServer(undefined, { cert: ca, key: readFileSync(keyFile, 'utf8') })), ca };
}

const deliver = (options) => new MemoryDeliveryHost().deliver(httpResponse, options, { body: 'order' });

test('HTTP_PROXY gets http requests, except to the hosts in NO_PROXY', async () => {
  const [proxy, proxied, direct] = [await startProxy(), await startHttpServer(), await startHttpServer()];
  setProxyEnvironment({ HTTP_PROXY: proxy.url, NO_PROXY: direct.host });
  for (const { url } of [proxied, direct]) await deliver({ url });
  expect(proxy.requests).toEqual([`POST ${proxied.host}`]);
  expect([...proxied.seen, ...direct.seen].map(({ body }) => body)).toEqual(['order', 'order']);
});

test("https_proxy without a scheme gets a tunnel, in which the target's certificate is verified", async () => {
  const [proxy, target] = [await startProxy(), await serveTls()];
  setProxyEnvironment({ https_proxy: proxy.url.replace('http://', '') });
  await deliver({ url: target.url, tls: { ca: target.ca } });
  expect(proxy.requests).toEqual([`CONNECT ${target.host}`]);
  await expect(deliver({ url: target.url })).rejects.toThrow('self-signed');
  expect(target.seen).toHaveLength(1);
});

test('a proxy that is down or rejects the login is an outage', async () => {
  const [proxy, plain, secure] = [await startProxy(), await startHttpServer(), await serveTls()];
  for (const host of [proxy.host, `127.0.0.1:${await findFreePort()}`]) {
    setProxyEnvironment({ HTTP_PROXY: `http://${host}` });
    for (const { url } of [plain, secure])
      await expect(deliver({ url })).rejects.toMatchObject({ advice: { down: true, permanent: false } });
  }
  expect([...plain.seen, ...secure.seen]).toEqual([]);
});

test('S3 goes through the proxy too', async () => {
  const [proxy, plain, secure] = [await startProxy(), await startHttpServer(), await serveTls()];
  setProxyEnvironment({ HTTP_PROXY: proxy.url });
  const s3 = connections.find(({ type }) => type === 's3')!;
  for (const { url } of [plain, secure]) {
    const options = { bucket: 'b', endpoint: url, accessKeyId: 'a', secretAccessKey: 's', tls: { ca: secure.ca } };
    await s3.test(s3.options.parse(options), new AbortController().signal);
  }
  expect(proxy.requests).toEqual([`GET ${plain.host}`, `CONNECT ${secure.host}`]);
});
