import { ok } from 'node:assert';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SECRET } from '../support/cluster.ts';
import { findFreePort, startServer } from '../support/servers.ts';
import { getCpuSeconds, getPeakMb, withCluster, withPostgres } from './clusters.ts';
import {
  fillBacklog,
  createThroughputTask,
  createLatencyTask,
  createClusterRun,
  createPeerRuns,
  type Task,
} from './jobs.ts';
import { startSimulatedWorkers } from './simulated-workers.ts';
import { formatNumber, printComparison, printTable, runInterleaved, measureSeconds, type Plan } from './tools.ts';

/** Returns the increase of `count` per second, over `ms` milliseconds. */
async function measureRate(count: () => Promise<number> | number, ms: number) {
  const before = await count();
  let after = before;
  const elapsed = await measureSeconds(async () => (await sleep(ms), (after = await count())));
  return (after - before) / elapsed;
}

/** Real worker processes are added to one cluster. At a concurrency of 16, 16 workers saturate two cores. */
export async function benchmarkWorkers({ scale }: Plan) {
  const counts = [1, 2, 4, 8, 16];
  const script = 'await new Promise((resolve) => setTimeout(resolve, 50)); return record;';
  const columns: number[][] = [];
  const setups = [4, 16].flatMap((concurrency) =>
    ['sqlite', 'postgres'].map((database) => ({ database, concurrency })),
  );
  for (const { database, concurrency } of setups) {
    await withCluster({ database, workers: 0, settings: { concurrency } }, async (cluster) => {
      await fillBacklog(
        cluster,
        { name: 'waiting', read: { format: 'json' }, steps: [{ script }] },
        10_000 * concurrency,
      );
      const rates: number[] = [];
      for (const count of counts) {
        await cluster.api('POST', '/profiles/waiting/disable');
        while (cluster.workers.length < count) await cluster.startNode('worker');
        await cluster.api('POST', '/profiles/waiting/enable');
        await sleep((1000 + count * 600) * scale);
        rates.push(await measureRate(async () => (await cluster.getStats()).succeeded, 3000 * scale));
      }
      ok((await cluster.getStats()).queued > 0, 'the backlog lasted');
      columns.push(rates);
    });
  }
  printTable(
    'Jobs that wait 50 ms: jobs a second, and the share of linear growth',
    ['workers', ...setups.map(({ database, concurrency }) => `${database}, ${concurrency} at once`)],
    counts.map((count, index) => [
      String(count),
      ...columns.map(
        (rates) => `${formatNumber(rates[index])} (${Math.round((100 * rates[index]) / (rates[0] * count))}%)`,
      ),
    ]),
  );
}

export async function benchmarkSimulatedWorkers({ scale }: Plan) {
  const [count, concurrency, waitMs] = [500 * scale, 2, 200];
  const rows = await withCluster({ database: 'postgres', workers: 0 }, async (cluster) => {
    await fillBacklog(cluster, { name: 'waiting' }, 100_000 * scale);
    const cpu = () => getCpuSeconds(cluster.controllers);
    const baselineCpu = await measureRate(cpu, 3000);
    const address = `127.0.0.1:${cluster.controllers[0].messagePort}`;
    const { data, settings } = cluster;
    const workerOptions = { database: String(settings.database), data, secret: SECRET, address, concurrency, waitMs };
    const { completedCounts, stop } = await startSimulatedWorkers({ ...workerOptions, workers: count });
    const idle = await measureRate(cpu, 5000);
    await cluster.api('POST', '/profiles/waiting/enable');
    await sleep(3000);

    const [before, cpuBefore] = [completedCounts.slice(), cpu()];
    const elapsed = await measureSeconds(() => sleep(10_000));
    const done = completedCounts.map((jobs, index) => jobs - before[index]);
    const [total, busyCpu] = [done.reduce((sum, jobs) => sum + jobs), cpu() - cpuBefore];
    ok((await cluster.getStats()).queued > 0, 'the backlog lasted');
    await stop();
    const busy = (jobs: number) => `${Math.round((100 * jobs * waitMs) / 1000 / concurrency / elapsed)}%`;
    return [
      ['Jobs a second', formatNumber(total / elapsed)],
      ['Time that the workers are busy, on average', busy(total / count)],
      ['The same, for the least busy one', busy(Math.min(...done))],
      ["The controller's CPU for each job, µs", formatNumber(((busyCpu - idle * elapsed) * 1e6) / total)],
      ["The controller's CPU for each idle worker, µs a second", formatNumber(((idle - baselineCpu) * 1e6) / count)],
      ["The controller's memory, MB", formatNumber(getPeakMb(cluster))],
    ];
  });
  printTable(`${count} simulated workers, each with ${concurrency} jobs of ${waitMs} ms`, ['', 'PostgreSQL'], rows);
}

const proxies: { stop(): Promise<unknown> }[] = [];

async function startLatencyProxy(server: string, port?: number) {
  const url = new URL(server);
  const args = [
    join(import.meta.dirname, 'latency-proxy.js'),
    String((port ??= await findFreePort())),
    url.hostname,
    url.port,
  ];
  proxies.push(await startServer(process.execPath, args, { port }));
  return Object.assign(url, { hostname: '127.0.0.1', port }).href;
}

/** The controller listens on a second loopback address, and advertises the first, where the latency proxy listens. */
function createDelayedRuns(task: Task) {
  const runOnDatabase = (database: string) =>
    withCluster({ database, controllers: 0, workers: 0 }, async (cluster) => {
      const { messagePort, url } = await cluster.startNode('controller', { host: '127.0.0.2', advertise: '127.0.0.1' });
      cluster.controllers[0].url = url.replace('127.0.0.1', '127.0.0.2');
      await startLatencyProxy(`tcp://127.0.0.2:${messagePort}`, messagePort);
      await Promise.all(
        [1, 2].map(async () => (await cluster.startNode('worker')).waitForOutput(/takes jobs from the leader/)),
      );
      return createClusterRun(task)(cluster);
    });
  return {
    'Yardmaster on SQLite, with only the workers far away': () => runOnDatabase('sqlite'),
    'Yardmaster on PostgreSQL': () => withPostgres(async (url) => runOnDatabase(await startLatencyProxy(url))),
  };
}

export async function benchmarkNetworkDelay(plan: Plan) {
  const compare = (task: Task) =>
    runInterleaved(plan, { ...createDelayedRuns(task), ...createPeerRuns({ ...task, startProxy: startLatencyProxy }) });
  const title = 'With 2 ms for a round trip to the workers and the database';
  printComparison(`${title}: durable jobs`, await compare(createThroughputTask(plan)), 'perSecond', 'jobs a second');
  const latencyTask = { ...createLatencyTask(plan), warmUp: 200 * plan.scale, jobs: 200 * plan.scale };
  printComparison(`${title}: a lone job`, await compare(latencyTask), 'medianMs', 'median, ms', { p99Ms: 'p99, ms' });
  await Promise.all(proxies.splice(0).map((proxy) => proxy.stop()));
}
