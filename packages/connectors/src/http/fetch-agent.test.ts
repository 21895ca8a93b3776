import { expect, test } from 'vitest';
import { MemoryAgentHost } from '../memory.test-support.ts';
import { fetchAgent } from './fetch-agent.ts';
import { startHttpServer } from './server.test-support.ts';

const WEEK_MS = 7 * 86_400_000;
const pages = [[1, 2], [3], [4, 5]];
const getPage = (index) => pages[Number(index ?? 0)] ?? [];
const getNextIndex = (index) => (Number(index ?? 0) < 2 ? Number(index ?? 0) + 1 : undefined);
const getItems = ({ jobs }) => jobs.flatMap(({ body }) => [JSON.parse(body)].flatMap((value) => value.data ?? value));

const services = [
  [
    { type: 'link' },
    ({ p }) => ({
      body: getPage(p),
      headers: {
        link: `<?a,b>; title="x, <y>; z"; rel=prev${getNextIndex(p) ? `, <?p=${getNextIndex(p)}>; rel="last next"` : ''}`,
      },
    }),
  ],
  [
    { type: 'url', next: '@odata.nextLink' },
    ({ p }) => ({ body: { data: getPage(p), '@odata.nextLink': getNextIndex(p) && `/?p=${getNextIndex(p)}` } }),
  ],
  [
    { type: 'cursor', next: 'meta.next' },
    ({ cursor }) => ({ body: { data: getPage(cursor), meta: { next: getNextIndex(cursor) ?? null } } }),
  ],
  [
    { type: 'cursor', next: 'data.-1', param: 'after', more: 'more' },
    ({ after = '0' }) => ({ body: { data: pages.find(([first]) => first > Number(after)), more: after !== '3' } }),
  ],
  [{ type: 'page' }, (query) => ({ body: getPage(query.page - 1) })],
  [
    { type: 'offset', items: 'data' },
    ({ offset }) => ({ body: { data: pages.flat().slice(Number(offset), Number(offset) + 2) } }),
  ],
] as const;

test.each(services)('takes each page once, across a crash: %o', async (paging, respond) => {
  const { url } = await startHttpServer(({ query }) => respond(query));
  const host = new MemoryAgentHost();
  const options = { url, paging, every: '1w' };
  host.crash = 'after store';
  await host.start(fetchAgent, options).ended;
  host.problem = 'still running';
  await host.start(fetchAgent, options).until(() => host.problem === null);
  expect(getItems(host)).toEqual([1, 2, 3, 4, 5]);
  expect(host.jobs).toHaveLength(3);
});

test('streams a response into one job for each tick, and retries a failed tick', async () => {
  const { url, seen } = await startHttpServer(() =>
    seen.length === 1 ? { status: 500 } : { body: 'x'.repeat(500_000), headers: { 'content-type': 'text/csv' } },
  );
  const host = new MemoryAgentHost();
  const options = { url: `${url}/prices.csv`, schedule: '0 3 * * 1', method: 'POST', body: '{}' };
  await host.start(fetchAgent, options).stop();
  host.now = () => Date.now() + WEEK_MS;
  await expect(host.start(fetchAgent, options).ended).rejects.toThrow('500');
  await host.start(fetchAgent, options).jobs(1);
  expect(host.jobs).toMatchObject([
    {
      streamed: true,
      info: { name: 'prices.csv', contentType: 'text/csv', scheduledAt: expect.stringContaining('T03:00:00') },
    },
  ]);
  expect(host.jobs[0].body).toHaveLength(500_000);
  expect(seen[1]).toMatchObject({ method: 'POST', body: '{}' });
});

test('requests a next page on another origin only if its host is listed, and without credentials', async () => {
  const otherServer = await startHttpServer(() => ({ body: [2] }));
  const originServer = await startHttpServer(() => ({
    body: [1],
    headers: { link: `<${otherServer.url}>; rel=next` },
  }));
  const options = {
    url: originServer.url,
    paging: { type: 'link' },
    every: '1w',
    auth: { type: 'bearer', token: 't' },
  };
  await expect(new MemoryAgentHost().start(fetchAgent, options).ended).rejects.toThrow('in "hosts"');
  await new MemoryAgentHost().start(fetchAgent, { ...options, hosts: [otherServer.host] }).jobs(2);
  expect(otherServer.seen.map(({ headers }) => headers.authorization)).toEqual([undefined]);
});

test.each([
  [{ paging: { type: 'cursor', next: 'next' } }, 'is the same as the one before'],
  [{ paging: { type: 'page', items: 'data' }, maxPages: 1 }, 'more than 1 pages'],
  [{ paging: { type: 'page', items: 'data' } }, 'is the same as the one before'],
  [{ paging: { type: 'page' } }, 'no list at its top; set "paging.items"'],
])('stops paging that has no end: %o', async (options, message) => {
  const { url } = await startHttpServer(() => ({ body: { data: [1], next: 'same' } }));
  const host = new MemoryAgentHost();
  await expect(host.start(fetchAgent, { url, every: '1w', ...options }).ended).rejects.toThrow(message);
  expect(host.jobs.length).toBeLessThanOrEqual(1);
});

test('stops at a cycle of links', async () => {
  const { url } = await startHttpServer(({ url }) => ({
    body: [url],
    headers: { link: `<${url === '/a' ? '/b' : '/a'}>; rel=next` },
  }));
  const host = new MemoryAgentHost();
  await expect(host.start(fetchAgent, { url, every: '1w', paging: { type: 'link' } }).ended).rejects.toThrow(
    'leads back',
  );
  expect(getItems(host)).toEqual(['/', '/a', '/b']);
});
