import { deepStrictEqual, strictEqual } from 'node:assert';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../support/cluster.ts';
import { findFreePort, createTempDirectory, startServer } from '../support/servers.ts';
import { getCpuSeconds, createDatabaseVariants, getPeakMb, withPostgres } from './clusters.ts';
import { mapOrder, createOrder, STEPS } from './peers/orders.js';
import {
  requireProgram,
  runProgram,
  getPeerProgram,
  PEERS,
  printComparison,
  runInterleaved,
  type Plan,
} from './tools.ts';

const CHAIN_SAMPLE_COUNT = 50;
const FILL_BATCH_SIZE = 5000;

export interface Task {
  warmUp: number;
  jobs: number;
  measuresLatency?: boolean;
  /** How many profiles each job passes through. */
  links: number;
  balanced?: boolean;
  /** Background load during a latency measurement, in jobs per second. */
  background?: number;
  /** How many profiles share the jobs. */
  profileCount?: number;
  /** Starts a proxy between a peer and its database, and returns its URL. */
  startProxy?: (url: string) => Promise<string>;
}

async function withRedis<T>(work: (url: string) => Promise<T>) {
  const [port, directory] = [await findFreePort(), createTempDirectory()];
  const args = [
    '--port',
    String(port),
    '--dir',
    directory.path,
    ...'--bind 127.0.0.1 --appendonly yes --appendfsync always --save'.split(' '),
    '',
  ];
  const server = await startServer(requireProgram('redis-server'), args, { port });
  return work(`redis://127.0.0.1:${port}`).finally(() => server.stop().then(directory.remove));
}

export function createPeerRuns(task: Task) {
  const run = (peer: string) => async (server: string) => {
    const url = (await task.startProxy?.(server)) ?? server;
    return JSON.parse(
      await runProgram(getPeerProgram('node'), [join(PEERS, 'run.js'), JSON.stringify({ ...task, peer, url })]),
    );
  };
  const bullmq = { BullMQ: () => withRedis(run('bullmq')) };
  return task.links > 1
    ? bullmq
    : {
        'Graphile Worker': () => withPostgres(run('graphile-worker')),
        'pg-boss': () => withPostgres(run('pg-boss')),
        ...bullmq,
      };
}

/** Compares outputs sampled across the run with the peers' mapping of the same order. */
async function checkOutputs(cluster: Cluster, profile: string) {
  const { failed, queued, running } = await cluster.getStats(profile);
  deepStrictEqual({ failed, queued, running }, { failed: 0, queued: 0, running: 0 });
  const { items } = await cluster.api('GET', `/jobs?profile=${profile}&limit=1000`);
  for (const { id, root } of items.filter((_, index) => index % 10 === 0)) {
    const input = JSON.parse(await cluster.getPayload(root, 'input'));
    deepStrictEqual(JSON.parse(await cluster.getPayload(id)), mapOrder(createOrder(Number(input.order_id.slice(3)))));
  }
  strictEqual(items.length > 0, true);
}

export function createClusterRun(task: Task) {
  return async (cluster: Cluster) => {
    const { links, balanced, profileCount } = task;
    const names = Array.from({ length: profileCount ?? links }, (_, link) => `link-${link}`);
    const createChainOptions = (link: number) => ({
      steps: [{ set: { [`link${link}`]: `record.qty + ${link}` } }],
      responses: [{ type: 'profile', profile: names[link + 1], queue: balanced ? 'LoadBalanceTask' : undefined }],
    });
    await cluster.save(
      ...names.map((name, link) => ({
        name,
        read: { format: 'json' },
        ...(link + 1 < links ? createChainOptions(link) : { steps: STEPS }),
      })),
    );
    const producerTask = {
      ...task,
      url: cluster.url,
      token: cluster.token,
      entryProfiles: profileCount ? names : [names[0]],
      last: names.at(-1),
    };
    const cpuBefore = [cluster.controllers, cluster.workers].map(getCpuSeconds);
    const result = JSON.parse(
      await runProgram(process.execPath, [join(import.meta.dirname, 'producer.js'), JSON.stringify(producerTask)]),
    );
    const [controllerUs, workersUs] = [cluster.controllers, cluster.workers].map(
      (nodes, index) => ((getCpuSeconds(nodes) - cpuBefore[index]) * 1e6) / (task.warmUp + task.jobs),
    );
    if (!task.background) await checkOutputs(cluster, producerTask.last!);
    return { ...result, controllerUs, workersUs, peakMb: getPeakMb(cluster) };
  };
}

