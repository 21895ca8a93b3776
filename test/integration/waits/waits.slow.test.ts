import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { runYardmaster } from '../../support/command.ts';
import { DATABASES, PASSWORD, startCluster } from '../../support/cluster.ts';

const POLL_OPTIONS = { timeout: 120_000, interval: 100 };
const createRecords = (count, create) => JSON.stringify(Array.from({ length: count }, (_, index) => create(index + 1)));

describe.each(DATABASES)('fan-ins, tasks and waits on %s', (database) => {
  let cluster;
  const listItems = async (path) => (await cluster.api('GET', path)).items;
  async function getInput(id) {
    await expect.poll(async () => (await cluster.getJob(id).catch(() => {}))?.status, POLL_OPTIONS).toBe('succeeded');
    return JSON.parse(await cluster.getPayload(id, 'input'));
  }

  beforeAll(async () => {
    cluster = await startCluster({ database, workers: 2 });
    const createFanOutResponse = (profile, more) => ({
      type: 'profile',
      profile,
      each: true,
      afterAll: 'sink',
      ...more,
    });
    await cluster.save(
      { name: 'sink' },
      {
        name: 'split',
        agent: { type: 'http', path: '/split' },
        responses: [createFanOutResponse('line', { queue: 'LoadBalanceTask' })],
      },
      { name: 'line', steps: [{ set: { twice: 'record.qty * 2' } }] },
      { name: 'none', responses: [createFanOutResponse('line', { when: 'record.qty > 9' })] },
      { name: 'orders', responses: [createFanOutResponse('order')] },
      {
        name: 'order',
        steps: [{ split: 'record.lines' }],
        responses: [createFanOutResponse('line'), { type: 'task', title: 'Check', when: 'records.length > 1' }],
      },
      { name: 'buy', responses: [{ type: 'wait', each: true, key: '${record.key}', timeout: '1h', profile: 'sink' }] },
      { name: 'confirm', responses: [{ type: 'message', each: true, key: '${record.key}' }] },
      { name: 'desk', responses: [{ type: 'task', title: 'Call', assignee: '${input.query.who}', profile: 'sink' }] },
      {
        name: 'spin',
        agent: { type: 'http', path: '/spin', reply: 'accepted' },
        steps: [{ script: 'while (record.spin); return record' }],
      },
      { name: 'stock', orderBy: 'input.query.site', steps: [{ set: { twice: 'record.qty * 2' } }] },
    );
  });
  afterAll(() => cluster?.destroy());

  test('a split that takes many commits, from a worker and the leader concurrently, is counted exactly', async () => {
    const body = createRecords(5500, (ordinal) => ({ qty: ordinal % 50 === 0 ? 'none' : ordinal }));
    const id = (await cluster.fetch('/split', { url: cluster.workers[0].url, method: 'POST', body })).headers.get(
      'yardmaster-job',
    );
    const summary = await getInput(`${id}.1-all`);
    expect(summary).toMatchObject({ children: 5500, succeeded: 5390, failed: 110, cancelled: 0 });
    expect(summary.failures).toHaveLength(100);
  });

  test('a fan-in over no children runs immediately', async () => {
    expect(await getInput(`${await cluster.submit('none', '[{"qty":1}]')}.1-all`)).toMatchObject({
      children: 0,
      succeeded: 0,
    });
  });

  test('a fan-in waits for the fan-ins and tasks within it', async () => {
    const id = await cluster.submit(
      'orders',
      createRecords(2, (ordinal) => ({ lines: Array(ordinal).fill({ qty: 1 }) })),
    );
    await Promise.all([getInput(`${id}.1-1.1-all`), getInput(`${id}.1-2.1-all`)]);
    expect((await listItems(`/waits?root=${id}`)).map((wait) => wait.id).toSorted()).toEqual([
      `${id}.1-2.2`,
      `${id}.1-all`,
    ]);
    await cluster.api('POST', `/tasks/${id}.1-2.2/complete`);
    expect(await getInput(`${id}.1-all`)).toMatchObject({ children: 2, succeeded: 7 });
  });

  test('each message ends one wait, the oldest of its key', async () => {
    const all = createRecords(400, (ordinal) => ({ key: ordinal > 390 ? 'same\u0000' : `k${ordinal}`, n: ordinal }));
    const [id] = await Promise.all([cluster.submit('buy', all), cluster.submit('confirm', all)]);
    await expect
      .poll(async () => (await cluster.listJobs(`root=${id}&status=succeeded`)).length, POLL_OPTIONS)
      .toBe(401);
    for (const ordinal of [1, 200, 391, 400])
      expect(await getInput(`${id}.1-${ordinal}`)).toMatchObject({ input: { n: ordinal }, message: { n: ordinal } });
    expect(await listItems('/messages')).toEqual([]);
  });

  test('a message without a matching wait expires', async () => {
    await cluster.api('POST', '/messages/brief?keep=50ms', {});
    await expect.poll(() => listItems('/messages')).toEqual([]);
    const { id } = await cluster.run('buy', '[{"key":"brief"}]');
    expect(await listItems('/waits?key=brief')).toMatchObject([{ id: `${id}.1-1`, status: 'open' }]);
  });

  test('a task is for its assignee, who can reassign it', async () => {
    const calls = {};
    for (const name of ['north', 'south']) {
      await cluster.api('POST', '/users', { name, role: 'operator', password: PASSWORD });
      const login = await fetch(`${cluster.url}/api/session`, {
        method: 'POST',
        body: JSON.stringify({ user: name, password: PASSWORD }),
      });
      const headers = {
        cookie: login.headers.get('set-cookie').split(';')[0],
        'x-csrf-token': (await login.json()).csrfToken,
      };
      calls[name] = async (path, body = {}) =>
        (await fetch(`${cluster.url}/api${path}`, { method: 'POST', headers, body: JSON.stringify(body) })).status;
    }
    const id = `${(await cluster.run('desk', 'x', 'who=north')).id}.1`;
    expect(await listItems('/tasks?assignee=north')).toMatchObject([{ id }]);
    for (const action of ['complete', 'cancel']) expect(await calls.south(`/tasks/${id}/${action}`)).toBe(403);
    expect(await calls.north(`/tasks/${id}/assign`, { assignee: 'west' })).toBe(422);
    expect(await calls.north(`/tasks/${id}/assign`, { assignee: 'south' })).toBe(200);
    expect(await calls.north(`/tasks/${id}/complete`)).toBe(403);
    expect(await calls.south(`/tasks/${id}/complete`)).toBe(200);
    expect((await getInput(id)).task).toMatchObject({ assignee: 'south', completedBy: 'south' });
  });

  test('output that a task cannot keep fails its job with the cause', async () => {
    expect((await cluster.run('desk', 'x'.repeat(1_100_000), 'who=')).error.message).toMatch(/at most 1 MB/);
    expect((await cluster.run('desk', new Uint8Array([0xff, 0, 0xc3]), 'who=')).error.message).toMatch(
      /records or text/,
    );
  });

  test('cancel stops a script that never ends, whoever accepted its job', async () => {
    const postToAgent = async (body) =>
      (await (await cluster.fetch('/spin', { url: cluster.workers[0].url, method: 'POST', body })).json()).id;
    for (const id of [await cluster.submit('spin', { spin: true }), await postToAgent({ spin: true })]) {
      await expect.poll(async () => (await cluster.getJob(id)).status).toBe('running');
      expect((await cluster.api('POST', `/jobs/${id}/cancel`)).status).toBe('cancelled');
    }
    await getInput(await postToAgent({ spin: false }));
  });

  test.runIf(database === 'sqlite')('the commands list and move tasks, keys, waits and messages', async () => {
    const env = { YARDMASTER_URL: cluster.url, YARDMASTER_TOKEN: cluster.token };
    const run = async (command, input?) => {
      const { stdout, stderr } = await runYardmaster('.', command, { env, input });
      return stdout + stderr;
    };
    const task = `${(await cluster.run('desk', 'the carrier', 'who=')).id}.1`;
    expect(await run('tasks')).toMatch(new RegExp(`${task} +Call +open +any operator`));
    expect(await run(`tasks show ${task}`)).toContain('Data: "the carrier"');
    expect(await run(`tasks complete ${task} -`, '{"reached":true}')).toContain('Completed');
    expect(await run(`tasks complete ${task}`)).toContain('completed already');
    expect((await getInput(task)).result).toEqual({ reached: true });

    const bad = await cluster.run('stock', { qty: 'many' }, 'site=north');
    expect(await run('keys --stuck')).toMatch(new RegExp(`stock +north +stuck +${bad.id}`));
    expect(await run(`keys skip ${bad.id}`)).toContain('Skipped');

    const { id } = await cluster.run('buy', '[{"key":"a/b"},{"key":"c"}]');
    expect(await run(`waits --root ${id}`)).toContain('a message with the key "a/b"');
    await run('messages send a/b 7');
    expect((await getInput(`${id}.1-1`)).message).toBe(7);
    expect(JSON.parse(await run(`jobs cancel-chain ${id} --json`))).toEqual({ jobs: 0, waits: 1 });
  });
});
