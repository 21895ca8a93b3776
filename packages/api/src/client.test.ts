import { expect, test } from 'vitest';
import { ApiClient, formatPath, type HttpRequest } from './client.ts';

/** A client whose transport records the requests and responds with `responses` in order. */
function createClient(...responses: unknown[]) {
  const requests: HttpRequest<Uint8Array>[] = [];
  const api = new ApiClient<Uint8Array, unknown>({
    send: async (request) => responses[requests.push(request) - 1],
    readText: async (response) => JSON.stringify(response) ?? '',
  });
  return { api, requests };
}

test('formatPath encodes each parameter as one segment, and omits only undefined query values', () => {
  expect(formatPath('GET /overview')).toBe('/api/overview');
  const options = { params: { key: 'a/b :key $&?' }, query: { ttl: undefined, expected: '' } };
  expect(formatPath('PUT /state/:key', options)).toBe('/api/state/a%2Fb%20%3Akey%20%24%26%3F?expected=');
});

test('call serializes json, passes a body through, and resolves with undefined for an empty response', async () => {
  const { api, requests } = createClient({ name: 'x', value: 0 }, undefined);
  const counter = await api.call('PUT /counters/:name', {
    params: { name: 'x' },
    query: { force: true },
    json: { value: 0 },
    headers: { 'if-match': undefined },
  });
  expect(counter).toEqual({ name: 'x', value: 0 });
  expect(await api.call('POST /messages/:key', { params: { key: 'k' }, body: '1.10' })).toBeUndefined();
  expect(requests).toEqual([
    {
      method: 'PUT',
      path: '/api/counters/x?force=true',
      headers: { 'content-type': 'application/json' },
      body: '{"value":0}',
    },
    { method: 'POST', path: '/api/messages/k', headers: {}, body: '1.10' },
  ]);
  expect(Object.keys(requests[0]!.headers)).toEqual(['content-type']);
});

const PAGES = [
  { items: [], next: '9' },
  { items: [1, 2], next: '7' },
  { items: [3], next: null },
];

test.each([
  [{}, { items: [1, 2, 3], next: null }, ['limit=1000', 'cursor=9&limit=1000', 'cursor=7&limit=1000']],
  [{ maxCount: 2 }, { items: [1, 2], next: '7' }, ['limit=2', 'cursor=9&limit=2']],
  [{ maxCount: 5, stopAtFirstItem: true }, { items: [1, 2], next: '7' }, ['limit=5', 'cursor=9&limit=5']],
])('list follows the cursor within the limits %j', async (limits, expectedPage, expectedQueries) => {
  const { api, requests } = createClient(...PAGES);
  expect(await api.list('GET /jobs', limits)).toEqual(expectedPage);
  expect(requests.map(({ path }) => path)).toEqual(expectedQueries.map((query) => `/api/jobs?${query}`));
});
