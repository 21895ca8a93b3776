import { once } from 'node:events';
import { readdir } from 'node:fs/promises';
import { request } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DATABASES, startCluster } from '../../support/cluster.ts';
import { findFreePort } from '../../support/servers.ts';

const ORDERS = `# Orders from the web shop
name: orders
read: { format: csv, columns: { qty: integer } }
steps:
  - map: { id: record.id, twice: record.qty * 2 }
write: { format: jsonl }
responses:
  - { type: profile, profile: copy }
`;

describe.each(DATABASES)('the API on %s', (database) => {
  let cluster;
  const get = (path) => cluster.api('GET', path);
  async function expectRejection(method, path, body, headers) {
    const response = await cluster.fetch(`/api${path}`, { method, body, headers });
    expect(response.headers.get('content-type')).toContain('application/problem+json');
    return response.json();
  }
  async function runBulkAction(action, filter) {
    const { id } = await cluster.api('POST', '/bulk', { action, filter });
    await expect.poll(async () => (await get(`/bulk/${id}`)).state).toBe('done');
    return get(`/bulk/${id}`);
  }

  beforeAll(async () => {
    cluster = await startCluster({ database, workers: 1 });
    await cluster.save({ name: 'copy' });
    await cluster.api('PUT', '/profiles/orders', ORDERS);
  });
  afterAll(() => cluster?.destroy());

  test('a job shows its chain, its responses and its payloads', async () => {
    const job = await cluster.run('orders', 'id,qty\n007,2\n', 'name=a.csv&shop=north&__proto__=x');
    expect(job).toMatchObject({
      status: 'succeeded',
      node: 'worker-1',
      attempts: 1,
      root: job.id,
      parent: null,
      name: 'a.csv',
    });
    expect(JSON.stringify(job.input.info.query)).toBe('{"shop":"north","__proto__":"x"}');
    expect(job.history).toHaveLength(1);
    await expect
      .poll(async () => (await get(`/jobs/${job.id}/chain`)).items)
      .toMatchObject([{ id: job.id }, { parent: job.id, profile: 'copy' }]);
    const first = await get(`/jobs/${job.id}/chain?limit=1`);
    expect(await get(`/jobs/${job.id}/chain?limit=1&cursor=${first.next}`)).toMatchObject({
      items: [{ profile: 'copy' }],
      next: null,
    });
    expect(await cluster.getPayload(job.id)).toBe('{"id":"007","twice":4}\n');
    expect((await get(`/jobs/${job.id}/input/records`)).records).toEqual([{ id: '007', qty: 2 }]);
    expect((await get(`/jobs/${job.id}/output/records`)).records).toEqual([{ id: '007', twice: 4 }]);
    expect(await get(`/jobs?profile=&status=&node=&root=${job.id}&q=`)).toMatchObject({
      items: { length: 2 },
      next: null,
    });
  });

  test('a payload is served as a download, regardless of its content and name', async () => {
    const { id } = await cluster.run('copy', '<script>1</script>', `name=${encodeURIComponent('ä"\r\nx.html')}`);
    const { headers } = await cluster.fetch(`/api/jobs/${id}/input`);
    expect(headers.get('content-type')).toBe('application/octet-stream');
    expect(headers.get('content-disposition')).toMatch(/^attachment; /);
  });

  test('a large input fails at its line, is shown in parts, and can be replayed with corrected input', async () => {
    const rows = Array.from({ length: 30_000 }, (_, index) => `Größe-${index + 2},${index === 24_998 ? 'many' : 1}`);
    const input = `id,qty\n${rows.join('\n')}\n`;
    const job = await cluster.run('orders', input);
    expect(job).toMatchObject({ status: 'failed', error: { kind: 'data', line: 25_000 }, output: null });
    const near = await get(`/jobs/${job.id}/input/text?line=25000`);
    expect(near.text.split('\n')[25_000 - near.firstLine]).toBe('Größe-25000,many');
    let text = '';
    for (let part = { nextOffset: 0 }; part.nextOffset !== null; text += part.text) {
      part = await get(`/jobs/${job.id}/input/text?offset=${part.nextOffset}`);
    }
    expect(text === input).toBe(true);
    expect(await get(`/jobs/${job.id}/input/records`)).toMatchObject({ records: { length: 200 }, truncated: true });

    const replayJob = async (body, query = '') =>
      get(`/jobs/${(await cluster.api('POST', `/jobs/${job.id}/replay?${query}`, body)).id}?wait=50s`);
    expect(await replayJob()).toMatchObject({ status: 'failed', input: { size: job.input.size } });
    expect(await replayJob('id,qty\n1,1\n', 'force=true')).toMatchObject({ status: 'succeeded' });
  });

  test('a repeated key returns the first job, and a delayed job can be cancelled and retried', async () => {
    const headers = { 'idempotency-key': 'k1', 'yardmaster-delay': '1h' };
    const { id } = await cluster.api('POST', '/profiles/copy/jobs?wait=1ms', 'a', headers);
    expect(await cluster.api('POST', '/profiles/copy/jobs', 'b', headers)).toEqual({ id });
    expect(await cluster.getJob(id)).toMatchObject({ status: 'waiting', dueAt: expect.any(String) });
    expect(await expectRejection('POST', `/jobs/${id}/retry`)).toMatchObject({ status: 409 });
    expect(await cluster.api('POST', `/jobs/${id}/cancel`)).toMatchObject({ status: 'cancelled', history: [] });
    await cluster.api('POST', `/jobs/${id}/retry`);
    expect(await get(`/jobs/${id}?wait=50s`)).toMatchObject({ status: 'succeeded' });
  });

  test('blocked jobs report the reason, and are cancelled and retried in bulk', async () => {
    await cluster.save({ name: 'edi', route: { labels: ['edi'] } });
    const client = await cluster.createClient();
    const ids = await Promise.all(
      Array.from({ length: 600 }, (_, index) => client.submit('edi', 'x', { name: index < 7 ? 'rush' : 'usual' })),
    );
    expect((await cluster.getJob(ids[0].id)).blocked).toContain('label edi');
    expect(await cluster.listJobs('status=queued&profile=edi')).toHaveLength(600);
    expect((await get('/overview')).attention).toContainEqual(
      expect.objectContaining({ kind: 'blocked', profile: 'edi' }),
    );
    expect(await cluster.api('POST', '/bulk/count', { action: 'cancel', filter: { q: 'rush' } })).toEqual({
      count: 7,
      exact: true,
    });
    expect(await runBulkAction('cancel', { profile: 'edi' })).toMatchObject({
      total: { count: 600 },
      changed: 600,
      skipped: 0,
    });
    await cluster.save({ name: 'edi' });
    expect(await runBulkAction('retry', { status: 'cancelled', q: 'rush' })).toMatchObject({ changed: 7 });
    await expect
      .poll(() => cluster.getStats('edi'))
      .toMatchObject({ succeeded: 7, cancelled: 593, queued: 0, running: 0 });
    const metrics = await (await cluster.fetch('/metrics')).text();
    expect(metrics).toContain('yardmaster_jobs{profile="edi",status="cancelled"} 593');
  });

  test('a job assigned to a worker is shown as running on it', async () => {
    await cluster.save({ name: 'slow', steps: [{ script: 'await new Promise(() => {})' }] });
    const id = await cluster.submit('slow', '{}');
    await expect.poll(() => cluster.listJobs('status=running&node=worker-1')).toMatchObject([{ id, node: 'worker-1' }]);
    expect(await cluster.getStats('slow')).toMatchObject({ running: 1, queued: 0 });
    await cluster.api('POST', `/jobs/${id}/cancel`);
  });

  test('concurrent saves conflict, and a version can be rolled back', async () => {
    const put = (source, headers) => cluster.fetch('/api/profiles/shared', { method: 'PUT', body: source, headers });
    expect((await put('# one\nname: shared', { 'if-none-match': '*' })).status).toBe(201);
    const tag = (await cluster.fetch('/api/profiles/shared')).headers.get('etag');
    const both = await Promise.all(['a', 'b'].map((who) => put(`description: ${who}`, { 'if-match': tag })));
    expect(both.map(({ status }) => status).sort((a, b) => a - b)).toEqual([200, 412]);
    await cluster.api('POST', '/profiles/shared/disable');
    expect(await cluster.api('POST', '/profiles/shared/rollback')).toMatchObject({ version: 3 });
    expect(await get('/profiles/shared')).toMatchObject({
      source: '# one\nname: shared',
      health: 'disabled',
      author: 'token:admin',
    });
    expect(await get('/profiles/shared/versions?limit=2')).toMatchObject({
      items: [{ version: 3 }, { version: 2 }],
      next: '2',
    });
    await put('enabled: true');
    expect(await get('/profiles/shared')).toMatchObject({ enabled: true });
    await cluster.api('DELETE', '/profiles/shared');
    expect(await expectRejection('GET', '/profiles/shared')).toMatchObject({ status: 404 });
  });

  test('apply is atomic, and checks a profile against the tables that come with it', async () => {
    const table = { kind: 'table', name: 'units', source: 'code,name\nKG,kilogram\n' };
    const profile = {
      kind: 'profile',
      name: 'weigh',
      source: 'steps:\n  - map: { unit: "lookup(\'units\', record.u)" }\n',
    };
    const broken = { kind: 'module', name: 'tax', source: 'export function (' };
    expect(await expectRejection('POST', '/apply', { definitions: [profile] })).toMatchObject({ status: 422, line: 2 });
    expect((await expectRejection('POST', '/apply', { definitions: [table, profile, broken] })).problems).toMatchObject(
      [{ definition: 'module/tax' }],
    );
    await cluster.api('POST', '/apply', { definitions: [table, profile], dryRun: true });
    expect((await get('/tables')).items).toEqual([]);
    await cluster.api('POST', '/apply', { definitions: [profile, table] });
    expect(await cluster.getPayload((await cluster.run('weigh', { u: 'KG' })).id)).toContain('kilogram');
    expect((await expectRejection('DELETE', '/tables/units')).detail).toContain('is used by "weigh"');
    await cluster.api('DELETE', '/profiles/weigh');
    await cluster.api('DELETE', '/tables/units');
  });

  test('two profiles that are enabled cannot share an HTTP endpoint', async () => {
    const createHttpProfile = (name, path, enabled) => ({ name, enabled, agent: { type: 'http', path } });
    await cluster.save(createHttpProfile('old', '/stock/:sku'));
    await expect(cluster.save(createHttpProfile('new', '/stock/:id'))).rejects.toThrow(/409.*same method and path/);
    await cluster.save(createHttpProfile('new', '/stock/:id'), createHttpProfile('old', '/stock/:sku', false));
    expect(await expectRejection('POST', '/profiles/old/enable')).toMatchObject({ status: 409 });
  });

  test('an invalid request gets an error that names the cause', async () => {
    const getErrorDetail = async (...call) =>
      expectRejection(...call).then((problem) => `${problem.status} ${problem.detail}`);
    expect(await getErrorDetail('GET', '/jobs?staus=failed')).toMatch(/^400 .*did you mean "status"/);
    expect(await getErrorDetail('GET', '/jobs?limit=1001')).toMatch(/^400 .*"limit"/);
    expect(await getErrorDetail('GET', '/jobs?q=%00')).toMatch(/^400 /);
    expect(await getErrorDetail('GET', '/jobs/%E0')).toMatch(/^400 /);
    expect(await getErrorDetail('GET', '/jobs/99999999999999999999')).toMatch(/^404 /);
    expect(await getErrorDetail('POST', '/profiles/order/jobs', 'x')).toMatch(/^404 .*did you mean "orders"/);
    expect(await getErrorDetail('POST', '/profiles/copy/jobs?wait=30', 'x')).toMatch(/^400 .*with its unit/);
    expect(await getErrorDetail('PUT', '/profiles/x', 'name: x\ntimout: 5s')).toMatch(
      /^422 profile\/x line 2, column 1: .*"timeout"/,
    );
    expect(await getErrorDetail('PUT', '/profiles/x', '\nname: y')).toMatch(/^422 .*line 2.*saved as "x"/);
    expect(await getErrorDetail('PUT', '/profiles/x', Buffer.from('description: Größe', 'latin1'))).toMatch(
      /^400 .*UTF-8/,
    );
    expect(await getErrorDetail('PUT', '/profiles/x', 'x'.repeat(600_000))).toMatch(/^413 /);
    expect(await getErrorDetail('PUT', '/tables/..%2Fx', 'a,b\n1,2')).toMatch(/^400 /);
    expect(await getErrorDetail('POST', '/users', '{"password": hunter2}')).toBe('400 the body is not JSON');
    expect(await getErrorDetail('PATCH', '/stats')).toMatch(/^405 /);
  });

  test('an author gets a proposal, a preview from a past job, and a test of a connection', async () => {
    const sample = { text: 'id;qty\n7;2\n', name: 'new.csv' };
    const { source, format } = await cluster.api('POST', '/authoring/propose', { sample });
    expect([format, await cluster.api('POST', '/authoring/check', { source })]).toEqual(['csv', { problems: [] }]);
    expect(await expectRejection('POST', '/authoring/propose', { sample: { text: '' } })).toMatchObject({
      status: 422,
    });
    const job = await cluster.submit('copy', 'id,qty\n1,4\n');
    const { stages } = await cluster.api('POST', '/authoring/preview', { source: ORDERS, sample: { job } });
    expect(stages.map(({ records }) => records)).toEqual([[{ id: '1', qty: 4 }], [{ id: '1', twice: 8 }]]);

    const createConnectionSource = (url) => JSON.stringify({ name: 'erp', type: 'sql', options: { url } });
    await cluster.api(
      'PUT',
      '/connections/erp',
      createConnectionSource(`postgres://erp@127.0.0.1:${await findFreePort()}/erp`),
    );
    expect((await get('/connections')).items).toMatchObject([{ name: 'erp', type: 'sql' }]);
    expect(await cluster.api('POST', '/connections/erp/test')).toMatchObject({
      ok: false,
      message: expect.stringContaining('ECONNREFUSED'),
    });
  });

  test.runIf(database === 'sqlite')('an aborted upload leaves no data', async () => {
    const countStoredPayloads = async () => (await readdir(join(cluster.data, 'payloads')).catch(() => [])).length;
    const [files, jobs] = [await countStoredPayloads(), await cluster.listJobs('q=abandoned')];
    const headers = { authorization: `Bearer ${cluster.token}` };
    const upload = request(`${cluster.url}/api/profiles/copy/jobs?name=abandoned`, { method: 'POST', headers });
    upload.write(Buffer.alloc(2 ** 20));
    await expect.poll(countStoredPayloads).toBe(files + 1);
    await once(upload.destroy(), 'error');
    await expect.poll(countStoredPayloads).toBe(files);
    expect(await cluster.listJobs('q=abandoned')).toEqual(jobs);
  });

  test('the overview names the leader and what has failed', async () => {
    const { nodes, attention } = await get('/overview');
    expect(nodes.map(({ name, leader, state }) => [name, leader, state])).toEqual([
      ['controller-1', true, 'active'],
      ['worker-1', false, 'active'],
    ]);
    // Of the two failures, the replayed one is resolved.
    expect(attention.map(({ message }) => message)).toEqual(['orders: 1 job failed in the last hour']);
    expect((await get('/profiles/orders')).next).toEqual([{ profile: 'copy', via: 'chain' }]);
  });
});