/** Queues orders for a profile, which is saved disabled so that they wait. */
export async function fillBacklog(cluster: Cluster, profile: { name: string }, count: number) {
  await cluster.save({ ...profile, enabled: false });
  const client = await cluster.createClient();
  const submit = (index: number) => client.submit(profile.name, JSON.stringify(createOrder(index)));
  for (let sent = 0; sent < count; sent += FILL_BATCH_SIZE)
    await Promise.all(Array.from({ length: FILL_BATCH_SIZE }, (_, index) => submit(sent + index)));
}

export function createThroughputTask({ scale }: Plan, links = 1): Task {
  return { warmUp: Math.round((30_000 * scale) / links), jobs: Math.round((120_000 * scale) / links), links };
}

export async function benchmarkThroughput(plan: Plan) {
  const results = await runInterleaved(plan, {
    ...createDatabaseVariants(createClusterRun(createThroughputTask(plan))),
    ...createPeerRuns(createThroughputTask(plan)),
  });
  const extraColumns = {
    controllerUs: "controller's CPU, µs a job",
    workersUs: "workers' CPU, µs a job",
    peakMb: 'largest node, MB',
  };
  printComparison('Durable jobs, from submit to recorded outcome', results, 'perSecond', 'jobs a second', extraColumns);
}

export const createLatencyTask = ({ scale }: Plan): Task => ({
  warmUp: Math.round(500 * scale),
  jobs: Math.round(500 * scale),
  measuresLatency: true,
  links: 1,
});

async function measureBareCluster(task: Task) {
  const directory = createTempDirectory();
  const args = [join(import.meta.dirname, 'bare-cluster.js'), JSON.stringify(task), directory.path];
  return { ...JSON.parse(await runProgram(process.execPath, args).finally(directory.remove)), isFloor: 1 };
}

export async function benchmarkLatency(plan: Plan) {
  const task = createLatencyTask(plan);
  const loaded = createDatabaseVariants(createClusterRun({ ...task, background: 20_000 }), {
    label: ', beside 20,000 jobs a second',
  });
  printComparison(
    'A lone job, from submit to recorded outcome',
    await runInterleaved(plan, {
      ...createDatabaseVariants(createClusterRun(task)),
      ...createPeerRuns(task),
      'A bare script of our design': () => measureBareCluster(task),
      ...loaded,
    }),
    'medianMs',
    'median, ms',
    { p99Ms: 'p99, ms', startMs: "to the handler's start, ms" },
  );
}

/** Measures a single chain's duration per link. Stored timestamps have a resolution of 1 ms. */
function createChainRun(task: Task) {
  return async (cluster: Cluster) => {
    const metrics = await createClusterRun(task)(cluster);
    const client = await cluster.createClient();
    let total = 0;
    for (let index = 0; index < CHAIN_SAMPLE_COUNT; index++) {
      const { id, endedAt } = await client.run('link-0', JSON.stringify(createOrder(index)));
      let last;
      do last = await sleep(10).then(() => cluster.getJob(id + '.1'.repeat(task.links - 1)).catch(() => ({})));
      while (!last.endedAt);
      total += Date.parse(last.endedAt) - Date.parse(endedAt);
    }
    return { ...metrics, linkMs: total / CHAIN_SAMPLE_COUNT / (task.links - 1) };
  };
}

export async function benchmarkChain(plan: Plan) {
  const task = createThroughputTask(plan, 5);
  const balanced = createDatabaseVariants(createChainRun({ ...task, balanced: true }), {
    label: ', every link by LoadBalanceTask',
  });
  printComparison(
    'A chain of five profiles',
    await runInterleaved(plan, {
      ...createDatabaseVariants(createChainRun(task)),
      ...balanced,
      ...createPeerRuns(task),
    }),
    'perSecond',
    'chains a second',
    { linkMs: 'a link of a lone chain, ms' },
  );
}
