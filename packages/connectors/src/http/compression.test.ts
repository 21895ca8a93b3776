import { brotliCompressSync, deflateSync, gzipSync, zstdCompressSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { MemoryAgentHost, MemoryDeliveryHost } from '../memory.test-support.ts';
import { CachedHttpRequests } from './cached-requests.ts';
import { fetchAgent } from './fetch-agent.ts';
import { httpResponse } from './response.ts';
import { startHttpServer } from './server.test-support.ts';

const JSON_TEXT = '{"name":"Müller"}';

function serveEncoded(encoding, body, status = 200) {
  return startHttpServer(() => ({
    status,
    body,
    headers: { 'content-type': 'application/json', 'content-encoding': encoding },
  }));
}
const deliver = (url) => new MemoryDeliveryHost().deliver(httpResponse, { url }, { body: 'x' });
const lookUp = (url) =>
  new CachedHttpRequests(undefined).createJobRequester()({
    options: httpResponse.options.parse({ url }),
    method: 'GET',
    body: undefined,
  });

test.each([
  ['gzip', gzipSync],
  ['deflate', deflateSync],
  ['br', brotliCompressSync],
  ['zstd', zstdCompressSync],
  ['identity', (text) => Buffer.from(text)],
])('a body in %s is decompressed for the response, the step and the agent', async (encoding, compress) => {
  const { url } = await serveEncoded(encoding, compress(JSON_TEXT));
  expect((await deliver(url)).reply.body).toEqual({ name: 'Müller' });
  expect(await lookUp(url)).toEqual({ name: 'Müller' });
  const intake = new MemoryAgentHost();
  await intake.start(fetchAgent, { url, every: '1w' }).jobs(1);
  expect(String(intake.jobs[0].body)).toBe(JSON_TEXT);
});

test('a compressed error is quoted as text', async () => {
  const { url } = await serveEncoded('gzip', gzipSync(JSON_TEXT), 422);
  await expect(deliver(url)).rejects.toThrow(`422 Unprocessable Entity: ${JSON_TEXT}`);
});

test.each([
  ['compress', Buffer.from([0x1f, 0x9d]), 'the Content-Encoding "compress"'],
  ['gzip', gzipSync(JSON_TEXT).subarray(0, -10), 'unexpected end of file'],
])('an unreadable %s body is not used as data, and does not undo a delivery', async (encoding, body, message) => {
  const { url } = await serveEncoded(encoding, body);
  expect((await deliver(url)).reply).toMatchObject({ status: 200, body: null, truncated: true });
  await expect(lookUp(url)).rejects.toThrow(message);
  const intake = new MemoryAgentHost();
  await expect(intake.start(fetchAgent, { url, every: '1w' }).ended).rejects.toThrow(message);
  expect(intake.jobs).toEqual([]);
});

test('the size limit applies to the decompressed body', async () => {
  const { url } = await serveEncoded('gzip', gzipSync(Buffer.alloc(20 * 2 ** 20, ' ')));
  await expect(lookUp(url)).rejects.toThrow('more than 8 MB');
});
