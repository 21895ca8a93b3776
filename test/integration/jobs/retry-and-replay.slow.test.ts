import { once } from 'node:events';
import { request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ZipFile } from 'yazl';
import { runYardmaster } from '../../support/command.ts';
import { runBulkAction } from '../../support/api-calls.ts';
import { waitUntil, waitForJobStatus, shareCluster } from '../../support/shared-cluster.ts';
import { DATABASES, type Cluster } from '../../support/cluster.ts';
import { runCli } from '../../support/operations.ts';
import { startWebService } from '../../support/web-service.ts';

let service: Awaited<ReturnType<typeof startWebService>>;
beforeAll(async () => void (service = await startWebService()));
afterAll(() => service.close());

/** An HTTP target that answers each body with the status in `statuses`, and records the bodies that it accepts. */
function createTarget(statuses: Record<string, number | Promise<number>> = {}) {
  const delivered: string[] = [];
  const { url } = service.at(async ({ body }) => {
    const status = await (statuses[body] ?? 200);
    if (status === 200) delivered.push(body);
    return { status };
  });
  return { delivered, statuses, response: { type: 'http', url } };
}

describe.each(DATABASES)('retries and replays, on %s', (database) => {
  let cluster: Cluster;
  shareCluster({ database, controllers: 2, workers: 1 }, (started) => (cluster = started));

  async function post(path: string, { body = undefined as unknown, controllerIndex = 0, headers = {} } = {}) {
    const { url } = cluster.controllers[controllerIndex];
    const response = await cluster.fetch(`/api${path}`, { method: 'POST', url, body, headers });
    return { ...JSON.parse((await response.text()) || '{}'), code: response.status };
  }
  const postConcurrently = (...paths: string[]) =>
    Promise.all(paths.map((path, index) => post(path, { controllerIndex: index % 2 })));
  const countAccepted = (answers: { code: number }[]) => answers.filter(({ code }) => code < 300).length;
  const waitUntilIdle = (profile: string) =>
    expect.poll(() => cluster.getStats(profile)).toMatchObject({ queued: 0, running: 0, waiting: 0 });
  const getKeys = async (profile: string) => (await cluster.api('GET', `/keys?profile=${profile}`)).items;
  const waitUntilStuck = (profile: string) => expect.poll(() => getKeys(profile)).toMatchObject([{ status: 'stuck' }]);
  const UNCONFIRMED = { code: 409, needsConfirmation: true };

  /** Saves a profile, and runs one job for each of `bodies` that fails and would succeed from then on. */
  async function createFailures(name: string, bodies: string[], options = {}) {
    const target = createTarget(Object.fromEntries(bodies.map((body) => [body, 400])));
    await cluster.save({ name, responses: [target.response], ...options });
    const jobs = await Promise.all(bodies.map((body) => cluster.run(name, body)));
    for (const body of bodies) delete target.statuses[body];
    return { target, ids: jobs.map(({ id }) => id as string) };
  }

  describe('confirmation', () => {
    test('a failure that a manual retry has resolved is replayed only with force, unlike an automatic retry', async () => {
      const { target, ids } = await createFailures('retried', ['manual'], {
        retry: { attempts: 100, delay: '20ms', maxDelay: '20ms' },
      });
      await post(`/jobs/${ids[0]}/retry`);
      await waitForJobStatus(cluster, ids[0], 'succeeded');
      expect(await post(`/jobs/${ids[0]}/replay`)).toMatchObject(UNCONFIRMED);

      target.statuses.automatic = 500;
      const id = await cluster.submit('retried', 'automatic');
      await expect.poll(async () => (await cluster.getJob(id)).attempts).toBeGreaterThan(1);
      delete target.statuses.automatic;
      await waitForJobStatus(cluster, id, 'succeeded');
      expect((await post(`/jobs/${id}/replay`)).code).toBe(202);
      expect((await post(`/jobs/${ids[0]}/replay?force=true`)).code).toBe(202);
      await expect.poll(() => target.delivered.toSorted()).toEqual(['automatic', 'automatic', 'manual', 'manual']);
    });

    test('a resolved failure is retried or replayed only with force', async () => {
      const { target, ids } = await createFailures('resolved', ['replayed', 'dismissed']);
      const replay = await post(`/jobs/${ids[0]}/replay`);
      await waitForJobStatus(cluster, replay.id, 'succeeded');
      await post(`/jobs/${ids[1]}/dismiss?note=mailed`);
      for (const action of ['retry', 'replay']) {
        const answers = await postConcurrently(`/jobs/${ids[0]}/${action}`, `/jobs/${ids[1]}/${action}?force=false`);
        expect(answers).toMatchObject([
          { ...UNCONFIRMED, detail: expect.stringContaining(`replayed as job ${replay.id}`) },
          { ...UNCONFIRMED, detail: expect.stringContaining('(mailed)') },
        ]);
      }
      expect(target.delivered).toEqual(['replayed']);
      expect((await post(`/jobs/${ids[0]}/retry?force=yes`)).code).toBe(400);
      expect((await post(`/jobs/${ids[0]}/retry?force=true`)).code).toBe(200);
      expect((await post(`/jobs/${ids[1]}/replay?force=true`)).code).toBe(202);
      await expect.poll(() => target.delivered.toSorted()).toEqual(['dismissed', 'replayed', 'replayed']);
      await waitForJobStatus(cluster, ids[0], 'succeeded');
      expect(await post(`/jobs/${ids[0]}/retry?force=true`)).toEqual(expect.not.objectContaining(UNCONFIRMED));
    });

    test('a job that awaits a retry needs force, and a forced retry starts its attempt', async () => {
      const target = createTarget({ order: 500 });
      await cluster.save({ name: 'scheduled', retry: { delay: '1h', maxDelay: '1h' }, responses: [target.response] });
      const id = await cluster.submit('scheduled', 'order');
      await waitForJobStatus(cluster, id, 'waiting');
      delete target.statuses.order;
      expect(await postConcurrently(`/jobs/${id}/replay`, `/jobs/${id}/retry`)).toMatchObject([
        UNCONFIRMED,
        UNCONFIRMED,
      ]);
      expect((await post(`/jobs/${id}/retry?force=true`)).code).toBe(200);
      await waitUntilIdle('scheduled');
      expect(target.delivered).toEqual(['order']);
    });

    test('a cancelled job that was replayed needs force', async () => {
      await cluster.save({ name: 'cancelled' });
      const { id } = await post('/profiles/cancelled/jobs', { body: 'x', headers: { 'yardmaster-delay': '1h' } });
      await post(`/jobs/${id}/cancel`);
      await waitForJobStatus(cluster, (await post(`/jobs/${id}/replay`)).id, 'succeeded');
      expect(await postConcurrently(`/jobs/${id}/replay`, `/jobs/${id}/retry`)).toMatchObject([
        UNCONFIRMED,
        UNCONFIRMED,
      ]);
      const filter = { profile: 'cancelled', status: 'cancelled' };
      expect(await runBulkAction(cluster, expect, { action: 'retry', filter })).toMatchObject({
        changed: 0,
        unconfirmed: 1,
      });
      expect(
        await runBulkAction(cluster, expect, { action: 'replay', filter: { profile: 'cancelled' } }),
      ).toMatchObject({
        changed: 1,
      });
      expect(await runBulkAction(cluster, expect, { action: 'retry', filter, force: true })).toMatchObject({
        changed: 1,
      });
    });

    test('a retry after a replay to one response needs force', async () => {
      const { ids } = await createFailures('partial', ['order']);
      await waitForJobStatus(cluster, (await post(`/jobs/${ids[0]}/replay?response=1`)).id, 'succeeded');
      expect((await cluster.getJob(ids[0])).resolution).toBeNull();
      expect(await post(`/jobs/${ids[0]}/retry`)).toMatchObject(UNCONFIRMED);
    });

    test("a parent's replay resolves its child's failure, and needs force while the child awaits a retry", async () => {
      const target = createTarget({ refused: 400, postponed: 500 });
      await cluster.save(
        { name: 'parent', responses: [{ type: 'profile', profile: 'child' }] },
        { name: 'child', retry: { delay: '1h', maxDelay: '1h' }, responses: [target.response] },
      );
      const [refused, postponed] = [await cluster.run('parent', 'refused'), await cluster.run('parent', 'postponed')];
      await waitForJobStatus(cluster, `${refused.id}.1`, 'failed');
      await waitForJobStatus(cluster, `${postponed.id}.1`, 'waiting');
      expect(await post(`/jobs/${postponed.id}/replay`)).toMatchObject(UNCONFIRMED);
      await waitForJobStatus(cluster, (await post(`/jobs/${refused.id}/replay`)).id, 'succeeded');
      expect(await post(`/jobs/${refused.id}/replay`)).toMatchObject(UNCONFIRMED);
      expect(await post(`/jobs/${refused.id}.1/retry`)).toMatchObject(UNCONFIRMED);
      expect((await cluster.getJob(`${refused.id}.1`)).resolution).not.toBeNull();
    });

    test('a repeated idempotency key returns the replay that resolved the failure', async () => {
      const { ids } = await createFailures('keyed', ['order']);
      const replay = () => post(`/jobs/${ids[0]}/replay`, { headers: { 'idempotency-key': 'k' } });
      const first = await replay();
      expect([first.code, await replay()]).toEqual([202, first]);
    });

    test.runIf(database === 'sqlite')("the command shows the server's reason, and takes --force", async () => {
      const { target, ids } = await createFailures('command', ['a', 'b']);
      await runBulkAction(cluster, expect, { action: 'dismiss', filter: { profile: 'command' } });
      for (const command of [`jobs retry ${ids[0]}`, `jobs replay ${ids[1]}`]) {
        const { code, stderr } = await runCli(cluster, command);
        expect([code, stderr]).toEqual([1, expect.stringMatching(/has been resolved by .* Add --force/)]);
        expect((await runCli(cluster, `${command} --force`)).code).toBe(0);
      }
      await waitUntilIdle('command');
      expect(target.delivered.toSorted()).toEqual(['a', 'b']);
    });

    test.runIf(database === 'sqlite' && process.platform === 'linux')('the command asks on a terminal', async () => {
      const { target, ids } = await createFailures('terminal', ['order']);
      await post(`/jobs/${ids[0]}/dismiss`);
      const env = { YARDMASTER_URL: cluster.url, YARDMASTER_TOKEN: cluster.token };
      const prefix = ['sh', '-c', 'script -qec "$*" /dev/null', 'sh'];
      const retryWithInput = (input: string) => runYardmaster('/', `jobs retry ${ids[0]}`, { env, prefix, input });
      expect(await retryWithInput('n\n')).toMatchObject({
        code: 1,
        stdout: expect.stringContaining('has been resolved'),
      });
      expect((await cluster.getJob(ids[0])).status).toBe('failed');
      expect((await retryWithInput('y\n')).code).toBe(0);
      await expect.poll(() => target.delivered).toEqual(['order']);
    });
  });

  describe('concurrent requests', () => {
    const bodies = Array.from({ length: 12 }, (_, index) => `order-${index}`).sort();

    test('of retries and replays through two controllers, one wins', async () => {
      const { target, ids } = await createFailures('racing', bodies);
      const actions = [
        ['replay', 'replay', 'replay'],
        ['retry', 'retry'],
        ['replay', 'retry'],
        ['retry', 'replay'],
      ];
      // A job that has succeeded may be replayed, so none succeeds before all requests have been answered.
      const { promise, resolve } = Promise.withResolvers<number>();
      for (const body of bodies) target.statuses[body] = promise;
      for (const [index, id] of ids.entries()) {
        const answers = await postConcurrently(...actions[index % 4].map((action) => `/jobs/${id}/${action}`));
        expect(countAccepted(answers), JSON.stringify(answers)).toBe(1);
      }
      resolve(200);
      await waitUntilIdle('racing');
      expect(target.delivered.toSorted()).toEqual(bodies);
    });

    test('a retry that succeeds during the upload of a replay wins', async () => {
      const { target, ids } = await createFailures('overtaken', ['order']);
      const { url } = await cluster.getLeader();
      const headers = { authorization: `Bearer ${cluster.token}`, expect: '100-continue' };
      const upload = request(`${url}/api/jobs/${ids[0]}/replay`, { method: 'POST', headers });
      await once(upload, 'continue');
      await cluster.getJob(ids[0]);
      await post(`/jobs/${ids[0]}/retry`);
      await waitForJobStatus(cluster, ids[0], 'succeeded');
      const [response] = await once(upload.end('corrected'), 'response');
      expect([response.resume().statusCode, target.delivered]).toEqual([409, ['order']]);
    });

    test('a job that has succeeded has one replay at a time', async () => {
      const target = createTarget();
      await cluster.save({ name: 'succeeded', responses: [target.response] });
      const { id } = await cluster.run('succeeded', 'order');
      const { promise, resolve } = Promise.withResolvers<number>();
      target.statuses.order = promise;
      expect(countAccepted(await postConcurrently(`/jobs/${id}/replay`, `/jobs/${id}/replay`))).toBe(1);
      resolve(200);
      await waitUntilIdle('succeeded');
      expect((await post(`/jobs/${id}/replay`)).code).toBe(202);
    });

    test('bulk actions and single ones deliver each failure once', async () => {
      const { target, ids } = await createFailures('mixed', bodies);
      const { promise, resolve } = Promise.withResolvers<number>();
      for (const body of bodies) target.statuses[body] = promise;
      const filter = { profile: 'mixed', status: 'failed' };
      await Promise.all([
        ...['replay', 'retry', 'replay'].map((action) => runBulkAction(cluster, expect, { action, filter })),
        postConcurrently(...ids.map((id, index) => `/jobs/${id}/${index % 3 ? 'replay' : 'retry'}`)),
      ]);
      resolve(200);
      await waitUntilIdle('mixed');
      expect(target.delivered.toSorted()).toEqual(bodies);
      const retried = await runBulkAction(cluster, expect, {
        action: 'retry',
        filter: { profile: 'mixed', resolved: 'true' },
      });
      expect(retried.changed).toBe(0);
    });
  });

  describe('duplicates', () => {
    const duplicates = { within: '1h' };

    test('a bulk replay neither counts nor delivers them, and replays each input once', async () => {
      const target = createTarget();
      await cluster.save({ name: 'unique', duplicates, responses: [target.response] });
      for (const body of ['a', 'a', 'b', 'a']) await cluster.run('unique', body);
      const request = { action: 'replay', filter: { profile: 'unique' } };
      expect(await post('/bulk/count', { body: request })).toMatchObject({ count: 2 });
      for (const deliveryCount of [2, 3]) {
        expect(await runBulkAction(cluster, expect, request)).toMatchObject({ changed: 2 });
        await waitUntilIdle('unique');
        expect(target.delivered.toSorted().join('')).toBe('a'.repeat(deliveryCount) + 'b'.repeat(deliveryCount));
      }
    });

    test("a bulk replay leaves out an archive's dropped entry", async () => {
      const target = createTarget();
      await cluster.save({ name: 'archives', duplicates, read: { format: 'json' }, responses: [target.response] });
      await cluster.run('archives', '{"n":1}');
      const archive = new ZipFile();
      for (const index of [1, 2]) archive.addBuffer(Buffer.from(`{"n":${index}}`), `${index}.json`);
      archive.end();
      await cluster.run('archives', await buffer(archive.outputStream));
      await waitUntilIdle('archives');
      await runBulkAction(cluster, expect, { action: 'replay', filter: { profile: 'archives' } });
      await waitUntilIdle('archives');
      expect(target.delivered.map((body) => /\d/.exec(body)![0]).sort()).toEqual(['1', '1', '2', '2']);
    });

    test('the replay of a failure and the input that its sender repeats are delivered once', async () => {
      await cluster.save({ name: 'resent', duplicates, steps: [{ script: 'throw new Error("mistake")' }] });
      const [first, second] = [await cluster.run('resent', { n: 1 }), await cluster.run('resent', { n: 2 })];
      const target = createTarget();
      await cluster.save({ name: 'resent', duplicates, responses: [target.response] });
      await cluster.run('resent', { n: 1 });
      for (const { id } of [first, second])
        await waitForJobStatus(cluster, (await post(`/jobs/${id}/replay`)).id, 'succeeded');
      await cluster.run('resent', { n: 2 });
      expect(target.delivered).toEqual(['{"n":1}', '{"n":2}']);
    });
  });

  describe('a corrected replay takes the position of the job that blocks a key', () => {
    const orderBy = 'input.query.key';
    const createProfileResponse = (profile: string) => [{ type: 'profile', profile }];
    const layouts = {
      'the holder': { ordered: ['first'], isChained: false, suffix: '' },
      "the holder's child": { ordered: ['first'], isChained: true, suffix: '.1' },
      'the holder whose child failed': { ordered: ['first'], isChained: true, suffix: '' },
      'a child that holds a key of its own': { ordered: ['first', 'second'], isChained: true, suffix: '.1' },
      'the parent of both holders': { ordered: ['first', 'second'], isChained: true, suffix: '' },
      'the parent of the holder': { ordered: ['second'], isChained: true, suffix: '' },
    };

    test.each(Object.entries(layouts))('%s', async (title, { ordered, isChained, suffix }) => {
      const name = title.replaceAll(/\W/g, '-');
      const target = createTarget({ wrong: 400, 'still wrong': 400 });
      const getOrdering = (profile: string) => (ordered.includes(profile) ? { orderBy: "'all'" } : {});
      await cluster.save(
        {
          name,
          ...getOrdering('first'),
          responses: isChained ? createProfileResponse(`${name}-2`) : [target.response],
        },
        { name: `${name}-2`, ...getOrdering('second'), responses: [target.response] },
      );
      const holderProfile = ordered[0] === 'first' ? name : `${name}-2`;
      const id = await cluster.submit(name, 'wrong');
      await waitUntilStuck(holderProfile);
      for (const body of ['2', '3']) await cluster.submit(name, body, ordered[0] === 'first' ? '' : 'wait=50s');

      const failing = await post(`/jobs/${id}${suffix}/replay`, { body: 'still wrong' });
      await waitForJobStatus(cluster, isChained && !suffix ? `${failing.id}.1` : failing.id, 'failed');
      await waitUntilStuck(holderProfile);
      expect(target.delivered).toEqual([]);

      expect((await post(`/jobs/${failing.id}/replay`, { body: '1' })).code).toBe(202);
      // A key is not listed between two of its jobs, so an empty list alone is no signal.
      await expect.poll(() => target.delivered.length).toBeGreaterThanOrEqual(3);
      await waitUntil(
        () => Promise.all([name, `${name}-2`].map(getKeys)),
        (keys) => expect(keys).toEqual([[], []]),
      );
      expect(target.delivered).toEqual(['1', '2', '3']);
    });

    test("a key's retry leaves out what a replay has superseded, and needs force after a dismissal", async () => {
      const target = createTarget({ wrong: 400, '1': 400 });
      await cluster.save(
        { name: 'moves', orderBy, responses: createProfileResponse('booking') },
        { name: 'booking', responses: [target.response] },
      );
      const id = await cluster.submit('moves', 'wrong', 'key=a');
      await cluster.submit('moves', '2', 'key=a');
      await waitUntilStuck('moves');
      const replay = await post(`/jobs/${id}.1/replay`, { body: '1' });
      await waitForJobStatus(cluster, replay.id, 'failed');
      await waitUntilStuck('moves');
      await post(`/jobs/${replay.id}/dismiss`);
      Object.assign(target.statuses, { wrong: 200, '1': 200 });
      expect(await post(`/keys/${id}/retry`)).toMatchObject(UNCONFIRMED);
      expect((await post(`/keys/${id}/retry?force=true`)).code).toBe(204);
      await expect.poll(() => target.delivered).toEqual(['1', '2']);
      await expect.poll(() => getKeys('moves')).toEqual([]);
    });
  });
});
