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

const createProfileResponse = (profile, more = {}) => ({ type: 'profile', profile, ...more });
const createConstantSteps = (value) => [{ map: { value: String(value) } }];

describe.each(DATABASES)('profiles and chains on %s', (database) => {
  let cluster;
  shareCluster({ database }, (started) => (cluster = started));
  const getOutput = async ({ id }) => JSON.parse(await cluster.getPayload(id));

  test('no job starts on an older version once a save has returned', async () => {
    const client = await cluster.createClient();
    for (let version = 1; version <= 5; version++) {
      await cluster.save({ name: 'live', steps: createConstantSteps(version) });
      const jobs = await Promise.all(createArray(20, () => client.run('live', '{}')));
      expect(jobs.map((job) => [job.version, JSON.parse(job.output).value])).toEqual(
        createArray(20, () => [version, version]),
      );
    }
  });

  test('a child runs on the version that was saved while its parent ran', async () => {
    const blockingServer = await startBlockingServer();
    await cluster.save(
      { name: 'slow-parent', steps: [blockingServer.step], responses: [createProfileResponse('saved-meanwhile')] },
      { name: 'saved-meanwhile', steps: createConstantSteps(1) },
    );
    const id = await cluster.submit('slow-parent', {});
    await blockingServer.received(1);
    await cluster.save({ name: 'saved-meanwhile', steps: createConstantSteps(2) });
    blockingServer.open();
    const [parent, child] = await waitForChain(cluster, id, 2);
    expect(child).toMatchObject({ version: 2, node: parent.node });
    expect(await getOutput(child)).toEqual({ value: 2 });
  });

  test('a chain stays on its worker through side-effect-free, scripted, delivering, limited, delayed and retried jobs', async () => {
    const seen = new Set();
    const flaky = await startTarget(({ body }) => (seen.has(body) ? 200 : (seen.add(body), 500)));
    await cluster.save(
      { name: 'first', responses: [createProfileResponse('light')] },
      { name: 'light', steps: [{ set: { double: 'record.n * 2' } }], responses: [createProfileResponse('scripted')] },
      { name: 'scripted', steps: [{ script: 'return record' }], responses: [createProfileResponse('filing')] },
      {
        name: 'filing',
        responses: [{ type: 'file', directory: 'chained', name: '${job.id}.json' }, createProfileResponse('limited')],
      },
      { name: 'limited', concurrency: 1, responses: [createProfileResponse('delayed', { delay: '100ms' })] },
      { name: 'delayed', responses: [createProfileResponse('retried')] },
      {
        name: 'retried',
        retry: { delay: '20ms' },
        responses: [{ type: 'http', url: flaky.url }, createProfileResponse('last')],
      },
      { name: 'last' },
    );
    const roots = await Promise.all(createArray(6, (index) => cluster.submit('first', { n: index })));
    const chains = await Promise.all(roots.map((root) => waitForChain(cluster, root, 8)));
    for (const [index, chain] of chains.entries()) {
      expect(chain.map(({ status }) => status)).toEqual(createArray(8, () => 'succeeded'));
      expect(getNodeNames(chain)).toHaveLength(1);
      expect(chain[7]).toMatchObject({ id: `${roots[index]}.1.1.1.2.1.1.2`, parent: chain[6].id, root: roots[index] });
      expect(chain[6].attempts).toBe(2);
      expect(Date.parse(chain[5].startedAt) - Date.parse(chain[4].startedAt)).toBeGreaterThanOrEqual(90);
      expect(await getOutput(chain[7])).toEqual({ n: index, double: index * 2 });
    }
    expect(getNodeNames(chains.flat())).toEqual(['worker-1', 'worker-2']);
    expect(Object.keys(await cluster.readDirectory('chained'))).toHaveLength(6);
  });

  test('LoadBalanceTask spreads the children of one job over the workers', async () => {
    await cluster.save(
      {
        name: 'fan',
        responses: [createProfileResponse('spread', { each: true, queue: 'LoadBalanceTask', context: 'DataWizard' })],
      },
      { name: 'spread' },
    );
    const id = await cluster.submit('fan', JSON.stringify(createArray(40, (index) => ({ n: index }))));
    expect(getNodeNames((await waitForChain(cluster, id, 41)).slice(1))).toEqual(['worker-1', 'worker-2']);
  });

  test('each makes one job for every one of thousands of records, on one worker', async () => {
    await cluster.save(
      {
        name: 'rows',
        read: { format: 'csv' },
        write: { format: 'json' },
        responses: [createProfileResponse('row', { each: true })],
      },
      { name: 'row', steps: [{ map: 'record.n' }] },
    );
    const id = await cluster.submit(
      'rows',
      `n,note\n${createArray(3500, (index) => `${index + 1},${'x'.repeat(100)}\n`).join('')}`,
    );
    await waitForJobCounts(cluster, 'row', { succeeded: 3500, queued: 0, running: 0 });
    const chain = await waitForChain(cluster, id, 3501);
    expect(new Set(chain.map((job) => job.id))).toEqual(
      new Set([id, ...createArray(3500, (index) => `${id}.1-${index + 1}`)]),
    );
    expect(getNodeNames(chain)).toHaveLength(1);
    for (const index of [1, 1000, 1001, 3500]) expect(await getOutput({ id: `${id}.1-${index}` })).toBe(String(index));
  });

  test('a child that fails keeps its input, and is retried alone', async () => {
    await cluster.save(
      { name: 'whole', responses: [createProfileResponse('part', { each: true })] },
      { name: 'part', steps: [{ map: 'record.qty * 2' }] },
    );
    const id = await cluster.submit('whole', '[{"qty":1},{"qty":"2"}]');
    const chain = await waitForChain(cluster, id, 3);
    expect(chain.map(({ status }) => status)).toEqual(['succeeded', 'succeeded', 'failed']);
    await cluster.save({ name: 'part', steps: [{ map: 'number(record.qty) * 2' }] });
    await cluster.api('POST', `/jobs/${chain[2].id}/retry`);
    expect(await getOutput(await waitForJobStatus(cluster, chain[2].id, 'succeeded'))).toBe(4);
    expect(await cluster.getStats('part')).toMatchObject({ succeeded: 2, failed: 0 });
  });

  test('a loop ends with an error that names it', async () => {
    await cluster.save(
      { name: 'ping', responses: [createProfileResponse('pong')] },
      { name: 'pong', responses: [createProfileResponse('ping')] },
    );
    const chain = await waitForChain(cluster, await cluster.submit('ping', 'ball'), 101);
    expect(chain.filter(({ status }) => status === 'failed')).toEqual([chain[100]]);
    expect(chain[100].error.message).toContain('ping -> pong -> ping');
  });

  test('a loop that doubles on every round ends long before that depth', async () => {
    await cluster.save({ name: 'hydra', responses: [createProfileResponse('hydra'), createProfileResponse('hydra')] });
    const chain = await waitForChain(cluster, await cluster.submit('hydra', 'head'), 511);
    expect(chain.at(-1).error.message).toMatch(/multiplies.*hydra -> hydra/);
  });

  test('a child of a missing profile fails with the nearest name', async () => {
    await cluster.save({ name: 'misspelt', responses: [createProfileResponse('invoicse')] }, { name: 'invoices' });
    const [, child] = await waitForChain(cluster, await cluster.submit('misspelt', 'x'), 2);
    expect(child.error.message).toBe('there is no profile "invoicse"; did you mean "invoices"?');
  });

  test('routed jobs wait and report the reason, until a late worker with the label has loaded every profile', async () => {
    await cluster.save({ name: 'edi', route: { labels: ['edi'] }, steps: createConstantSteps(1) });
    await cluster.save(
      { name: 'edi', route: { labels: ['edi'] }, steps: createConstantSteps(2) },
      { name: 'unrouted', responses: [createProfileResponse('edi')] },
    );
    const direct = await cluster.submit('edi', {});
    const parent = await cluster.run('unrouted', {});
    for (const id of [direct, `${parent.id}.1`]) {
      expect(await cluster.getJob(id)).toMatchObject({
        status: 'queued',
        blocked: 'no active worker has the label edi',
      });
    }
    await cluster.startNode('worker', { labels: 'edi,north', files: `${cluster.data}/elsewhere` });
    for (const id of [direct, `${parent.id}.1`]) {
      expect(await waitForJobStatus(cluster, id, 'succeeded')).toMatchObject({ node: 'worker-3', version: 2 });
    }
  });

  test('that worker has another files root, so it reports a warning and gets file work only by route', async () => {
    const { items } = await cluster.api('GET', '/nodes');
    expect(items.find(({ name }) => name === 'worker-3').problem).toContain("is not the leader's files directory");
    const responses = [{ type: 'file', directory: 'rooted', name: '${job.id}' }];
    await cluster.save(
      { name: 'shared', responses },
      { name: 'northern', route: { labels: ['north'] }, responses: [...responses, createProfileResponse('shared')] },
    );
    const jobs = await Promise.all(createArray(9, () => cluster.run('shared', 'x')));
    const [routed, child] = await waitForChain(cluster, await cluster.submit('northern', 'y'), 2);
    expect(getNodeNames([...jobs, child])).not.toContain('worker-3');
    expect(Object.keys(await cluster.readDirectory('rooted'))).toHaveLength(10);
    expect(await cluster.readDirectory('../elsewhere/rooted')).toEqual({ [routed.id]: 'y' });
  });
});
