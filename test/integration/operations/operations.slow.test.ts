import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { runYardmaster } from '../../support/command.ts';
import { listAlerts, runRetention, queryCluster, getResponseStatus } from '../../support/api-calls.ts';
import { DATABASES, startCluster } from '../../support/cluster.ts';

const STRICT = [{ map: { n: 'record.n + 1' } }];
const LONG = { timeout: 120_000, interval: 100 };

describe.each(DATABASES)('operations in %s', (database) => {
  async function start(options) {
    const cluster = await startCluster({ database, workers: 1, ...options });
    onTestFinished(() => cluster.destroy());
    return cluster;
  }

  async function failOver(cluster) {
    await (await cluster.getLeader()).kill();
    await expect.poll(() => cluster.getLeader(), LONG).toBeDefined();
  }

  const listIncidents = async (cluster, filter = '') => (await cluster.api('GET', `/incidents?${filter}`)).items;

  test('each incident is notified once across a failover, and an alert that fails raises no other', async () => {
    const cluster = await start({ controllers: 2 });
    const broken = [{ type: 'profile', profile: 'orders' }];
    await cluster.save(
      { name: 'orders', steps: STRICT },
      { name: 'mailer', steps: STRICT },
      { name: 'stuck', route: { labels: ['none'] } },
      { name: 'on-call', watch: [{ for: 'failures' }, { for: 'backlog', above: 1, lasting: '0s' }], responses: broken },
      { name: 'deputy', watch: [{ for: 'failures' }], responses: [{ type: 'profile', profile: 'mailer' }] },
      { name: 'nodes', watch: [{ for: 'lost-node', recovery: true }] },
    );
    await cluster.run('orders', { n: 'x' });
    await Promise.all([cluster.submit('stuck', 'a'), cluster.submit('stuck', 'b')]);
    await expect.poll(async () => (await cluster.getStats()).failed).toBe(4);
    await expect.poll(async () => (await listIncidents(cluster)).filter(({ alertJob }) => alertJob)).toHaveLength(3);

    // Simulates a leader crash after it created the jobs and before it recorded that.
    const leader = await cluster.getLeader();
    await leader.kill();
    await queryCluster(cluster, 'update incident set owes = 1, alert_job = null');
    await expect.poll(() => cluster.getLeader(), LONG).toBeDefined();
    await cluster.run('orders', { n: 'y' });
    await expect
      .poll(() => listAlerts(cluster, 'nodes'))
      .toMatchObject([{ kind: 'lost-node', subject: leader.name, facts: { role: 'controller' } }]);
    await leader.start();
    await expect.poll(async () => (await listAlerts(cluster, 'nodes')).at(-1).state).toBe('closed');

    const listAlertSubjects = async (profile) =>
      (await listAlerts(cluster, profile)).map(({ kind, subject }) => `${kind} ${subject}`);
    expect((await listAlertSubjects('on-call')).sort()).toEqual(['backlog stuck', 'failures orders']);
    expect(await listAlertSubjects('deputy')).toEqual(['failures orders']);
    expect((await listIncidents(cluster, 'open=true')).map(({ alertJob }) => typeof alertJob)).toEqual(
      Array(3).fill('string'),
    );

    await cluster.api('POST', '/bulk', { action: 'cancel', filter: { profile: 'stuck' } });
    await expect
      .poll(async () => (await listIncidents(cluster, 'open=true')).map(({ kind }) => kind))
      .not.toContain('backlog');
  });

  test("a partner's silence is an incident until that partner sends", async () => {
    const cluster = await start();
    const createSilenceRule = (partner, more) => ({ for: 'silence', profile: 'orders', key: { partner }, ...more });
    await cluster.save({ name: 'orders', keys: { partner: 'input.query.from' } });
    await cluster.run('orders', 'x', 'from=punctual');
    await cluster.save({
      name: 'buyers',
      watch: [
        createSilenceRule('Acme', { within: '1h', by: '* * * * * *', recovery: true }),
        createSilenceRule('punctual', { within: '1h', by: '* * * * * *' }),
        createSilenceRule('new', { within: '1h' }),
        createSilenceRule('yearly', { within: '1h', by: '0 0 29 2 *' }),
      ],
    });
    await expect
      .poll(() => listAlerts(cluster, 'buyers'))
      .toMatchObject([{ kind: 'silence', facts: { key: { partner: 'Acme' }, lastAt: null } }]);
    await cluster.run('orders', 'x', 'from=acme');
    await expect.poll(() => listAlerts(cluster, 'buyers')).toMatchObject([{ state: 'open' }, { state: 'closed' }]);
    await cluster.save({ name: 'often', watch: [{ for: 'silence', profile: 'orders', within: '1s' }] });
    await expect.poll(() => listAlerts(cluster, 'often')).toMatchObject([{ facts: { lastAt: expect.any(String) } }]);
  });

  test('a bulk replay resumes under the next leader, and replays each job once', async () => {
    const cluster = await start({ controllers: 2 });
    const count = 4000;
    await cluster.save({ name: 'orders' });
    const client = await cluster.createClient();
    await Promise.all(Array.from({ length: count }, (_, index) => client.run('orders', `order ${index}`)));
    const leader = await cluster.getLeader();
    const request = { method: 'POST', url: leader.url, body: { action: 'replay', filter: { profile: 'orders' } } };
    const { id } = await (await cluster.fetch('/api/bulk', request)).json();
    await expect
      .poll(async () => Object.values(await cluster.getStats()).reduce((a, b) => a + b))
      .toBeGreaterThan(count);
    await leader.kill();
    expect(await queryCluster(cluster, 'select running from bulk')).toEqual([{ running: 1 }]);
    await expect.poll(() => cluster.api('GET', `/bulk/${id}`), LONG).toMatchObject({ state: 'done', changed: count });
    await expect.poll(async () => (await cluster.getStats()).succeeded, LONG).toBe(2 * count);
    const copies = 'select count(*) as copies from job group by input';
    expect(await queryCluster(cluster, `select distinct copies from (${copies}) as inputs`)).toEqual([{ copies: 2 }]);
  });

  test('the next leader finishes deleting a large chain, and the disk is freed', async () => {
    const cluster = await start({ controllers: 2 });
    const createProfiles = (jobs) => [
      { name: 'lists', keep: { jobs }, responses: [{ type: 'profile', profile: 'lines', each: true }] },
      { name: 'lines', keep: { jobs }, keys: { n: 'record.n' }, steps: [{ set: { seen: 'true' } }] },
    ];
    await cluster.save(...createProfiles('forever'));
    const lines = Array.from({ length: 6000 }, (_, index) => ({ n: index, filler: 'x'.repeat(1000) }));
    await cluster.run('lists', JSON.stringify(lines));
    await expect.poll(async () => (await cluster.getStats()).succeeded, LONG).toBe(6001);
    await runRetention(cluster, expect);
    expect((await cluster.api('GET', '/retention')).databaseBytes).toBeGreaterThan(10e6);

    await cluster.save(...createProfiles('1s'));
    await expect.poll(async () => (await cluster.getStats()).succeeded, { ...LONG, interval: 5 }).toBeLessThan(6001);
    await failOver(cluster);
    await expect.poll(async () => (await cluster.getStats()).succeeded, LONG).toBe(0);
    await runRetention(cluster, expect);
    for (const table of ['job', 'outcome', 'job_key', 'payload', 'payload_chunk', 'checkpoint']) {
      expect(await queryCluster(cluster, `select count(*) as count from ${table}`), table).toEqual([{ count: 0 }]);
    }
    expect(await queryCluster(cluster, 'select sum(run_ms) as ms from tally')).toEqual([{ ms: 0 }]);
    if (database !== 'sqlite') return;
    expect(await readdir(join(cluster.data, 'payloads'))).toEqual([]);
    await expect.poll(async () => (await stat(join(cluster.data, 'yardmaster.db'))).size).toBeLessThan(1e6);
  });

  test('a file that stays in its directory is not ingested again after its job is deleted', async () => {
    const cluster = await start({ controllers: 2, settings: { keepJobs: '1s', keepAudit: '1s' } });
    const agent = { type: 'file', directory: 'in', after: 'leave' };
    await cluster.save(
      { name: 'inbox', agent, responses: [{ type: 'file', directory: 'out', name: '${job.id}-${input.name}' }] },
      { name: 'sent' },
    );
    await cluster.api('POST', '/profiles/sent/jobs', 'x', { 'idempotency-key': 'k' });
    await cluster.putFile('in/a.txt', 'a');
    await expect.poll(() => queryCluster(cluster, 'select profile from spent_claim')).toHaveLength(2);
    await queryCluster(cluster, 'update spent_claim set created_at = 0');
    await runRetention(cluster, expect);
    expect(await queryCluster(cluster, 'select profile from spent_claim')).toEqual([{ profile: 'inbox' }]);
    expect(await queryCluster(cluster, 'select seq from claim')).toHaveLength(1);
    expect((await cluster.api('GET', '/audit?action=profile')).items).toEqual([]);

    await (await cluster.getLeader()).kill();
    await queryCluster(cluster, 'delete from agent_cursor');
    await cluster.putFile('in/b.txt', 'b');
    await expect.poll(async () => Object.values(await cluster.readDirectory('out')).sort(), LONG).toEqual(['a', 'b']);
  });

  test('a chain that waits for a task is kept, though all its jobs have ended', async () => {
    const cluster = await start({ settings: { keepJobs: '1s' } });
    await cluster.save({ name: 'ask', responses: [{ type: 'task', title: 'Approve', profile: 'go' }] }, { name: 'go' });
    const asking = await cluster.run('ask', { n: 1 });
    const later = await cluster.run('go', 'x');
    await expect.poll(() => getResponseStatus(cluster, 'GET', `/jobs/${later.id}`)).toBe(404);
    await runRetention(cluster, expect);
    expect(await getResponseStatus(cluster, 'GET', `/jobs/${asking.id}`)).toBe(200);
    const [task] = (await cluster.api('GET', '/tasks')).items;
    await cluster.api('POST', `/tasks/${task.id}/complete`, {});
    await expect.poll(() => getResponseStatus(cluster, 'GET', `/jobs/${asking.id}`)).toBe(404);
    expect(await queryCluster(cluster, 'select root from wait')).toEqual([]);
  });
});

