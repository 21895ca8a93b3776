import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DATABASES, startCluster } from '../../support/cluster.ts';

const createFileAgent = (directory: string, more = {}) => ({
  type: 'file',
  directory,
  stableFor: '0s',
  every: '100ms',
  ...more,
});
const createInterchange = (sender: string, type: string) =>
  `UNB+UNOA:3+${sender}+YARD+270102:1200+1'UNH+1+${type}:D:96A:UN'BGM+220+1'UNT+3+1'UNZ+1+1'`;

describe.each(DATABASES)('input routing and deduplication on %s', (database) => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster({ database, workers: 1, settings: { missedHeartbeats: 20 } });
  });
  afterAll(() => cluster?.destroy());

  const waitForEndedJobs = async (profile: string) =>
    (await cluster.listJobs(`profile=${profile}&status=succeeded`)).map(({ name }) => name).sort();
  const listUnresolvedJobs = async (source: string) =>
    (await cluster.api('GET', `/unresolved?source=${encodeURIComponent(source)}`)).items;
  const post = (path: string, body: string, headers = {}) =>
    cluster.fetch(path, { url: cluster.workers[0].url, method: 'POST', body, headers });
  const listDuplicates = async (profile: string) =>
    (await cluster.api('GET', `/duplicates?profile=${profile}`)).items.map(({ id, of }) => [id, of]);

  test.concurrent('profiles claim the files of one directory by name and content', async ({ expect }) => {
    const agent = createFileAgent('mixed');
    const when = "record.type === 'ORDERS' && record.interchange.sender === 'ACME'";
    await cluster.save(
      { name: 'acme', agent, read: { format: 'edifact' }, write: { format: 'json' }, claim: when },
      { name: 'invoice', agent, read: { format: 'xml' }, write: { format: 'json' }, claim: { root: 'Invoice' } },
      { name: 'refund', agent, read: { format: 'json' }, claim: "record.kind === 'refund'" },
      { name: 'stock', agent: createFileAgent('./mixed/'), claim: { name: 'stock-*' } },
      { name: 'urgent', agent, claim: { name: '*-urgent.*', rank: 1 } },
    );
    const large = `{"kind":"refund"}\n`.padEnd(2_000_000);
    const files = {
      'a.edi': createInterchange('ACME', 'ORDERS'),
      'b.edi': createInterchange('ACME', 'INVOIC'),
      'c.xml': '<i:Invoice xmlns:i="urn:invoice"><id>1</id></i:Invoice>',
      'd.xml': '<Order/>',
      'e.json.gz': gzipSync('{"kind":"refund"}'),
      'large.json': large,
      'STOCK-1.csv': 'a,b',
      'stock-2.json': '{"kind":"refund"}',
      'stock-urgent.csv': 'a,b',
    };
    for (const [name, content] of Object.entries(files)) await cluster.putFile(`mixed/${name}`, content);
    await expect
      .poll(() => Promise.all(['acme', 'invoice', 'refund', 'stock', 'urgent'].map(waitForEndedJobs)))
      .toEqual([['a.edi'], ['c.xml'], ['e.json.gz', 'large.json'], ['STOCK-1.csv'], ['stock-urgent.csv']]);
    await expect.poll(() => listUnresolvedJobs('@mixed')).toHaveLength(3);
    const reasons = Object.fromEntries((await listUnresolvedJobs('@mixed')).map(({ name, reason }) => [name, reason]));
    expect(reasons['b.edi']).toContain(`acme: ${when} is false`);
    expect(reasons['d.xml']).toContain('invoice: the root is <Order>, not <Invoice>');
    expect(reasons['stock-2.json']).toContain('claimed by refund and stock');
    await expect.poll(() => cluster.readDirectory('mixed')).toEqual({});
  });

  test.concurrent('unresolved input is assigned once, dismissed, or offered again', async ({ expect }) => {
    await cluster.save({ name: 'picky', agent: createFileAgent('odd'), claim: { name: 'x*' } }, { name: 'by-hand' });
    for (const name of ['a', 'b', 'c']) await cluster.putFile(`odd/${name}`, `input ${name}`);
    await expect.poll(() => listUnresolvedJobs('@odd')).toHaveLength(3);
    const ids = Object.fromEntries((await listUnresolvedJobs('@odd')).map(({ name, id }) => [name, id]));
    const { attention } = await cluster.api('GET', '/overview');
    expect(attention.filter(({ profile }) => profile === '@odd')).toMatchObject([
      { kind: 'unresolved', message: '@odd: 3 inputs are unresolved' },
    ]);

    const requestAction = async (id: string, action: string, body?: object) =>
      (await cluster.fetch(`/api/unresolved/${id}/${action}`, { method: 'POST', body })).status;
    expect(await requestAction(ids.a, 'assign', { profile: 'nobody' })).toBe(404);
    const twice = await Promise.all([1, 2].map(() => requestAction(ids.a, 'assign', { profile: 'by-hand' })));
    expect(twice.sort((a, b) => a - b)).toEqual([202, 409]);
    expect(await requestAction(ids.b, 'dismiss')).toBe(204);
    expect(await requestAction(ids.b, 'assign', { profile: 'by-hand' })).toBe(409);
    await cluster.save({ name: 'picky', agent: createFileAgent('odd'), claim: { name: 'c' } });
    await cluster.api('POST', `/jobs/${ids.c}/retry`);

    await expect.poll(() => Promise.all(['by-hand', 'picky'].map(waitForEndedJobs))).toEqual([['a'], ['c']]);
    expect(await cluster.getPayload(`${ids.a}.claimed`)).toBe('input a');
    expect(await listUnresolvedJobs('@odd')).toEqual([]);
    expect(await cluster.getStats('@odd')).toEqual({
      queued: 0,
      running: 0,
      waiting: 0,
      succeeded: 2,
      failed: 0,
      cancelled: 1,
    });
  });

  test.concurrent('a retained file is not ingested again when its profile begins to claim', async ({ expect }) => {
    const profile = { name: 'leaving', agent: createFileAgent('kept', { after: 'leave' }) };
    await cluster.save(profile);
    await cluster.putFile('kept/a', 'a');
    await expect.poll(() => waitForEndedJobs('leaving')).toEqual(['a']);
    await cluster.save({ ...profile, claim: {} });
    await cluster.putFile('kept/b', 'b');
    await expect.poll(() => waitForEndedJobs('leaving')).toEqual(['a', 'b']);
    expect(await cluster.listJobs('profile=@kept')).toHaveLength(1);
  });

  test.concurrent('requests to one path get the reply of the profile that claims them', async ({ expect }) => {
    const agent = { type: 'http', path: '/events' };
    const read = { format: 'json' };
    await cluster.save(
      { name: 'push', agent, read, steps: [{ set: { by: "'push'" } }], claim: { headers: { 'X-Event': 'push' } } },
      { name: 'ping', agent: { ...agent, reply: { status: 201, body: 'pong' } }, read, claim: 'record.ping === true' },
    );
    const pushed = await post('/events', '{"n":1}', { 'x-event': 'push', 'idempotency-key': 'k' });
    expect([pushed.status, await pushed.json()]).toEqual([200, { n: 1, by: 'push' }]);
    const again = await post('/events', '{}', { 'idempotency-key': 'k' });
    expect(await again.json()).toEqual({ n: 1, by: 'push' });
    const pinged = await post('/events', '{"ping":true}');
    expect([pinged.status, await pinged.text()]).toEqual([201, 'pong']);
    expect((await post('/events', '{', { 'x-event': 'push' })).status).toBe(400);

    // This sender may access neither "push" nor the reply stored under another sender's key.
    const { token } = await cluster.api('POST', '/tokens', { name: 'pinger', role: 'submitter', profiles: ['ping'] });
    const stray = await post('/events', '{}', {
      authorization: `Bearer ${token}`,
      'x-event': 'push',
      'idempotency-key': 'k',
    });
    expect(stray.status).toBe(202);
    expect(await listUnresolvedJobs('@POST /events')).toMatchObject([await stray.json()]);
  });

  test.concurrent('profiles that would compete for input are refused', async ({ expect }) => {
    const agent = { type: 'http', path: '/taken' };
    await cluster.save(
      { name: 'first', agent, claim: {} },
      { name: 'csv', agent: createFileAgent('two', { pattern: '*.csv' }) },
    );
    await cluster.save({ name: 'txt', agent: createFileAgent('two', { pattern: '*.txt' }) });
    await expect(cluster.save({ name: 'x', agent })).rejects.toThrow(/409.*same method and path/);
    await expect(cluster.save({ name: 'x', agent: { ...agent, auth: 'none' }, claim: {} })).rejects.toThrow(
      /409.*auth/,
    );
    await expect(cluster.save({ name: 'x', agent: createFileAgent('two'), claim: {} })).rejects.toThrow(
      /409.*same files/,
    );
    await expect(cluster.save({ name: 'x', claim: {} })).rejects.toThrow(/422.*only a profile with a file/);
    await expect(cluster.save({ name: 'x', agent, claim: 'record.a' })).rejects.toThrow(/422.*there is no record/);
  });

  test.concurrent('equal content is dropped however it arrives, but a replay runs', async ({ expect }) => {
    await cluster.save(
      { name: 'once', agent: { type: 'http', path: '/once' }, duplicates: { within: '1h' } },
      { name: 'feeder', agent: createFileAgent('feed'), responses: [{ type: 'profile', profile: 'once' }] },
    );
    const first = await cluster.run('once', 'same');
    await cluster.run('once', 'same');
    await (await cluster.createClient()).run('once', 'same');
    const response = await post('/once', 'same');
    expect([response.status, response.headers.get('yardmaster-duplicate-of')]).toEqual([202, first.id]);
    await cluster.putFile('feed/a', 'same');
    await expect.poll(async () => (await listDuplicates('once')).map(([, of]) => of)).toEqual(Array(4).fill(first.id));
    expect(await (await post('/once', 'other')).text()).toBe('other');

    const replay = await cluster.api('POST', `/jobs/${first.id}/replay`);
    expect((await cluster.api('GET', `/jobs/${replay.id}?wait=50s`)).output).toEqual({ size: 4 });
  });

  test.concurrent('a key covers all records, and a failed job does not count as an original', async ({ expect }) => {
    const steps = [{ set: { twice: 'number(record.qty) * 2' } }];
    await cluster.save({
      name: 'keyed',
      read: { format: 'csv' },
      steps,
      duplicates: { key: 'record.id', within: '1h' },
    });
    const run = (rows: string) => cluster.run('keyed', `ID,qty\n${rows}`);
    const failed = await run('1,many');
    expect(failed.status).toBe('failed');
    const corrected = await run('1,2');
    const repeat = await run('1,3');
    for (const rows of ['1,2\n2,2', ',1', ',1']) expect((await run(rows)).output).not.toBeNull();
    expect(repeat).toMatchObject({ output: null, logs: [`dropped as a duplicate of job ${corrected.id}`] });
    expect(await listDuplicates('keyed')).toEqual([[repeat.id, corrected.id]]);
  });

  test('the window lies between arrivals, however long jobs are queued', async () => {
    await cluster.save({ name: 'brief', enabled: false, duplicates: { within: '1ms' } });
    const first = await cluster.getJob(await cluster.submit('brief', 'same'));
    await expect
      .poll(async () => Date.parse((await cluster.api('GET', '/overview')).now))
      .toBeGreaterThan(Date.parse(first.createdAt) + 100);
    await cluster.submit('brief', 'same');
    await cluster.api('POST', '/profiles/brief/enable');
    await expect.poll(() => cluster.getStats('brief')).toMatchObject({ succeeded: 2 });
    expect(await listDuplicates('brief')).toEqual([]);
  });
});
