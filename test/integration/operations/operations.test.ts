import { afterAll, beforeAll, describe, test } from 'vitest';
import { TABLE_RETENTION } from '../../../packages/store/src/retention/table-retention.ts';
import { DATABASES, startCluster } from '../../support/cluster.ts';
import { listAlerts, runBulkAction, runRetention, queryCluster, getResponseStatus } from '../../support/api-calls.ts';

const STRICT = [{ map: { n: 'record.n + 1' } }];

describe.concurrent.each(DATABASES)('operating jobs in %s', (database) => {
  let cluster;
  const listJobIds = async (filter) => (await cluster.listJobs(filter)).map(({ id }) => id);
  const waitForJob = (id) => cluster.api('GET', `/jobs/${id}?wait=50s`);
  beforeAll(async () => void (cluster = await startCluster({ database, workers: 1 })));
  afterAll(() => cluster?.destroy());

  test('every table is cleaned up with its chain, or is declared exempt', async ({ expect }) => {
    const columns = await queryCluster(
      cluster,
      database === 'sqlite'
        ? `select t.name as owner, c.name from sqlite_schema t, pragma_table_info(t.name) c where t.type = 'table' and t.name not like 'sqlite%'`
        : `select table_name as owner, column_name as name from information_schema.columns where table_schema = current_schema()`,
    );
    expect([...new Set(columns.map(({ owner }) => owner))].sort()).toEqual(Object.keys(TABLE_RETENTION).sort());
    const ofJobs = columns.filter(({ name }) => name === 'seq' || name === 'root').map(({ owner }) => owner);
    const outlasting = [...new Set(ofJobs)].filter((table) => !TABLE_RETENTION[table].by);
    expect(outlasting.sort()).toEqual(['claim', 'payload', 'receipt', 'seen', 'spent_claim']);
  });

  test('business keys find a job, also one that failed', async ({ expect }) => {
    await cluster.save({
      name: 'keyed',
      keys: { order: 'record.order', partner: 'input.query.from', absent: 'record.nothing' },
      read: { format: 'csv', columns: { qty: 'integer' } },
      steps: [{ map: { qty: 'record.qty' } }],
      responses: [{ type: 'file', directory: 'keyed', name: '${job.id}.csv' }],
    });
    const good = await cluster.run('keyed', 'Order,qty\nPO-1,1\nPO-Ä2,2\nPO-1,3\n', 'from=Acme');
    const bad = await cluster.run('keyed', 'Order,qty\nPO-3,1\nPO-1,many\n', 'from=po-3');
    const mention = await cluster.run('keyed', 'Order,qty,note\nPO-9,1,see PO-Ä2\n', 'from=Acme');
    expect(good).toMatchObject({ status: 'succeeded', keys: { order: ['PO-1', 'PO-Ä2'], partner: ['Acme'] } });
    expect(good.logs).toEqual([expect.stringContaining('keys.absent')]);
    expect(await cluster.getPayload(good.id)).toMatch(/^qty\r?\n1/);
    expect(bad).toMatchObject({ status: 'failed', keys: { order: ['PO-3'] } });

    expect(await listJobIds('key=partner=acme')).toEqual([mention.id, good.id]);
    expect(await listJobIds('key=order=acme')).toEqual([]);
    expect(await listJobIds('q=PO-3')).toEqual([bad.id]);
    expect(await listJobIds(`q=${encodeURIComponent('PO-Ä2')}`)).toEqual([good.id, mention.id]);
    const paged = [];
    for (let cursor = ''; cursor !== undefined;) {
      const { items, next } = await cluster.api('GET', `/jobs?limit=1&q=${encodeURIComponent('PO-Ä2')}${cursor}`);
      paged.push(...items.map(({ id }) => id));
      cursor = next ? `&cursor=${next}` : undefined;
    }
    expect(paged).toEqual([good.id, mention.id]);

    const many = await cluster.run(
      'keyed',
      `order,qty\n${Array.from({ length: 1200 }, (_, index) => `B${index},1\n`).join('')}`,
    );
    expect(many.keys.order).toHaveLength(1000);
    expect(many.logs).toContain('keys.order: only its first 1000 values find this job');

    const { token } = await cluster.api('POST', '/tokens', { name: 'looking', role: 'viewer' });
    const fetchAsViewer = (path) => cluster.fetch(`/api${path}`, { headers: { authorization: `Bearer ${token}` } });
    expect((await (await fetchAsViewer(`/jobs/${good.id}`)).json()).keys).toEqual({});
    expect((await (await fetchAsViewer('/jobs?q=acme')).json()).items).toEqual([]);
    expect((await fetchAsViewer('/jobs?key=partner=acme')).status).toBe(403);
  });

  test('a replay runs on the version and for the response that it names', async ({ expect }) => {
    const createFileResponse = (directory) => ({ type: 'file', directory, name: '${job.id}.json' });
    const createProfileVersion = (v) => ({
      name: 'again',
      steps: [{ map: { v: `record.n + ${v}` } }],
      responses: [createFileResponse('a'), createFileResponse('b')],
    });
    await cluster.save(createProfileVersion(1));
    const first = await cluster.run('again', { n: 0 });
    await cluster.save(createProfileVersion(2));
    const replay = async (options, headers) =>
      waitForJob((await cluster.api('POST', `/jobs/${first.id}/replay?${options}`, undefined, headers)).id);
    const [current, old] = [await replay(''), await replay('version=original&response=2', { 'idempotency-key': 'k' })];
    expect([current.version, old.version, old.replay.of]).toEqual([2, 1, first.id]);
    expect((await replay('', { 'idempotency-key': 'k' })).id).toBe(old.id);
    expect(Object.keys(await cluster.readDirectory('a'))).not.toContain(`${old.id}.json`);
    const files = await cluster.readDirectory('b');
    expect([current, old].map(({ id }) => JSON.parse(files[`${id}.json`]).v)).toEqual([2, 1]);
    expect(await getResponseStatus(cluster, 'POST', `/jobs/${first.id}/replay?response=3`)).toBe(422);
    expect(await getResponseStatus(cluster, 'POST', `/jobs/${first.id}/replay?version=9`)).toBe(404);

    const failed = await cluster.run('again', { n: 'x' });
    await waitForJob((await cluster.api('POST', `/jobs/${failed.id}/replay`, { n: 5 })).id);
    expect((await cluster.getJob(failed.id)).resolution.note).toMatch(/^replayed as job/);
    expect(await runBulkAction(cluster, expect, { action: 'retry', filter: { profile: 'again' } })).toMatchObject({
      changed: 0,
    });
    const all = await runBulkAction(cluster, expect, {
      action: 'replay',
      filter: { profile: 'again' },
      version: 1,
      response: 1,
    });
    // The first job and its two replays have one input.
    expect(all).toMatchObject({ state: 'done', total: { count: 4 }, changed: 2, skipped: 2 });
    await expect.poll(async () => (await cluster.getStats('again')).succeeded).toBe(6);
    expect(Object.keys(await cluster.readDirectory('b'))).toHaveLength(4);
    await expect(cluster.api('POST', '/bulk', { action: 'replay', filter: {} })).rejects.toThrow('needs a profile');
  });

  test('old chains are deleted, and those with an unresolved failure or an open job are retained', async ({
    expect,
  }) => {
    const keep = { jobs: '1s' };
    const createProfileResponses = (profile, more) => [{ type: 'profile', profile, ...more }];
    await cluster.save(
      {
        name: 'brief',
        keep,
        keys: { n: 'record.n' },
        read: { format: 'json' },
        responses: createProfileResponses('brief-end'),
      },
      { name: 'brief-end', keep, steps: STRICT },
      { name: 'brief-wait', keep, responses: createProfileResponses('brief-end', { delay: '1h' }) },
      { name: 'brief-long', keep, responses: createProfileResponses('lasting') },
      { name: 'lasting' },
    );
    const staying = [await cluster.run('brief-wait', '{}'), await cluster.run('brief-long', '')];
    const bad = await cluster.run('brief', { n: 'x' });
    const submit = () => cluster.api('POST', '/profiles/brief/jobs?wait=50s', { n: 1 }, { 'idempotency-key': 'once' });
    const good = await submit();
    await expect.poll(() => getResponseStatus(cluster, 'GET', `/jobs/${good.id}`)).toBe(404);
    await runRetention(cluster, expect);
    for (const { id } of [bad, ...staying])
      expect(await getResponseStatus(cluster, 'GET', `/jobs/${id}/input`)).toBe(200);
    expect(await submit()).toEqual({ id: good.id });
    const client = await cluster.createClient();
    await expect(client.run('brief', '{}', { key: 'once' })).rejects.toThrow('cleaned up');

    expect(await listJobIds('profile=brief-end&resolved=false')).toEqual([`${bad.id}.1`]);
    expect(await getResponseStatus(cluster, 'POST', `/jobs/${bad.id}/dismiss`)).toBe(409);
    await cluster.api('POST', `/jobs/${bad.id}.1/dismiss?note=a+test+order`);
    await expect.poll(() => getResponseStatus(cluster, 'GET', `/jobs/${bad.id}`)).toBe(404);
    expect(await cluster.getStats('brief-end')).toMatchObject({ succeeded: 0, failed: 0, waiting: 1 });
    for (const table of ['outcome', 'job_key', 'failure']) {
      expect(await queryCluster(cluster, `select seq from ${table} where seq not in (select seq from job)`)).toEqual(
        [],
      );
    }
    const metrics = await (await cluster.fetch('/metrics')).text();
    expect(metrics).toMatch(/^yardmaster_jobs\{profile="brief",status="succeeded".*\} 2$/m);
    expect(metrics).toMatch(/^yardmaster_jobs_removed\{profile="brief"[,}].* 2$/m);
  });

  test('payloads are purged before their job, which can then be neither retried nor replayed', async ({ expect }) => {
    await cluster.save({ name: 'private', keep: { payloads: '1s' }, keys: { n: 'record.n' }, steps: STRICT });
    const { id } = await cluster.run('private', { n: 'x', filler: 'x'.repeat(300_000) });
    expect(await queryCluster(cluster, `select id from payload where root = ${id}`)).toHaveLength(1);
    await runBulkAction(cluster, expect, { action: 'dismiss', filter: { profile: 'private' }, note: 'known' });
    await expect.poll(async () => (await cluster.getJob(id)).payloadsRemoved).toBe(true);
    expect(await cluster.getJob(id)).toMatchObject({
      status: 'failed',
      keys: { n: ['x'] },
      resolution: { note: 'known' },
    });
    for (const call of ['GET input', 'POST retry', 'POST replay']) {
      const [method, part] = call.split(' ');
      expect(await getResponseStatus(cluster, method, `/jobs/${id}/${part}`)).toBe(410);
    }
    const retried = await runBulkAction(cluster, expect, {
      action: 'retry',
      filter: { profile: 'private', resolved: 'true' },
    });
    expect(retried).toMatchObject({ changed: 0, skipped: 1 });
    await runRetention(cluster, expect);
    expect(await queryCluster(cluster, 'select id from payload union all select id from payload_chunk')).toEqual([]);
  });

  test('a failure that is cleaned up does not make the corrected input a duplicate', async ({ expect }) => {
    const duplicates = { key: 'record.id', within: '1d' };
    await cluster.save({ name: 'unique', keep: { jobs: '1s' }, duplicates, steps: STRICT });
    const { id } = await cluster.run('unique', { id: 1, n: 'x' });
    await cluster.api('POST', `/jobs/${id}/dismiss`);
    await expect.poll(() => getResponseStatus(cluster, 'GET', `/jobs/${id}`)).toBe(404);
    await cluster.save({ name: 'unique', duplicates, steps: STRICT });
    expect(JSON.parse(await cluster.getPayload((await cluster.run('unique', { id: 1, n: 1 })).id))).toEqual({ n: 2 });
  });

  test('failures are one incident until they are resolved', async ({ expect }) => {
    await cluster.save(
      { name: 'shaky', steps: STRICT },
      { name: 'on-call', watch: [{ for: 'failures', profiles: ['shaky'], recovery: true }] },
    );
    const first = await cluster.run('shaky', { n: 'x' });
    await expect.poll(() => listAlerts(cluster, 'on-call')).toHaveLength(1);
    await cluster.run('shaky', { n: 'y' });
    await cluster.save({
      name: 'on-call',
      watch: [{ for: 'failures', profiles: ['shaky'], recovery: true, quiet: '1h' }],
    });
    await runBulkAction(cluster, expect, { action: 'dismiss', filter: { profile: 'shaky' } });
    await expect
      .poll(() => listAlerts(cluster, 'on-call'))
      .toMatchObject([
        { kind: 'failures', state: 'open', subject: 'shaky', facts: { job: first.id, error: first.error.message } },
        { state: 'closed' },
      ]);
    await cluster.run('shaky', { n: 'z' });
    await expect.poll(() => listAlerts(cluster, 'on-call')).toHaveLength(3);
  });
});