test('the commands find, replay and dismiss jobs, and show incidents and retention', async () => {
  const cluster = await startCluster({ workers: 1 });
  onTestFinished(() => cluster.destroy());
  const env = { YARDMASTER_URL: cluster.url, YARDMASTER_TOKEN: cluster.token };
  async function run(command) {
    const { code, stdout, stderr } = await runYardmaster(cluster.data, command, { env });
    expect(code, stderr).toBe(0);
    return stdout;
  }
  await cluster.save(
    { name: 'orders', keep: { jobs: 'forever', payloads: '36h' }, keys: { order: 'record.id' }, steps: STRICT },
    { name: 'on-call', watch: [{ for: 'failures' }] },
  );
  const good = await cluster.run('orders', { id: 'PO-1', n: 1 });
  const bad = await cluster.run('orders', { id: 'PO-2', n: 'x' });
  expect(JSON.parse(await run('jobs --key order=po-1 --json')).items).toMatchObject([{ id: good.id }]);
  expect(await run(`jobs replay ${good.id} --on original --wait`)).toMatch(/Replays +\d+\nKey order +PO-1/);
  expect(await run('jobs replay --profile orders --status succeeded --on 1 --yes')).toBe('1 replayed, 1 skipped\n');
  await expect.poll(() => run('incidents --open')).toContain(`job ${bad.id} of orders has failed`);
  expect(await run('retention clean --wait')).toMatch(/orders +forever +36h +4 +1 +0/);
  expect(await run(`jobs dismiss ${bad.id} --note duplicate`)).toBe(`Job ${bad.id}: dismissed\n`);
  expect(JSON.parse(await run('jobs --unresolved --json')).items).toEqual([]);
});
