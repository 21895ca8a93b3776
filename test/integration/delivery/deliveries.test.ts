import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { DATABASES, PASSWORD, SECRET, TOKEN } from '../../support/cluster.ts';
import { findPostgresProgram } from '../../support/postgres.ts';
import {
  waitForJobCounts,
  waitUntil,
  waitForJobStatus,
  shareCluster,
  startBlockingServer,
  startTarget,
  createArray,
} from '../../support/shared-cluster.ts';

const SHOP = 'tango/7781-Kestrel';
const retry = { attempts: 3, delay: '20ms' };
const createFileAgent = (directory) => ({ type: 'file', directory, pattern: '*.csv', every: '50ms', stableFor: '0s' });

describe.each(DATABASES)('agents and responses on %s', (database) => {
  let cluster;
  shareCluster({ database, settings: { logLevel: 'debug' } }, (started) =>
    (cluster = started).api('PUT', '/secrets/SHOP', SHOP),
  );
  const waitForFiles = (directory, files) =>
    waitUntil(
      () => cluster.readDirectory(directory),
      (found) => expect(found).toEqual(files),
    );

  test.concurrent('a dropped file is converted and delivered, and a bad one fails alone with its input', async () => {
    await cluster.save({
      name: 'orders',
      agent: createFileAgent('in/orders'),
      read: { format: 'csv', columns: { qty: 'integer', price: 'number' } },
      steps: [{ map: { id: 'record.id', total: 'record.price * record.qty' } }],
      write: { format: 'jsonl' },
      responses: [{ type: 'file', directory: 'out/orders', name: '${input.stem}.jsonl' }],
    });
    const bad = 'id,qty,price\n1,2,3\n2,many,3\n';
    await cluster.putFile('in/orders/bad.csv', bad);
    await cluster.putFile('in/orders/MAY.CSV', 'id,qty,price\n007,3,1.1\n');
    await cluster.putFile('in/orders/notes.txt', 'not for us');
    await waitForFiles('out/orders', { 'MAY.jsonl': '{"id":"007","total":3.3}\n' });
    await waitForFiles('in/orders', { 'notes.txt': 'not for us' });
    await waitForJobCounts(cluster, 'orders', { succeeded: 1, failed: 1 });
    const [failed] = await cluster.listJobs('profile=orders&status=failed');
    expect(failed).toMatchObject({
      attempts: 1,
      error: { message: expect.stringMatching(/bad\.csv line 3.*qty.*many/) },
    });
    expect(await cluster.getPayload(failed.id, 'input')).toBe(bad);
  });

  test.concurrent('a file of several chunks arrives complete', async () => {
    await cluster.save({
      name: 'large',
      agent: createFileAgent('in/large'),
      read: { format: 'csv' },
      write: { format: 'jsonl' },
      responses: [{ type: 'file', directory: 'out/large' }],
    });
    await cluster.putFile('in/large/a.csv', `n,town\n${createArray(100_000, (index) => `${index},Köln\n`).join('')}`);
    await waitForJobCounts(cluster, 'large', { succeeded: 1 });
    const { 'a.jsonl': written } = await cluster.readDirectory('out/large');
    expect(written === createArray(100_000, (index) => `{"n":"${index}","town":"Köln"}\n`).join('')).toBe(true);
  });

  test.concurrent('a cron agent makes one job for each tick', async () => {
    const target = await startTarget();
    await cluster.save({
      name: 'ticks',
      agent: { type: 'cron', schedule: '* * * * * *' },
      responses: [{ type: 'http', url: target.url }],
    });
    await target.received(3);
    await cluster.api('POST', '/profiles/ticks/disable');
    const ticks = target.requests.map(({ body }) => Date.parse(JSON.parse(body).scheduledAt));
    expect(new Set(ticks).size).toBe(ticks.length);
    expect(ticks.map((tick) => tick % 1000)).toEqual(ticks.map(() => 0));
  });

  test.concurrent('a retry sends the same bytes and key, and skips what was delivered', async () => {
    const steady = await startTarget();
    const flaky = await startTarget((_, count) => {
      rmSync(join(cluster.files, 'out/skips/a.json'), { force: true });
      return count < 3 ? 500 : 200;
    });
    await cluster.save({
      name: 'skips',
      retry,
      steps: [{ script: 'return { drawn: Math.random() }' }],
      responses: [
        { type: 'file', directory: 'out/skips' },
        { type: 'http', url: steady.url },
        { type: 'http', url: flaky.url },
      ],
    });
    const job = await cluster.run('skips', {}, 'name=a.json');
    expect(job).toMatchObject({ status: 'succeeded', attempts: 3, error: null });
    expect(job.history.map(({ error }) => error?.kind)).toEqual(['target', 'target', undefined]);
    expect(await cluster.readDirectory('out/skips')).toEqual({});
    const [sent, repeated] = [steady, flaky].map(({ requests }) =>
      requests.map(({ body, headers }) => [body, headers['idempotency-key']]),
    );
    expect(sent).toEqual([[await cluster.getPayload(job.id), expect.any(String)]]);
    expect(repeated).toEqual(createArray(3, () => [sent[0][0], repeated[0][1]]));
    expect(repeated[0][1]).not.toBe(sent[0][1]);
  });

  test.concurrent('a job out of attempts is retried manually, to the corrected address', async () => {
    const [down, up] = [await startTarget(() => 500), await startTarget()];
    const createTargetProfile = ({ url }) => ({
      name: 'mended',
      retry,
      responses: [
        { type: 'file', directory: 'out/mended' },
        { type: 'http', url },
      ],
    });
    await cluster.save(createTargetProfile(down));
    const job = await cluster.run('mended', 'x', 'name=a.txt');
    expect(job).toMatchObject({ status: 'failed', attempts: 3 });
    expect(job.error.message).toMatch(/a\.txt: responses\[1\] \(http\).*500/);
    await cluster.save(createTargetProfile(up));
    await cluster.api('POST', `/jobs/${job.id}/retry`);
    await waitForJobStatus(cluster, job.id, 'succeeded');
    expect([down.requests.length, up.requests.length]).toEqual([3, 1]);
    expect(await cluster.readDirectory('out/mended')).toEqual({ 'a.txt': 'x' });
    await expect(cluster.api('POST', `/jobs/${job.id}/retry`)).rejects.toThrow('409');
  });

  test.concurrent('a request to an unresponsive target is aborted at the timeout', async () => {
    const { url } = await startBlockingServer();
    await cluster.save({ name: 'mute', timeout: '2s', retry: { attempts: 1 }, responses: [{ type: 'http', url }] });
    expect((await cluster.run('mute', 'x')).error.message).toContain('timeout of 2s');
  });

  test.concurrent(
    'running, queued and waiting jobs can be cancelled, deliver nothing, and can be retried',
    async () => {
      const blockingServer = await startBlockingServer();
      const responses = [{ type: 'file', directory: 'out/cancels', name: '${job.id}' }];
      await cluster.save({ name: 'cancels', concurrency: 1, steps: [blockingServer.step], responses });
      const running = await cluster.submit('cancels', {});
      await blockingServer.received(1);
      const queued = await cluster.submit('cancels', {});
      const { id: waiting } = await cluster.api('POST', '/profiles/cancels/jobs', {}, { 'yardmaster-delay': '1h' });
      expect(await cluster.getStats('cancels')).toMatchObject({ running: 1, queued: 1, waiting: 1 });
      for (const id of [waiting, queued, running]) {
        expect((await cluster.api('POST', `/jobs/${id}/cancel`)).status).toBe('cancelled');
      }
      blockingServer.open();
      await cluster.api('POST', `/jobs/${waiting}/retry`);
      await waitForJobCounts(cluster, 'cancels', { running: 0, queued: 0, waiting: 0, cancelled: 2, succeeded: 1 });
      expect(Object.keys(await cluster.readDirectory('out/cancels'))).toEqual([waiting]);
    },
  );

  test.concurrent('a name conflict fails the job, which resumes once the name is available', async () => {
    await cluster.putFile('out/taken/a.txt', 'old');
    await cluster.save({ name: 'taken', responses: [{ type: 'file', directory: 'out/taken', conflict: 'fail' }] });
    const job = await cluster.run('taken', 'new', 'name=a.txt');
    expect([job.status, await cluster.readDirectory('out/taken')]).toEqual(['failed', { 'a.txt': 'old' }]);
    rmSync(join(cluster.files, 'out/taken/a.txt'));
    await cluster.api('POST', `/jobs/${job.id}/retry`);
    await waitForFiles('out/taken', { 'a.txt': 'new' });
  });

  test.concurrent('jobs that write one name concurrently each get a file', async () => {
    await cluster.save({ name: 'rivals', responses: [{ type: 'file', directory: 'out/rivals', name: 'same.txt' }] });
    await Promise.all(createArray(20, (index) => cluster.run('rivals', String(index))));
    const written = Object.values(await cluster.readDirectory('out/rivals')).map(Number);
    expect(written.sort((a, b) => a - b)).toEqual(createArray(20, Number));
  });

  test.concurrent('a name in the data cannot escape the directory', async () => {
    const response = { type: 'file', directory: 'jail/inner/${record.folder}', name: '${record.name}' };
    await cluster.save({ name: 'jail', read: { format: 'json' }, responses: [response] });
    const escapes = ['../escaped', '..', 'a/../../escaped', '..\\escaped', 'escaped\0', '.escaped'];
    const records = escapes.flatMap((text) => [
      { folder: 'a', name: text },
      { folder: text, name: 'escaped' },
    ]);
    records.push({ folder: 'a', name: join(cluster.files, 'jail/escaped') });
    for (const job of await Promise.all(records.map((record) => cluster.run('jail', record)))) {
      expect(job).toMatchObject({ status: 'failed', attempts: 1 });
    }
    expect((await cluster.run('jail', { folder: 'a', name: 'fine' })).status).toBe('succeeded');
    const found = readdirSync(join(cluster.files, 'jail'), { recursive: true });
    expect(new Set(found)).toEqual(new Set(['inner', 'inner/a', 'inner/a/fine']));
  });

  test.concurrent('EDI control numbers count up, and stay the same when a job is converted again', async () => {
    const partner = await startTarget((_, count) => (count === 1 ? 400 : 200));
    await cluster.save({
      name: 'x12',
      write: {
        format: 'x12',
        sender: 'HARBOUR',
        recipient: 'SUNRISE',
        version: '004010',
        messages: { 810: ['BIG**{number}'] },
      },
      steps: [{ set: { number: 'job.attempt' } }],
      responses: [{ type: 'http', url: partner.url }],
    });
    const refused = await cluster.run('x12', {});
    expect(refused).toMatchObject({ status: 'failed', attempts: 1 });
    await cluster.run('x12', {});
    await cluster.api('POST', `/jobs/${refused.id}/retry`);
    await partner.received(3);
    expect(partner.requests.map(({ body }) => Number(body.split('*')[13]))).toEqual([1, 2, 1]);
  });

  test('a secret reaches its target, and appears in no API response, log or row', async () => {
    const echo = await startTarget(() => 400);

    const profiles = Object.entries({
      echoed: {
        type: 'http',
        url: echo.url,
        query: { key: '${secrets.SHOP}' },
        auth: { type: 'bearer', token: '${secrets.SHOP}' },
      },
      filed: { type: 'file', directory: 'out', name: '${secrets.SHOP}' },
      miscounted: { type: 'file', directory: 'out', name: '${number(secrets.SHOP)}' },
    }).map(([name, response]) => ({ name, responses: [response, { type: 'http', url: echo.url }] }));
    await cluster.save(...profiles);
    const jobs = [];
    for (const { name } of profiles) jobs.push(await cluster.run(name, 'x'));
    expect(echo.requests[0].headers.authorization).toBe(`Bearer ${SHOP}`);
    expect(jobs[0].error.message).toContain('Bearer ***');

    const paths = ['/secrets', '/profiles', '/audit', '/events', '/overview', '/jobs'];
    const answers = await Promise.all(paths.map((path) => cluster.api('GET', path)));
    const rows =
      database === 'postgres'
        ? execFileSync(findPostgresProgram('pg_dump'), ['-T', 'payload_chunk', cluster.settings.database], {
            maxBuffer: 1e8,
          })
        : ['', '-wal'].map((end) => readFileSync(join(cluster.data, `yardmaster.db${end}`), 'latin1'));
    const locations = { api: JSON.stringify([jobs, answers]), logs: cluster.nodes.map(({ output }) => output), rows };
    for (const [location, content] of Object.entries(locations)) {
      const text = String(content);
      const spellings = ['7781-Kestrel', SECRET, TOKEN, PASSWORD].flatMap((one) => [
        one,
        Buffer.from(one).toString('hex'),
      ]);
      const found = spellings.filter((one) => text.includes(one));
      expect(
        found.map((one) => text.slice(text.indexOf(one) - 100, text.indexOf(one) + 40)),
        location,
      ).toEqual([]);
    }
  });
});
