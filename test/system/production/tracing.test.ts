import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { DATABASES, startCluster } from '../../support/cluster.ts';
import { startTarget } from '../../support/target.ts';

const CALLER = 'b2'.repeat(8);
const POLL_OPTIONS = { timeout: 60_000 };
const traceparent = (traceId: string, flags = '01') => `00-${traceId}-${CALLER}-${flags}`;
const flattenAttributes = (attributes) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

/** Receives OTLP over HTTP in its JSON encoding. */
async function startReceiver() {
  const receiver = {
    spans: [],
    bodies: '',
    status: 200,
    url: '',
    close: () => void server.close().closeAllConnections(),
  };
  async function receive(request, response) {
    const body = await text(request);
    const status = request.url === '/v1/traces' ? receiver.status : 404;
    if (status === 200) {
      receiver.bodies += body;
      for (const { resource, scopeSpans } of JSON.parse(body).resourceSpans)
        for (const span of scopeSpans.flatMap(({ spans }) => spans))
          receiver.spans.push({
            ...span,
            key: request.headers['x-key'],
            ...flattenAttributes(resource.attributes),
            ...flattenAttributes(span.attributes),
          });
    }
    response.writeHead(status, { 'content-type': 'application/json' }).end('{}');
  }
  const server = createServer((request, response) => void receive(request, response).catch(() => response.destroy()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  receiver.url = `http://127.0.0.1:${server.address().port}`;
  return receiver;
}

let receiver, target;
beforeAll(async () => void ([receiver, target] = await Promise.all([startReceiver(), startTarget()])));
afterAll(() => [receiver, target].forEach((server) => server.close()));

const waitForSpans = (key: string, value: string, count: number) =>
  vi.waitFor(() => {
    const spans = receiver.spans.filter((span) => span[key] === value);
    expect(spans).toHaveLength(count);
    return spans;
  }, POLL_OPTIONS);
const listRequestHeaders = (path: string) =>
  target.calls.filter((call) => call.path === path).map(({ headers }) => headers);
function failOnce(path: string) {
  let calls = 0;
  target.answer(path, () => (++calls === 1 ? 500 : 200));
}

describe(`tracing on ${DATABASES.at(-1)}`, () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster({ database: DATABASES.at(-1), workers: 0, settings: { traceUrl: receiver.url } });
    await Promise.all([
      cluster.startNode('worker', { labels: 'near' }),
      cluster
        .createNode('worker', { labels: 'far' }, ['env', 'OTEL_SERVICE_NAME=far', 'OTEL_EXPORTER_OTLP_HEADERS=x-key=7'])
        .start(),
    ]);
    const retry = { attempts: 3, delay: '10ms' };
    await cluster.save(
      { name: 'first', route: { labels: ['near'] }, responses: [{ type: 'profile', profile: 'local' }] },
      { name: 'local', responses: [{ type: 'profile', profile: 'balanced', queue: 'LoadBalanceTask' }] },
      { name: 'balanced', route: { labels: ['far'] }, retry, responses: [target.response('/balanced')] },
      { name: 'web', agent: { type: 'http', path: '/web' }, responses: [target.response('/web')] },
      { name: 'flaky', retry, responses: [target.response('/flaky')] },
      { name: 'numbers', read: { format: 'csv', columns: { qty: 'integer' } }, onError: { profile: 'plain' } },
      { name: 'ask', responses: [{ type: 'task', title: 'Check', profile: 'plain' }] },
      { name: 'plain' },
    );
  }, 120_000);
  afterAll(() => cluster?.destroy());

  test("a chain continues the caller's trace over a local link, another worker and a retry, and passes it on", async () => {
    const traceId = '11'.repeat(16);
    failOnce('/balanced');
    const { id } = await cluster.api('POST', '/profiles/first/jobs', 'x', {
      traceparent: traceparent(traceId),
      tracestate: 'shop=7',
    });
    const spans = await waitForSpans('traceId', traceId, 4);
    const [[first], [local], [failed, retried]] = ['first', 'local', 'balanced'].map((profile) =>
      spans.filter(({ name }) => name === `run ${profile}`),
    );
    expect([first, local, failed, retried]).toMatchObject([
      {
        parentSpanId: CALLER,
        'service.name': 'yardmaster',
        'service.instance.id': 'worker-1',
        'yardmaster.job.id': id,
      },
      { parentSpanId: first.spanId, 'service.instance.id': 'worker-1', 'yardmaster.job.id': `${id}.1` },
      { parentSpanId: local.spanId, 'service.instance.id': 'worker-2', status: { code: 2 }, 'error.type': 'target' },
      {
        parentSpanId: local.spanId,
        'yardmaster.job.attempt': 2,
        'yardmaster.job.outcome': 'succeeded',
        traceState: 'shop=7',
      },
    ]);
    expect(retried).toMatchObject({ 'service.name': 'far', key: '7' });
    expect(listRequestHeaders('/balanced')).toMatchObject(
      [failed, retried].map(({ spanId }) => ({ traceparent: `00-${traceId}-${spanId}-01`, tracestate: 'shop=7' })),
    );
    const job = await cluster.getJob(id);
    expect([first.startTimeUnixNano, first.endTimeUnixNano]).toEqual(
      [job.startedAt, job.endedAt].map((time) => `${Date.parse(time)}000000`),
    );
  });

  test('an HTTP agent continues a trace, and passes on one that the caller does not record', async () => {
    const [recorded, unrecorded] = ['22'.repeat(16), '33'.repeat(16)];
    for (const header of [traceparent(unrecorded, '00'), traceparent(recorded)])
      await cluster.fetch('/web', {
        url: cluster.workers[0].url,
        method: 'POST',
        body: 'x',
        headers: { traceparent: header },
      });
    const [span] = await waitForSpans('name', 'run web', 1);
    expect(span).toMatchObject({ traceId: recorded, parentSpanId: CALLER });
    await expect
      .poll(() =>
        listRequestHeaders('/web')
          .map((headers) => headers.traceparent)
          .sort(),
      )
      .toEqual([`00-${recorded}-${span.spanId}-01`, traceparent(unrecorded, '00')]);
  });

  test("the client's trace goes on into the handler of a failure, and holds none of the data", async () => {
    const traceId = '44'.repeat(16);
    const client = await cluster.createClient();
    const job = await client.run('numbers', 'qty\nconfidential\n', { trace: { traceparent: traceparent(traceId) } });
    expect(job.error.message).toContain('confidential');
    const [failed, handler] = (await waitForSpans('traceId', traceId, 2)).sort((a, b) => a.name.localeCompare(b.name));
    expect([failed.parentSpanId, failed['error.type'], handler.parentSpanId]).toEqual([CALLER, 'data', failed.spanId]);
    expect(receiver.bodies).not.toContain('confidential');
  });

  test('a trace goes on after a task', async () => {
    const traceId = '55'.repeat(16);
    await cluster.api('POST', '/profiles/ask/jobs?wait=50s', 'x', { traceparent: traceparent(traceId) });
    const [asked] = await waitForSpans('traceId', traceId, 1);
    const { items } = await cluster.api('GET', '/tasks');
    await cluster.api('POST', `/tasks/${items[0].id}/complete`, {});
    expect((await waitForSpans('traceId', traceId, 2))[1].parentSpanId).toBe(asked.spanId);
  });

  test('without a usable traceparent a job begins a trace, which its retries share', async () => {
    failOnce('/flaky');
    await cluster.api('POST', '/profiles/flaky/jobs', 'x', { traceparent: 'nonsense' });
    const [one, two] = await waitForSpans('name', 'run flaky', 2);
    expect(one.traceId).toBe(two.traceId);
    expect(one.spanId).not.toBe(two.spanId);
    expect(one.parentSpanId).toBeUndefined();
  });

  test('a collector that refuses fails no job and is reported, and a worker that stops sends its last spans', async () => {
    const [worker] = cluster.workers;
    await cluster.save({ name: 'near', route: { labels: ['near'] } });
    receiver.status = 400;
    expect((await cluster.run('near', 'x')).status).toBe('succeeded');
    await worker.waitForOutput(/cannot export traces/);
    expect(await (await cluster.fetch('/metrics', { url: worker.url })).text()).toContain(
      'yardmaster_trace_export_failing 1',
    );
    expect(await worker.getHealthStatus()).toBe(200);
    receiver.status = 200;
    const { id } = await cluster.run('near', 'x');
    await worker.stop();
    expect(receiver.spans.map((span) => span['yardmaster.job.id'])).toContain(id);
  });
});

