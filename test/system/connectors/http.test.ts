import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { httpConnection } from '../../../packages/connectors/src/http/connection.ts';
import { httpResponse } from '../../../packages/connectors/src/http/response.ts';
import { startHttpServer } from '../../../packages/connectors/src/http/server.test-support.ts';
import { MemoryDeliveryHost } from '../../../packages/connectors/src/memory.test-support.ts';
import { defineResponseScenarios } from './support/scenarios.ts';
import { createCertificate, createTempDirectory } from '../../support/servers.ts';

defineResponseScenarios({
  response: httpResponse,
  guarantee: 'keyed',
  async open() {
    const { url, port, seen } = await startHttpServer();
    return {
      options: { url },
      network: { port, getOptionsForPort: (other) => ({ url: `http://127.0.0.1:${other}` }) },
      listReceived: async () => seen.map(({ body }) => JSON.parse(body)),
      listKeys: async () => seen.map(({ headers }) => String(headers['idempotency-key'])),
    };
  },
});

test("verifies the server's certificate, and sends the client certificate only to the configured origin", async () => {
  const directory = createTempDirectory();
  onTestFinished(directory.remove);
  const { ca, keyFile } = createCertificate(directory.path);
  const tls = { ca, cert: ca, key: readFileSync(keyFile, 'utf8') };
  const strict = await startHttpServer(undefined, { ...tls, requestCert: true });
  const testConnection = (options: object) =>
    httpConnection.test(httpConnection.options.parse({ url: strict.url, ...options }), new AbortController().signal);
  expect(await testConnection({ tls })).toContain('200 OK');
  await expect(testConnection({})).rejects.toThrow('self-signed');
  await expect(testConnection({ tls: { ca } })).rejects.toThrow('did not answer');

  const originServer = await startHttpServer(() => ({ status: 307, headers: { location: strict.url } }), tls);
  const redirected = new MemoryDeliveryHost().deliver(
    httpResponse,
    { url: originServer.url, tls, hosts: [strict.host] },
    { body: 'x' },
  );
  await expect(redirected).rejects.toThrow(`${strict.url} did not answer`);
  expect(strict.seen).toHaveLength(1);
});
