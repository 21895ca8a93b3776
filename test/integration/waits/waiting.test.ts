import { afterAll, beforeAll, describe, test } from 'vitest';
import { DATABASES, startCluster } from '../../support/cluster.ts';
import { startTarget } from '../../support/target.ts';

const orderBy = 'input.query.key';
const read = { format: 'json' };
const createProfileResponse = (profile, more = {}) => ({ type: 'profile', profile, ...more });
const createRange = (count) => Array.from({ length: count }, (_, index) => index + 1);

describe.each(DATABASES)('chains that wait, on %s', (database) => {
  let cluster, target;
  const getJobStatus = async (id) => (await cluster.getJob(id).catch(() => undefined))?.status;
  const listItems = async (path) => (await cluster.api('GET', path)).items;
  const post = (path, body?, headers?) => cluster.fetch(`/api${path}`, { method: 'POST', body, headers });
  const postToAgent = (worker, path, body) =>
    cluster.fetch(path, { url: cluster.workers[worker].url, method: 'POST', body });
  async function getInput(expect, id) {
    await expect.poll(() => getJobStatus(id)).toBe('succeeded');
    return JSON.parse(await cluster.getPayload(id, 'input'));
  }

  beforeAll(async () => {
    [cluster, target] = await Promise.all([startCluster({ database, controllers: 2 }), startTarget()]);
    const form = {
      approved: { type: 'boolean' },
      amount: { type: 'number', min: 0, optional: true },
      reason: { type: 'choice', options: ['price', 'stock'], optional: true },
    };
    await cluster.save(
      { name: 'sink' },
      { name: 'other-sink' },
      { name: 'moves', orderBy, responses: [createProfileResponse('book', { queue: 'LoadBalanceTask' })] },
      { name: 'book', retry: { delay: '20ms' }, responses: [target.response('/book')] },
      { name: 'ledger', orderBy, responses: [createProfileResponse('post')] },
      { name: 'post', responses: [target.response('/post')] },
      {
        name: 'web',
        orderBy,
        agent: { type: 'http', path: '/web', reply: 'accepted' },
        responses: [target.response('/web')],
      },
      { name: 'feed', responses: [createProfileResponse('fed', { each: true })] },
      { name: 'fed', orderBy, responses: [target.response('/fed')] },
      {
        name: 'loop',
        orderBy,
        steps: [{ set: { left: 'record.left - 1' } }],
        responses: [createProfileResponse('loop', { when: 'record.left > 0' })],
      },
      {
        name: 'split',
        agent: { type: 'http', path: '/split' },
        responses: [createProfileResponse('line', { each: true, afterAll: 'sink' })],
      },
      {
        name: 'line',
        steps: [{ set: { total: 'record.qty * 2' } }],
        responses: [createProfileResponse('ship', { when: 'record.ship ?? false' })],
      },
      { name: 'ship', responses: [target.response('/ship')] },
      { name: 'ask', responses: [{ type: 'task', title: 'Look at it', profile: 'sink' }] },
      { name: 'approve', read, responses: [{ type: 'task', title: 'Approve ${record.id}', form, profile: 'sink' }] },
      {
        name: 'urgent',
        responses: [
          {
            type: 'task',
            title: 'Hurry',
            assignee: 'desk',
            due: '50ms',
            escalate: { role: 'admin', profile: 'other-sink' },
          },
        ],
      },
      { name: 'order', read, responses: [{ type: 'wait', key: 'po-${record.id}', timeout: '1h', profile: 'sink' }] },
      {
        name: 'hasty',
        responses: [{ type: 'wait', key: 'never', timeout: '50ms', profile: 'sink', onTimeout: 'other-sink' }],
      },
      { name: 'acks', responses: [{ type: 'message', key: 'po-${record.order}', each: true }] },
      { name: 'hang', agent: { type: 'http', path: '/hang' }, responses: [target.response('/hang')] },
      {
        name: 'everything',
        orderBy,
        responses: [
          { type: 'task', title: 'Never done', profile: 'sink' },
          { type: 'wait', key: 'never-sent', timeout: '1h', profile: 'sink' },
          createProfileResponse('stall', { afterAll: 'sink' }),
        ],
      },
      { name: 'stall', responses: [target.response('/stall')] },
      { name: 'across', orderBy, responses: [target.response('/across')] },
    );
  });
  afterAll(() => (target?.close(), cluster?.destroy()));

  describe.concurrent('with one leader', () => {
    test('jobs of one key run in order, through chains and retries', async ({ expect }) => {
      const refused = new Set();
      target.answer('/book', (body) => (/[25]$/.test(body) && !refused.has(body) && refused.add(body) ? 503 : 200));
      for (const ordinal of createRange(6))
        for (const key of 'ab') await cluster.submit('moves', `${key}${ordinal}`, `key=${key}`);
      await expect.poll(() => target.delivered('/book').length).toBe(12);
      for (const key of 'ab') {
        const tries = target.arrived('/book').filter((body) => body.startsWith(key));
        expect(tries.join('').replaceAll(key, '')).toBe('12234556');
      }
    });

    test('a failure blocks only its own key, until it is retried or skipped', async ({ expect }) => {
      const broken = new Set(['1', '2']);
      target.answer('/post', (body) => (broken.has(body) ? 400 : 200));
      const ids = [];
      for (const ordinal of createRange(4)) ids.push(await cluster.submit('ledger', `${ordinal}`, 'key=a'));
      await cluster.submit('ledger', 'other', 'key=b');
      const listStuckKeys = () => listItems('/keys?profile=ledger&status=stuck');
      await expect.poll(listStuckKeys).toMatchObject([{ key: 'a', job: ids[0], waiting: 3 }]);
      await expect.poll(() => target.delivered('/post')).toEqual(['other']);
      expect(await cluster.getJob(ids[1])).toMatchObject({
        status: 'waiting',
        blocked: expect.stringContaining(`job ${ids[0]}`),
      });
      expect((await cluster.getStats('ledger')).waiting).toBe(3);

      await cluster.api('POST', `/jobs/${ids[2]}/cancel`);
      broken.delete('1');
      await cluster.api('POST', `/keys/${ids[0]}/retry`);
      await expect.poll(listStuckKeys).toMatchObject([{ job: ids[1] }]);
      expect((await post(`/keys/${ids[0]}/skip`)).status).toBe(409);
      await cluster.api('POST', `/jobs/${ids[2]}/retry`);
      await cluster.api('POST', `/keys/${ids[1]}/skip`);
      await expect.poll(() => target.delivered('/post')).toEqual(['other', '1', '4', '3']);
      await expect.poll(() => listItems('/keys?profile=ledger')).toEqual([]);
      expect(await cluster.getStats('ledger')).toMatchObject({ queued: 0, waiting: 0, succeeded: 5, cancelled: 0 });
    });

    test('requests keep their order whichever worker takes them', async ({ expect }) => {
      const release = target.hold('/web');
      for (const ordinal of createRange(8))
        expect((await postToAgent(ordinal % 2, '/web?key=a', `${ordinal}`)).status).toBe(202);
      release();
      await expect.poll(() => target.delivered('/web')).toEqual(createRange(8).map(String));
    });

    test('chained jobs keep the order of their records', async ({ expect }) => {
      await cluster.submit('feed', JSON.stringify(createRange(11).map((ordinal) => ({ n: ordinal }))), 'key=a');
      await expect.poll(() => target.delivered('/fed').map((body) => JSON.parse(body).n)).toEqual(createRange(11));
    });

    test('a job without a key fails alone, and a chain may come back to the key that it holds', async ({ expect }) => {
      const { error } = await cluster.run('loop', { left: 1 });
      expect(error).toMatchObject({ kind: 'data', message: expect.stringMatching(/orderBy.*key/) });
      const [first, second] = [
        await cluster.submit('loop', { left: 3 }, 'key=a'),
        await cluster.run('loop', { left: 1 }, 'key=a'),
      ];
      expect((await cluster.getJob(`${first}.1.1`)).endedAt <= second.startedAt).toBe(true);
    });

    test('a fan-in runs once all descendants have ended, and reports their outcomes', async ({ expect }) => {
      const release = target.hold('/ship');
      const lines = JSON.stringify([{ qty: 1 }, { qty: 'two' }, { qty: 3, ship: true }]);
      const ids = [
        await cluster.submit('split', lines),
        (await postToAgent(0, '/split', lines)).headers.get('yardmaster-job'),
      ];
      await expect.poll(() => target.arrived('/ship').length).toBe(2);
      for (const id of ids)
        expect(await listItems(`/waits?root=${id}`)).toMatchObject([{ kind: 'fan-in', status: 'open' }]);
      release();
      for (const id of ids) {
        expect(await getInput(expect, `${id}.1-all`)).toEqual({
          parent: id,
          children: 3,
          succeeded: 3,
          failed: 1,
          cancelled: 0,
          failures: [{ id: `${id}.1-2`, profile: 'line', status: 'failed', error: expect.stringContaining('qty') }],
        });
      }
    });

    test('of two concurrent completions of a task, one gets 409', async ({ expect }) => {
      const { id } = await cluster.run('ask', { order: 7 });
      expect(await listItems(`/tasks?root=${id}`)).toMatchObject([
        { id: `${id}.1`, title: 'Look at it', status: 'open' },
      ]);
      const answers = await Promise.all(
        cluster.controllers.map(({ url }, ordinal) =>
          cluster.fetch(`/api/tasks/${id}.1/complete`, { url, method: 'POST', body: { n: ordinal } }),
        ),
      );
      const statuses = answers.map((answer) => answer.status);
      expect(statuses.toSorted((a, b) => a - b)).toEqual([200, 409]);
      expect(await getInput(expect, `${id}.1`)).toMatchObject({
        task: { id: `${id}.1`, title: 'Look at it', completedBy: expect.stringMatching(/^token:/) },
        input: { order: 7 },
        result: { n: statuses.indexOf(200) },
      });
      expect(await listItems(`/tasks?root=${id}`)).toEqual([]);
    });

    test('a result must fit the form, and no number is rounded', async ({ expect }) => {
      const { id } = await cluster.run('approve', '{"id":12345678901234567891}');
      const task = await cluster.api('GET', `/tasks/${id}.1`);
      expect(task).toMatchObject({ title: 'Approve 12345678901234567891', input: { id: '12345678901234567891' } });
      const refusal = await post(`/tasks/${task.id}/complete`, { aproved: true, amount: -1, reason: 'whim' });
      expect(refusal.status).toBe(422);
      expect((await refusal.json()).detail).toMatch(
        /no field "aproved".*"approved" is missing.*at least 0.*one of "price"/,
      );
      await cluster.api('POST', `/tasks/${task.id}/complete`, '{"approved":false,"amount":0.12345678901234567891}');
      await getInput(expect, task.id);
      expect(await cluster.getPayload(task.id, 'input')).toContain(
        '"input":{"id":12345678901234567891},"result":{"approved":false,"amount":0.12345678901234567891,"reason":null}}',
      );
    });

    test('an overdue task is escalated, and then takes its new role', async ({ expect }) => {
      const { id } = await cluster.run('urgent', 'call the carrier');
      expect(await getInput(expect, `${id}.1-due`)).toMatchObject({
        task: { escalated: true },
        input: 'call the carrier',
      });
      expect(await listItems(`/tasks?overdue=true&root=${id}`)).toMatchObject([
        { role: 'admin', assignee: null, overdue: true },
      ]);
      const { token } = await cluster.api('POST', '/tokens', { name: 'desk', role: 'operator' });
      expect((await post(`/tasks/${id}.1/complete`, {}, { authorization: `Bearer ${token}` })).status).toBe(403);
      expect((await post(`/tasks/${id}.1/complete`, {})).status).toBe(200);
    });

    test('a wait gets its message, whichever comes first', async ({ expect }) => {
      const early = await cluster.run('order', { id: 1 });
      const acks = await cluster.run('acks', JSON.stringify([{ order: 1 }, { order: 2, late: true }]));
      expect(await getInput(expect, `${early.id}.1`)).toEqual({ key: 'po-1', input: { id: 1 }, message: { order: 1 } });
      expect(await listItems('/messages')).toMatchObject([{ key: 'po-2', sender: acks.id }]);
      const late = await cluster.run('order', { id: 2 });
      expect((await getInput(expect, `${late.id}.1`)).message).toEqual({ order: 2, late: true });
      expect(await listItems('/messages')).toEqual([]);
    });

    test('a wait that times out continues without a message', async ({ expect }) => {
      const { id } = await cluster.run('hasty', 'x');
      expect(await getInput(expect, `${id}.1`)).toEqual({ key: 'never', input: 'x', message: null });
      expect((await cluster.getJob(`${id}.1`)).profile).toBe('other-sink');
    });

    test('cancel stops a job that a worker accepted itself', async ({ expect }) => {
      target.hold('/hang');
      const id = (await postToAgent(1, '/hang', 'x')).headers.get('yardmaster-job');
      await expect.poll(() => target.arrived('/hang')).toEqual(['x']);
      expect(await cluster.api('POST', `/jobs/${id}/cancel`)).toMatchObject({ status: 'cancelled', node: 'worker-2' });
      await expect.poll(() => target.calls.find(({ path }) => path === '/hang').isAborted).toBe(true);
      expect(await cluster.getStats('hang')).toMatchObject({ queued: 0, running: 0, cancelled: 1 });
    });

    test('cancelling a chain cancels its tasks and waits, and releases its key', async ({ expect }) => {
      target.hold('/stall');
      const [first, second] = [
        await cluster.submit('everything', '1', 'key=a'),
        await cluster.submit('everything', '2', 'key=a'),
      ];
      await expect.poll(() => target.arrived('/stall')).toEqual(['1']);
      expect(await cluster.api('POST', `/jobs/${first}.3/chain/cancel`)).toEqual({ jobs: 1, waits: 3 });
      await expect.poll(() => target.arrived('/stall')).toEqual(['1', '2']);
      expect((await post(`/tasks/${first}.1/complete`, {})).status).toBe(409);
      expect((await cluster.listJobs(`root=${first}`)).map((job) => job.status).toSorted()).toEqual([
        'cancelled',
        'succeeded',
      ]);
      await cluster.api('POST', `/jobs/${second}/chain/cancel`);
    });
  });

  test('keys, fan-ins, tasks and waits outlive their leader and their worker', async ({ expect }) => {
    const [releaseLine, releaseShip] = [target.hold('/across'), target.hold('/ship')];
    for (const ordinal of createRange(3)) await cluster.submit('across', `${ordinal}`, 'key=a');
    const split = await cluster.run('split', JSON.stringify([{ qty: 1 }, { qty: 9, ship: true }]));
    const [task, order] = [await cluster.run('ask', 'x'), await cluster.run('order', { id: 9 })];
    await expect.poll(() => [target.arrived('/across').length, target.arrived('/ship').length]).toEqual([1, 3]);

    const leader = await cluster.getLeader();
    await Promise.all([leader.kill(), cluster.getNode(task.node).kill()]);
    await expect.poll(() => cluster.getLeader()).toBeDefined();
    await cluster.api('POST', `/tasks/${task.id}.1/complete`, { fine: true });
    await cluster.api('POST', '/messages/po-9', { fine: true });
    releaseLine();
    releaseShip();
    expect((await getInput(expect, `${task.id}.1`)).result).toEqual({ fine: true });
    expect((await getInput(expect, `${order.id}.1`)).message).toEqual({ fine: true });
    expect(await getInput(expect, `${split.id}.1-all`)).toMatchObject({ children: 2, succeeded: 3, failed: 0 });
    await expect.poll(() => target.delivered('/across').join('')).toMatch(/^1+23$/);
    await expect.poll(() => cluster.getStats()).toMatchObject({ queued: 0, running: 0, waiting: 0 });
  });
});
