// Creates one of every kind of unfinished work, and checks that another cluster completes it.
// `createOpenWork` wrote the fixtures of released versions, so `finishOpenWork` must keep accepting those.
import { expect } from 'vitest';
import {
  waitForJobCounts,
  waitUntil,
  LONG_LEASE_SETTINGS,
  waitForJobStatus,
  startTarget,
  createArray,
} from '../../../support/shared-cluster.ts';
import { runYardmaster } from '../../../support/command.ts';
import { Cluster, PASSWORD, SECRET } from '../../../support/cluster.ts';
import { createEnvironment } from '../../../support/node-process.ts';
import { createDatabase } from '../../../support/postgres.ts';

export const SETTINGS = { ...LONG_LEASE_SETTINGS, keepJobs: 'forever', keepAudit: 'forever' };
const PARTNER_KEY = 'Kestrel/7781-ü';
const LARGE = createArray(15_000, (index) => `{"line":${index % 10},"town":"Köln","note":"as usual"}\n`).join('');

/** Creates a cluster without nodes. On PostgreSQL it has an empty database. */
export async function createUnstartedCluster(dialect: string, settings = {}) {
  const database = dialect === 'postgres' ? await createDatabase(process.env.TEST_POSTGRES!) : undefined;
  return new Cluster({ database, ...SETTINGS, ...settings });
}

/** Runs a command with the settings of a cluster's nodes. */
export function runWithNodeSettings(cluster: Cluster, command: string, settings = {}) {
  const { database, payloadStore } = cluster.settings;
  const env = createEnvironment({ data: cluster.data, secret: SECRET, database, payloadStore, ...settings });
  return runYardmaster('/', command, { env });
}

export async function expectSuccess(running: ReturnType<typeof runWithNodeSettings>) {
  const result = await running;
  if (result.code !== 0) throw new Error(result.stderr);
  return result;
}

const createHttpResponse = (path: string) => ({
  type: 'http',
  url: `\${secrets.PARTNER}/${path}`,
  timeout: '10m',
  headers: { authorization: '${secrets.PARTNER_KEY}' },
});
const json = { read: { format: 'json' } };
const late = { route: { labels: ['late'] } };

const PROFILES = [
  { name: 'copy' },
  { name: 'late', ...late },
  { name: 'strict', ...json },
  { name: 'two-steps', responses: [createHttpResponse('first'), createHttpResponse('second')] },
  { name: 'in-order', orderBy: 'input.query.account', responses: [createHttpResponse('ordered')] },
  { name: 'approval', ...json, responses: [{ type: 'task', title: 'Approve ${record.order}', profile: 'copy' }] },
  { name: 'ask', ...json, responses: [{ type: 'wait', key: 'po-${record.order}', timeout: '3650d', profile: 'copy' }] },
];

/** Resolves with the ids that `finishOpenWork` needs. The cluster has a worker, and two of its requests hang. */
export async function createOpenWork(cluster: Cluster) {
  const partner = await startTarget(({ url }) => (url === '/first' ? 200 : new Promise(() => {})));
  await cluster.api('PUT', '/secrets/PARTNER', partner.url);
  await cluster.api('PUT', '/secrets/PARTNER_KEY', encodeURIComponent(PARTNER_KEY));
  await cluster.save(...PROFILES);

  const submitDelayed = async (profile: string, body: string, delay: string) =>
    (await cluster.api('POST', `/profiles/${profile}/jobs`, body, { 'yardmaster-delay': delay })).id;
  const ordered = [];
  for (const turn of ['one', 'two', 'three']) ordered.push(await cluster.submit('in-order', turn, 'account=7'));
  const ids = {
    ordered,
    halfDone: await cluster.submit('two-steps', 'invoice'),
    ended: (await cluster.run('copy', LARGE)).id,
    failed: (await cluster.run('strict', '{"cut')).id,
    keyed: (await cluster.api('POST', '/profiles/copy/jobs', 'once', { 'idempotency-key': 'k-1' })).id,
    queued: await Promise.all(createArray(20, (index) => cluster.submit('late', `queued ${index}`))),
    queuedLarge: await cluster.submit('late', LARGE),
    approval: (await cluster.run('approval', { order: 41 })).id,
    asking: (await cluster.run('ask', { order: 42 })).id,
    farTimer: await submitDelayed('copy', 'far', '3650d'),
  };
  await partner.received(3);
  const nearTimer = await submitDelayed('late', 'near', '6s');
  const deliveryKey = partner.requests.find(({ url }) => url === '/second')!.headers['idempotency-key'];
  return { ...ids, nearTimer, deliveryKey, farDueAt: (await cluster.getJob(ids.farTimer)).dueAt };
}

