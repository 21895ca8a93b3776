import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { DATABASES } from '../../support/cluster.ts';
import {
  waitForJobCounts,
  waitForChain,
  getNodeNames,
  waitForJobStatus,
  shareCluster,
  startBlockingServer,
  startTarget,
  createArray,
} from '../../support/shared-cluster.ts';

const createHttpProfile = (name, agent = {}, rest = {}) => ({
  name,
  agent: { type: 'http', path: `/${name}`, ...agent },
  ...rest,
});
const drawing = { steps: [{ script: 'return { drawn: Math.random() }' }] };
const getJobId = (response) => response.headers.get('yardmaster-job');

describe.each(DATABASES)('HTTP agents on %s', (database) => {
  let cluster;
  shareCluster({ database, settings: { maxUpload: 2 } }, (started) => {
    cluster = started;
    return cluster.save(
      createHttpProfile('quote', {}, { steps: [{ map: { total: 'record.price * record.qty' } }] }),
      createHttpProfile('echo'),
      createHttpProfile('open', { auth: 'none' }),
    );
  });
  const call = (path, body, { worker = 0, ...more } = {}) =>
    cluster.fetch(path, { method: 'POST', body, url: cluster.workers[worker].url, ...more });

  test.concurrent('every worker answers with the output, and has recorded the job by then', async () => {
    for (const worker of [0, 1]) {
      const response = await call('/quote', { price: 1.1, qty: 3 }, { worker });
      expect([response.status, await response.json()]).toEqual([200, { total: 3.3 }]);
      expect(response.headers.get('content-type')).toContain('application/json');
      expect(await cluster.getJob(getJobId(response))).toMatchObject({
        status: 'succeeded',
        node: `worker-${worker + 1}`,
      });
    }
  });

  test.concurrent('accepted answers 202 before the job has run', async () => {
    const blockingServer = await startBlockingServer();
    await cluster.save(createHttpProfile('later', { reply: 'accepted' }, { steps: [blockingServer.step] }));
    const response = await call('/later', {});
    expect([response.status, await response.json()]).toEqual([202, { id: getJobId(response) }]);
    expect((await cluster.getJob(getJobId(response))).status).toBe('running');
    blockingServer.open();
    await waitForJobStatus(cluster, getJobId(response), 'succeeded');
  });

  test.concurrent('a reply of its own sees the path, the query and the headers, but no credentials', async () => {
    const body = '${input.params.id} ${input.query.unit} ${input.headers["x-plant"]}';
    const reply = { status: 201, headers: { location: '/items/${job.id}' }, body };
    await cluster.save(createHttpProfile('item', { path: '/items/:id', method: 'PUT', reply }));
    const response = await call('/items/a%2Fb?unit=m%C2%B2', 'x', { method: 'PUT', headers: { 'x-plant': 'north' } });
    expect([response.status, await response.text()]).toEqual([201, 'a/b m² north']);
    expect(response.headers.get('location')).toBe(`/items/${getJobId(response)}`);
    expect((await cluster.getJob(getJobId(response))).input.info.headers).not.toHaveProperty('authorization');
  });

  test.concurrent('a token must be allowed to submit to the profile, unless it says auth: none', async () => {
    const [viewer, submitter] = await Promise.all([
      cluster.api('POST', '/tokens', { name: 'looks', role: 'viewer' }),
      cluster.api('POST', '/tokens', { name: 'sends', role: 'submitter', profiles: ['echo'] }),
    ]);
    const fetchStatus = async (path, token) =>
      (await call(path, 'x', { headers: { authorization: `Bearer ${token}` } })).status;
    expect([
      await fetchStatus('/echo', ''),
      await fetchStatus('/echo', 'wrong'),
      await fetchStatus('/open', ''),
    ]).toEqual([401, 401, 200]);
    expect([await fetchStatus('/echo', viewer.token), await fetchStatus('/quote', submitter.token)]).toEqual([
      403, 403,
    ]);
    expect(await fetchStatus('/echo', submitter.token)).toBe(200);
    await cluster.api('DELETE', '/tokens/sends');
    expect(await fetchStatus('/echo', submitter.token)).toBe(401);
  });

  test.concurrent('bad data gets 400 with the cause, and its job keeps the input', async () => {
    const response = await call('/quote', '{"price":"cheap","qty":1}');
    expect([response.status, (await response.json()).detail]).toEqual([400, expect.stringMatching(/total.*price/)]);
    expect(await cluster.getPayload(getJobId(response), 'input')).toBe('{"price":"cheap","qty":1}');
  });

  test.concurrent.each([
    [404, '/', {}],
    [404, '/api/jobs', {}],
    [405, '/echo', { method: 'PUT' }],
    [415, '/echo', { headers: { 'content-type': 'text/plain; charset=klingon' } }],
    [415, '/quote', { headers: { 'content-encoding': 'br' } }],
    [415, '/echo', { headers: { 'content-encoding': 'gzip' } }],
    [400, '/echo', { headers: { 'idempotency-key': '' } }],
    [400, '/echo?id=1&id=2', {}],
  ])('%i and no job for %s %j', async (status, path, more) => {
    const response = await call(path, 'x', more);
    expect([response.status, getJobId(response)]).toEqual([status, null]);
  });

  test.concurrent('the charset and gzip of a request are honoured', async () => {
    await cluster.save(createHttpProfile('towns', {}, { read: { format: 'csv' }, write: { format: 'json' } }));
    const headers = { 'content-type': 'text/csv; charset=iso-8859-1', 'content-encoding': 'gzip' };
    const response = await call('/towns', gzipSync(Buffer.from('town\nKöln\n', 'latin1')), { headers });
    expect(await response.json()).toEqual([{ town: 'Köln' }]);
  });

  test.concurrent.each([
    ['plain', {}, []],
    ['filing', {}, [{ type: 'file', directory: 'once' }]],
    ['custom', { reply: { status: 201, body: '${record.drawn}' } }, []],
    ['queued', { reply: 'accepted' }, []],
  ])('one key makes one job and one reply, also at two workers at once: %s', async (name, agent, responses) => {
    await cluster.save(createHttpProfile(name, agent, { ...drawing, responses }));
    const postToWorker = async (index) => {
      const response = await call(`/${name}`, {}, { worker: index % 2, headers: { 'idempotency-key': 'k' } });
      return [response.ok, response.status, getJobId(response), await response.text()];
    };
    const replies = await Promise.all(createArray(10, postToWorker));
    await waitForJobCounts(cluster, name, { succeeded: 1, running: 0, queued: 0 });
    expect([...replies, await postToWorker(0)]).toEqual(createArray(11, () => [true, ...replies[0].slice(1)]));
    if (responses.length > 0) expect(Object.values(await cluster.readDirectory('once'))).toEqual([replies[0][3]]);
  });

  test.concurrent('large bodies stream both ways, up to maxUpload', async () => {
    const body = createArray(200_000, String).join();
    for (const sent of [body, Readable.from([body.slice(0, 9), body.slice(9)])]) {
      expect((await (await call('/echo', sent)).text()) === body).toBe(true);
    }
    expect((await call('/echo', body + body)).status).toBe(413);
  });

  test.concurrent('a profile with a cluster-wide limit is run by the leader, and still answered', async () => {
    await cluster.save(createHttpProfile('limited', {}, { concurrency: 1 }));
    const texts = await Promise.all(createArray(4, async (index) => (await call('/limited', String(index))).text()));
    expect(texts).toEqual(createArray(4, String));
  });

  test.concurrent('a disabled profile answers 503, and a deleted one 404, once the call has returned', async () => {
    await cluster.save(createHttpProfile('brief'));
    await cluster.api('POST', '/profiles/brief/disable');
    expect((await call('/brief', 'x')).status).toBe(503);
    await cluster.api('DELETE', '/profiles/brief');
    expect((await call('/brief', 'x')).status).toBe(404);
  });

  test('retries and balanced children reach the leader', async () => {
    const flaky = await startTarget((_, count) => (count === 1 ? 500 : 200));
    const balanced = { type: 'profile', profile: 'echo', each: true, queue: 'LoadBalanceTask' };
    await cluster.save(
      createHttpProfile(
        'onward',
        {},
        { retry: { delay: '20ms' }, responses: [{ type: 'http', url: flaky.url }, balanced] },
      ),
    );
    const [root, ...children] = await waitForChain(
      cluster,
      getJobId(await call('/onward', JSON.stringify(createArray(20, Number)))),
      21,
    );
    expect(root).toMatchObject({ status: 'succeeded', attempts: 2 });
    expect(getNodeNames(children)).toEqual(['worker-1', 'worker-2']);
  });

  test('thousands of slow children stay on their worker, and do not saturate it', async () => {
    const blockingServer = await startBlockingServer();
    await cluster.save(
      createHttpProfile('burst', {}, { responses: [{ type: 'profile', profile: 'slow', each: true }] }),
      {
        name: 'slow',
        steps: [{ script: `await (globalThis.gate ??= fetch('${blockingServer.url}')); return record;` }],
      },
    );
    const root = getJobId(await call('/burst', JSON.stringify(createArray(4200, (index) => ({ n: index })))));
    await waitForJobStatus(cluster, root, 'succeeded');
    expect((await call('/echo', 'x')).status).toBe(200);
    blockingServer.open();
    await waitForJobCounts(cluster, 'slow', { succeeded: 4200 });
    expect(getNodeNames(await cluster.listJobs(`root=${root}`))).toEqual(['worker-1']);
  });

  test('with no controller they answer, chain and deliver; what a dead worker had accepted is taken over', async () => {
    const blockingServer = await startBlockingServer();
    const createFileResponse = (directory) => ({ type: 'file', directory, name: 'a.json' });
    await cluster.save(
      createHttpProfile(
        'alone',
        {},
        { responses: [createFileResponse('alone'), { type: 'profile', profile: 'second' }] },
      ),
      {
        name: 'second',
        steps: [{ script: 'return record' }],
        responses: [createFileResponse('second'), { type: 'http', url: blockingServer.url }],
      },
      createHttpProfile(
        'orphan',
        { reply: 'accepted' },
        { steps: [blockingServer.step], responses: [createFileResponse('orphan')] },
      ),
    );
    await cluster.controllers[0].kill();
    const [alone, orphan] = [await call('/alone', { a: 1 }), await call('/orphan', { b: 2 })];
    expect([alone.status, await alone.json(), orphan.status]).toEqual([200, { a: 1 }, 202]);
    await blockingServer.received(2);
    await cluster.workers[0].kill();
    blockingServer.open();
    await cluster.controllers[0].start();
    for (const id of [`${getJobId(alone)}.2`, getJobId(orphan)]) {
      expect(await waitForJobStatus(cluster, id, 'succeeded')).toMatchObject({ node: 'worker-2', attempts: 1 });
    }
    for (const directory of ['alone', 'second', 'orphan'])
      expect(Object.keys(await cluster.readDirectory(directory))).toEqual(['a.json']);
    expect(await cluster.getStats()).toMatchObject({ queued: 0, running: 0, waiting: 0 });
  });
});
