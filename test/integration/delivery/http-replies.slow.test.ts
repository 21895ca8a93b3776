import { describe, expect, test } from 'vitest';
import { waitForChain, shareCluster, startTarget } from '../../support/shared-cluster.ts';
import { serveHttp } from '../../support/loopback.ts';

const KEY = 'Zq8/Lm3+Vx7 Rt2&Wn5=Hs9?Kd4#Bf6%Jc1';

let cluster;
shareCluster({ database: 'sqlite', workers: 1 }, (started) => (cluster = started).api('PUT', '/secrets/KEY', KEY));

describe('an answer whose body never ends', () => {
  async function startSlowTarget(status) {
    const target = { requestCount: 0, url: '' };
    const { url } = await serveHttp((request, response) => {
      target.requestCount++;
      request.resume();
      const timer = setInterval(() => response.write(' '), 50);
      response.writeHead(status).on('close', () => clearInterval(timer));
    });
    return Object.assign(target, { url });
  }

  test.each([
    ['default', {}],
    ['short', { timeout: '700ms' }],
  ])('is delivered once if its status is 200, with the %s timeout', async (name, options) => {
    const target = await startSlowTarget(200);
    await cluster.save({ name, ...options, responses: [{ type: 'http', url: target.url }] });
    expect(await cluster.run(name, 'x')).toMatchObject({ status: 'succeeded' });
    expect(target.requestCount).toBe(1);
  });

  test('is not sent again when a later response has waited for it without success', async () => {
    const [slow, next] = [await startSlowTarget(200), await startTarget()];
    const responses = [
      { type: 'http', url: slow.url },
      { type: 'http', url: next.url, query: { status: '${responses.http.reply.status}' } },
    ];
    await cluster.save({ name: 'awaited', timeout: '2s', responses });
    expect(await cluster.run('awaited', 'x')).toMatchObject({ status: 'succeeded' });
    expect([slow.requestCount, next.requests.map(({ url }) => url)]).toEqual([1, ['/?status=200']]);
  });

  test('fails immediately if its status is 422', async () => {
    const target = await startSlowTarget(422);
    await cluster.save({ name: 'refused', responses: [{ type: 'http', url: target.url }] });
    expect((await cluster.run('refused', 'x')).error.message).toMatch(/answered 422 Unprocessable Entity$/);
    expect(target.requestCount).toBe(1);
  });
});

describe('a secret that a service echoes', () => {
  const query = { k: '${secrets.KEY}' };
  const startEcho = (status, padding) =>
    serveHttp((request, response) => response.writeHead(status).end('.'.repeat(padding) + request.url));

  function expectRedacted(value) {
    const text = JSON.stringify(value);
    expect(text).toContain('[secret KEY]');
    expect(text + cluster.workers[0].output + cluster.controllers[0].output).not.toMatch(/Zq8|Lm3|Jc1/);
  }

  test("is not in a step's error", async () => {
    const { url } = await startEcho(400, 0);
    await cluster.save({ name: 'step', read: { format: 'json' }, steps: [{ http: { url, query } }] });
    const job = await cluster.run('step', '{}');
    expectRedacted(job);
    expectRedacted(await cluster.getJob(job.id));
  });

  test('is not in the rejects file', async () => {
    const { url } = await startEcho(400, 0);
    const steps = [{ http: { url, query } }];
    await cluster.save(
      { name: 'bad' },
      { name: 'rejecting', read: { format: 'json' }, steps, rejects: { profile: 'bad' } },
    );
    const [, child] = await waitForChain(cluster, await cluster.submit('rejecting', '[{}]'), 2);
    expectRedacted(String(await cluster.getPayload(child.id, 'input')));
  });

  test("is not cut in half by the length limit of a response's error", async () => {
    const { url } = await startEcho(400, 280);
    await cluster.save({ name: 'response', responses: [{ type: 'http', url, query }] });
    expectRedacted(await cluster.run('response', 'x'));
  });

  test('is not in an error or a log line that quotes a successful response', async () => {
    const { url } = await startEcho(200, 45);
    const steps = [
      { http: { url, query, into: 'answer' } },
      { script: 'console.log(record.answer); return record;' },
      { map: { total: 'number(record.answer)' } },
    ];
    await cluster.save({ name: 'quoting', read: { format: 'json' }, steps });
    const job = await cluster.getJob((await cluster.run('quoting', '{}')).id);
    expectRedacted(job.error);
    expectRedacted(job.logs);
  });
});