/** Starts the nodes of a cluster whose database holds that work. */
export async function finishOpenWork(cluster: Cluster, ids: Awaited<ReturnType<typeof createOpenWork>>) {
  await cluster.startNode('controller');
  const partner = await startTarget();
  await cluster.api('PUT', '/secrets/PARTNER', partner.url);
  const login = await cluster.fetch('/api/session', { method: 'POST', body: { user: 'admin', password: PASSWORD } });
  expect(login.status).toBe(200);
  expect(await cluster.getJob(ids.queued[0])).toMatchObject({ status: 'queued' });
  await cluster.startNode('worker', { name: 'another-worker', labels: 'late' });

  await waitForJobCounts(cluster, 'late', { succeeded: 22, queued: 0, running: 0, waiting: 0 });
  expect(await Promise.all(ids.queued.map((id) => cluster.getPayload(id)))).toEqual(
    createArray(20, (index) => `queued ${index}`),
  );
  expect(await cluster.getPayload(ids.nearTimer)).toBe('near');
  expect(await cluster.getJob(ids.farTimer)).toMatchObject({ status: 'waiting', dueAt: ids.farDueAt });
  for (const id of [ids.ended, ids.queuedLarge])
    for (const side of ['input', 'output'] as const) expect((await cluster.getPayload(id, side)) === LARGE).toBe(true);
  expect(await cluster.getJob(ids.failed)).toMatchObject({ status: 'failed' });

  await Promise.all([ids.halfDone, ...ids.ordered].map((id) => waitForJobStatus(cluster, id, 'succeeded')));
  const listRequests = (path: string) => partner.requests.filter(({ url }) => url === path);
  expect(listRequests('/first')).toEqual([]);
  const headers = { 'idempotency-key': ids.deliveryKey, authorization: encodeURIComponent(PARTNER_KEY) };
  expect(listRequests('/second')).toMatchObject([{ body: 'invoice', headers }]);
  const fourth = await cluster.run('in-order', 'four', 'account=7');
  expect(listRequests('/ordered').map(({ body }) => body)).toEqual(['one', 'two', 'three', 'four']);

  const { items: tasks } = await cluster.api('GET', '/tasks');
  expect(tasks).toMatchObject([{ title: 'Approve 41' }]);
  await cluster.api('POST', `/tasks/${tasks[0].id}/complete`, { approved: true });
  await cluster.api('POST', '/messages/po-42', { confirmed: true });
  const getSuccessor = async (root: string) => {
    const read = () => cluster.listJobs(`root=${root}&profile=copy&status=succeeded`);
    const [next] = await waitUntil(read, (found) => expect(found).toHaveLength(1));
    return JSON.parse(await cluster.getPayload(next.id));
  };
  expect(await getSuccessor(ids.approval)).toMatchObject({ input: { order: 41 }, result: { approved: true } });
  expect(await getSuccessor(ids.asking)).toMatchObject({ input: { order: 42 }, message: { confirmed: true } });

  const again = await cluster.api('POST', '/profiles/copy/jobs', 'once', { 'idempotency-key': 'k-1' });
  expect(again.id).toBe(ids.keyed);
  expect(Number(fourth.id)).toBeGreaterThan(Number(ids.nearTimer));
  expect((await cluster.run('approval', { order: 43 })).status).toBe('succeeded');
  expect((await cluster.listJobs(`from=${fourth.createdAt}`)).map(({ id }) => id)).toContain(fourth.id);
  return fourth;
}
