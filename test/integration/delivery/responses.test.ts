import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, test, vi } from 'vitest';
import { DATABASES, startCluster } from '../../support/cluster.ts';
import { PROGRAM } from '../../support/node-process.ts';
import { startWebService } from '../../support/web-service.ts';

describe.each(DATABASES)('inside a job, on %s', (database) => {
  let cluster, web;
  beforeAll(async () => {
    [cluster, web] = await Promise.all([startCluster({ database }), startWebService()]);
  });
  afterAll(async () => {
    web?.close();
    await cluster?.destroy();
  });

  const waitForEndedJobs = async (profile, count = 1) => {
    await vi.waitUntil(async () => (await cluster.getStats(profile)).succeeded === count, { timeout: 30_000 });
    return cluster.listJobs(`profile=${profile}`);
  };
  const readOutput = async ({ id }) => JSON.parse(await cluster.getPayload(id));
  const listSwitches = async (profile) => (await cluster.api('GET', `/switches?profile=${profile}`)).items;

  test.concurrent(
    'a response uses an earlier reply and its own format, and variables follow the chain',
    async ({ expect }) => {
      const erp = web.at(() => ({ status: 201, json: { number: 'E-17' } }));
      await cluster.save(
        {
          name: 'order',
          steps: [{ vars: { order: 'record.id' } }],
          responses: [
            { type: 'http', id: 'erp', url: erp.url },
            {
              type: 'file',
              directory: 'receipts',
              name: '${responses.erp.reply.body.number}.csv',
              steps: [{ map: { order: 'vars.order', double: 'record.qty * 2' } }],
              write: { format: 'csv' },
            },
            { type: 'profile', profile: 'relay', vars: { erp: 'responses.erp.reply.body.number' } },
          ],
        },
        { name: 'relay', responses: [{ type: 'profile', profile: 'last', queue: 'LoadBalanceTask' }] },
        { name: 'last', steps: [{ map: 'vars' }] },
      );
      const job = await cluster.run('order', { id: 'A7', qty: 2 });
      expect(job).toMatchObject({ status: 'succeeded', attempts: 1 });
      expect(erp.seen.map(({ body }) => JSON.parse(body))).toEqual([{ id: 'A7', qty: 2 }]);
      expect(await cluster.readDirectory('receipts')).toEqual({
        'E-17.csv': expect.stringMatching(/^order,double\r?\nA7,4/),
      });
      expect(await readOutput((await waitForEndedJobs('last'))[0])).toEqual({ order: 'A7', erp: 'E-17' });
    },
  );

  test.concurrent('a response that may fail falls back to the next one', async ({ expect }) => {
    const { url } = web.at(() => ({ status: 422 }));
    const createStatusResponse = (status) => ({
      type: 'file',
      directory: status,
      when: `responses.http.status === '${status}'`,
    });
    await cluster.save({
      name: 'fallback',
      responses: [
        { type: 'http', url, onFailure: 'continue' },
        createStatusResponse('delivered'),
        createStatusResponse('failed'),
      ],
    });
    const job = await cluster.run('fallback', 'x', 'name=a.txt');
    expect(job.status).toBe('succeeded');
    expect(job.responses.map(({ status }) => status)).toEqual(['failed', 'skipped', 'delivered']);
    expect(await cluster.readDirectory('failed')).toEqual({ 'a.txt': 'x' });
  });

  test.concurrent(
    'a retry waits as asked, skips what was delivered, and sends the same own output',
    async ({ expect }) => {
      const first = web.at();
      const second = web.at((_, number) => number === 1 && { status: 429, headers: { 'retry-after': '1' } });
      const steps = [{ script: 'return { chance: Math.random() }' }];
      const responses = [
        { type: 'http', url: first.url },
        { type: 'http', url: second.url, steps },
      ];
      await cluster.save({ name: 'patient', retry: { delay: '1ms' }, responses });
      expect(await cluster.run('patient', {})).toMatchObject({ status: 'succeeded', attempts: 2 });
      expect(first.seen).toHaveLength(1);
      const [refused, taken] = second.seen;
      expect(taken.at - refused.at).toBeGreaterThanOrEqual(990);
      expect(taken).toMatchObject({
        body: refused.body,
        headers: { 'idempotency-key': refused.headers['idempotency-key'] },
      });
    },
  );

  test.concurrent('steps call a service and a profile, and an outage causes a retry', async ({ expect }) => {
    const crm = web.at(({ path }, number) =>
      number === 1 ? { status: 503 } : { json: { name: decodeURIComponent(path) } },
    );
    const steps = [
      { http: { url: `${crm.url}/\${record.customer}`, into: 'customer' } },
      { call: { profile: 'gross', input: { net: 'record.net' } } },
    ];
    await cluster.save(
      { name: 'enriched', retry: { delay: '1ms' }, steps },
      { name: 'gross', steps: [{ map: { gross: 'record.net * 1.19' } }] },
    );
    const job = await cluster.run('enriched', { customer: 'a/b?', net: 10 });
    expect(job).toMatchObject({ status: 'succeeded', attempts: 2 });
    expect(await readOutput(job)).toEqual({ customer: { name: 'a/b?' }, net: 10, gross: 11.9 });
  });

  test.concurrent(
    'a target that is down is probed while the other jobs wait with their attempts intact',
    async ({ expect }) => {
      let isUp = false;
      const target = web.at(() => !isUp && { status: 503 });
      await cluster.save({
        name: 'paused',
        retry: { attempts: 9, delay: '1s' },
        responses: [{ type: 'http', url: target.url }],
      });
      await cluster.submit('paused', 'first');
      await expect.poll(async () => (await listSwitches('paused'))[0].outages).toHaveLength(1);
      const ids = await Promise.all(
        Array.from({ length: 20 }, (_, ordinal) => cluster.submit('paused', `job ${ordinal}`)),
      );
      const last = String(Math.max(...ids));
      await expect.poll(async () => (await cluster.getJob(last)).blocked).toMatch(/"http" is down: .* answered 503/);
      expect(await cluster.getJob(last)).toMatchObject({ status: 'waiting', attempts: 0 });
      isUp = true;
      const jobs = await waitForEndedJobs('paused', 21);
      expect(jobs.filter(({ attempts }) => attempts === 1).length).toBeGreaterThan(10);
      expect(await listSwitches('paused')).toMatchObject([{ outages: [], waiting: 0 }]);
    },
  );

  test.concurrent('against a target that stays down, every job fails after its own attempts', async ({ expect }) => {
    const target = web.at(() => ({ status: 503 }));
    await cluster.save({
      name: 'hopeless',
      retry: { attempts: 3, delay: '10ms' },
      responses: [{ type: 'http', url: target.url }],
    });
    const jobs = await Promise.all(['a', 'b', 'c', 'd'].map((body) => cluster.run('hopeless', body)));
    expect(jobs).toMatchObject(Array(4).fill({ status: 'failed', attempts: 3 }));
    expect(target.seen).toHaveLength(12);
  });

  test.concurrent('jobs wait at a response that is disabled, and resume at that response', async ({ expect }) => {
    const [before, after] = [web.at(), web.at()];
    const responses = [
      { type: 'http', url: before.url },
      { type: 'profile', profile: 'behind' },
    ];
    await cluster.save(
      { name: 'switched', responses },
      { name: 'behind', responses: [{ type: 'http', url: after.url }] },
    );
    await cluster.api('POST', '/profiles/switched/responses/profile/disable');
    const [kept, cancelled] = [await cluster.submit('switched', 'kept'), await cluster.submit('switched', 'cancelled')];
    await expect
      .poll(() => listSwitches('switched'))
      .toMatchObject([{ off: null }, { part: 'profile', off: {}, waiting: 2 }]);
    expect(await cluster.getJob(kept)).toMatchObject({
      status: 'waiting',
      blocked: 'the response "profile" is switched off',
    });
    await cluster.api('POST', `/jobs/${cancelled}/cancel`);
    await cluster.api('POST', '/profiles/switched/responses/profile/enable');
    await waitForEndedJobs('behind');
    expect([before.seen.length, after.seen.map(({ body }) => body)]).toEqual([2, ['kept']]);
    expect(await cluster.getStats('switched')).toMatchObject({ queued: 0, waiting: 0, succeeded: 1, cancelled: 1 });
    await expect(cluster.api('POST', '/profiles/switched/responses/ftp/disable')).rejects.toThrow(
      'it has http, profile',
    );
  });

  test.concurrent(
    'an agent that is switched off takes nothing on any worker, while its profile still runs',
    async ({ expect }) => {
      await cluster.save({ name: 'door', agent: { type: 'http', path: '/door' } });
      const sendRequest = () =>
        Promise.all(
          cluster.workers.map(
            async ({ url }) => (await cluster.fetch('/door', { url, method: 'POST', body: 'x' })).status,
          ),
        );
      await cluster.api('POST', '/profiles/door/agent/disable');
      expect(await sendRequest()).toEqual([503, 503]);
      expect((await cluster.run('door', 'x')).status).toBe('succeeded');
      await cluster.api('POST', '/profiles/door/agent/enable');
      expect(await sendRequest()).toEqual([200, 200]);
    },
  );

  test.concurrent('onError runs once after the last attempt or a timeout, and never for itself', async ({ expect }) => {
    const { url } = web.at(() => ({ status: 500 }));
    await cluster.save(
      { name: 'refused', onError: 'report', retry: { attempts: 2, delay: '1ms' }, responses: [{ type: 'http', url }] },
      { name: 'report' },
      {
        name: 'slow',
        onError: { profile: 'keep', send: 'input' },
        timeout: '100ms',
        steps: [{ script: 'await new Promise(() => {})' }],
      },
      { name: 'keep', responses: [{ type: 'file', directory: 'kept', name: '${vars.error.kind}-${input.name}' }] },
      { name: 'loop', onError: 'loop', steps: [{ validate: { rules: ['record.valid ?? false'] } }] },
    );
    const [refused] = await Promise.all([
      cluster.run('refused', 'ORDER 7', 'name=o.txt'),
      cluster.run('slow', '{}', 'name=s.json'),
      cluster.run('loop', {}),
    ]);
    expect(await readOutput((await waitForEndedJobs('report'))[0])).toMatchObject({
      job: { id: refused.id, profile: 'refused' },
      error: { kind: 'target', message: refused.error.message },
      input: { name: 'o.txt', text: 'ORDER 7' },
    });
    await expect.poll(() => cluster.readDirectory('kept')).toEqual({ 'timeout-s.json': '{}' });
    await expect.poll(() => cluster.getStats('loop')).toMatchObject({ failed: 2, queued: 0, running: 0 });
  });

  test.concurrent('a job waits until a date from its data or its header', async ({ expect }) => {
    const responses = [{ type: 'profile', profile: 'reminder', each: true, delay: '${record.due}' }];
    await cluster.save({ name: 'invoices', responses }, { name: 'reminder' });
    await cluster.run('invoices', JSON.stringify([{ due: '2001-01-01' }, { due: '2099-03-01T08:00+01:00' }]));
    await cluster.api('POST', '/profiles/reminder/jobs', 'x', { 'yardmaster-delay': '2099-03-01T07:00:00Z' });
    const waiting = (await waitForEndedJobs('reminder')).filter(({ status }) => status === 'waiting');
    expect(waiting.map(({ dueAt }) => dueAt)).toEqual(Array(2).fill(expect.stringMatching(/^2099-03-01T07:00/)));
    const unzoned = cluster.api('POST', '/profiles/reminder/jobs', 'x', { 'yardmaster-delay': '2099-03-01T07:00' });
    await expect(unzoned).rejects.toThrow('a time with its zone');
  });

  test
    .runIf(database === 'sqlite')
    .concurrent('the commands switch a response and change the state', async ({ expect }) => {
      const runCommand = async (...words) =>
        (
          await promisify(execFile)(process.execPath, [
            PROGRAM,
            ...words,
            '--url',
            cluster.url,
            '--token',
            cluster.token,
          ])
        ).stdout;
      await cluster.save({ name: 'by-hand', responses: [{ type: 'file', directory: 'by-hand' }] });
      await Promise.all([
        runCommand('switches', 'off', 'by-hand', 'file'),
        runCommand('state', 'set', 'a/b', '41', '--expected', 'null'),
      ]);
      const printed = await Promise.all([
        runCommand('switches', '--profile', 'by-hand'),
        runCommand('state', 'increment', 'a/b'),
      ]);
      expect(printed).toEqual([expect.stringMatching(/by-hand +file +file +off/), '42\n']);
    });

  test.concurrent(
    'scripts on all workers count exactly, claim once, and read what was last written',
    async ({ expect }) => {
      const script = `if (record.put) await state.set('flag', record.put);
      if (!record.count) return { flag: await state.get('flag') };
      return { n: await state.increment('count', 0.1), won: await state.compareAndSet('claim', null, job.id) };`;
      await cluster.save({ name: 'shared', agent: { type: 'http', path: '/shared' }, steps: [{ script }] });
      const postToWorker = async (index, body) =>
        (await cluster.fetch('/shared', { url: cluster.workers[index % 2].url, method: 'POST', body })).json();
      const counted = await Promise.all(Array.from({ length: 20 }, (_, index) => postToWorker(index, { count: true })));
      expect(new Set(counted.map(({ n: ordinal }) => ordinal)).size).toBe(20);
      expect(counted.filter(({ won }) => won)).toHaveLength(1);
      expect(await cluster.api('GET', '/state?prefix=co')).toMatchObject({ items: [{ key: 'count', json: '2' }] });
      for (let put = 1; put <= 6; put++) {
        await (put % 3 === 0 ? cluster.api('PUT', '/state/flag', String(put)) : postToWorker(put, { put }));
        expect(await postToWorker(put + 1, {})).toEqual({ flag: put });
      }
      await expect(cluster.api('PUT', '/state/flag?expected=5', '7')).rejects.toThrow('412');
      await cluster.api('PUT', '/state/flag?expected=6&ttl=50ms', '7');
      await expect.poll(() => postToWorker(0, {})).toEqual({ flag: null });
    },
  );
});