test('with traceOneIn, a chain is traced completely or not at all', async () => {
  const cluster = await startCluster({ workers: 1, settings: { traceUrl: receiver.url, traceOneIn: 4 } });
  onTestFinished(() => cluster.destroy());
  await cluster.save(
    { name: 'head', responses: [{ type: 'profile', profile: 'tail', queue: 'LoadBalanceTask' }] },
    { name: 'tail' },
  );
  const client = await cluster.createClient();
  await Promise.all(Array.from({ length: 400 }, () => client.submit('head', 'x')));
  await expect.poll(() => cluster.getStats('tail'), POLL_OPTIONS).toMatchObject({ succeeded: 400 });
  await cluster.workers[0].stop();
  const [heads, tails] = ['run head', 'run tail'].map((name) => receiver.spans.filter((span) => span.name === name));
  expect(tails.map((span) => span.parentSpanId).sort()).toEqual(heads.map((span) => span.spanId).sort());
  expect(heads.length).toBeGreaterThan(40);
  expect(heads.length).toBeLessThan(170);
});

test('when it is off, no node loads the library, and a job neither keeps nor passes on a trace', async () => {
  const cluster = await startCluster({ controllers: 0, workers: 0 });
  onTestFinished(() => cluster.destroy());
  // The library is CommonJS, so whatever loads it shows in the cache of `require`.
  const [spy, loaded] = ['spy.cjs', 'loaded.txt'].map((name) => join(cluster.data, '..', name));
  writeFileSync(
    spy,
    `process.on('exit', () => Object.keys(require.cache).some((file) => file.includes('@opentelemetry')) &&
      require('node:fs').appendFileSync(${JSON.stringify(loaded)}, process.env.YARDMASTER_NAME));`,
  );
  writeFileSync(loaded, '');
  const add = (role, settings = {}) =>
    cluster.createNode(role, settings, ['env', `NODE_OPTIONS=--require ${spy}`]).start();
  await Promise.all([
    add('controller'),
    add('worker'),
    add('worker', { traceUrl: receiver.url, name: 'traced' }).then((node) => node.stop()),
  ]);
  await cluster.save({ name: 'off', responses: [target.response('/off')] });
  const trace = { traceparent: traceparent('66'.repeat(16)) };
  const jobs = [
    await cluster.api('POST', '/profiles/off/jobs?wait=50s', Buffer.from('x'), trace),
    await (await cluster.createClient()).run('off', 'x', { trace }),
  ];
  for (const { id } of jobs) expect((await cluster.getJob(id)).input.info).toEqual({});
  expect(listRequestHeaders('/off').map((headers) => headers.traceparent)).toEqual([undefined, undefined]);
  await Promise.all(cluster.nodes.map((node) => node.stop()));
  expect(readFileSync(loaded, 'utf8')).toBe('traced');
});
