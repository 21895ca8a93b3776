// Measures throughput as the database grows. Each stage alternates with a run on an empty database.
import { ok } from 'node:assert';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openStore } from '@yardmaster/store';
import type { Cluster } from '../support/cluster.ts';
import { getPeakMb, withCluster } from './clusters.ts';
import { fillStore } from './console/fill.mjs';
import { createThroughputTask, createClusterRun, type Task } from './jobs.ts';
import { median } from './peers/measure.js';
import { formatNumber, printTable, measureSeconds, type Plan } from './tools.ts';

const STORED = 10_000_000;
const BACKLOG = 5_000_000;
const PROFILES = 2000;
const HISTORY = ['orders', 'invoices', 'edi-orders', 'price-lists'];
const HISTORY_MS = 20 * 86_400_000;

const createHistoryProfiles = (options: object) =>
  HISTORY.map((name) => ({
    name,
    read: { format: 'json' },
    steps: [{ map: { id: 'record.order', customer: 'record.customer.toUpperCase()' } }],
    ...options,
  }));

async function restart(cluster: Cluster, duringOutage = async () => {}) {
  await Promise.all(cluster.nodes.map((node) => node.kill()));
  await duringOutage();
  await Promise.all(cluster.nodes.map((node) => node.start()));
}

/** Restarts the nodes for each run, as `jobs` does. Returns the median rate and its ratio to an empty database's. */
async function compareWithEmptyDatabase(
  cluster: Cluster,
  database: string,
  plan: Plan,
  measure: () => Promise<number>,
) {
  const rates: number[] = [];
  const ratios: number[] = [];
  while (rates.length < plan.runs) {
    let empty = 0;
    await restart(
      cluster,
      async () =>
        void ({ perSecond: empty } = await withCluster({ database }, createClusterRun(createThroughputTask(plan)))),
    );
    rates.push(await measure());
    ratios.push(rates.at(-1)! / empty);
  }
  return `${formatNumber(median(rates))} (${Math.round(100 * median(ratios))}%)`;
}

function fill(cluster: Cluster, jobs: number, unfinished: number) {
  return restart(cluster, async () => {
    const { data, settings } = cluster;
    const database = String(settings.database ?? join(data, 'yardmaster.db'));
    const store = await openStore({ database, data, role: 'controller' });
    await fillStore(store, { jobs, unfinished, start: Date.now() - HISTORY_MS, stepMs: 1 });
    await store.close();
  });
}

const countSucceeded = async (cluster: Cluster) => (await cluster.getStats()).succeeded;

/** Returns completed jobs per second while a backlog drains. */
async function measureDrainRate(cluster: Cluster, { scale }: Plan) {
  await sleep(2000 * scale);
  const before = await countSucceeded(cluster);
  const elapsed = await measureSeconds(() => sleep(3000 * scale));
  const rate = ((await countSucceeded(cluster)) - before) / elapsed;
  ok((await cluster.getStats()).queued > 0, 'the backlog lasted');
  return rate;
}

async function measureStages(database: string, plan: Plan) {
  const [stored, backlog] = [STORED * plan.scale, BACKLOG * plan.scale];
  const cells = new Map<string, string>();
  const recordResult = (name: string, cell: string) =>
    console.error(`  ${database}, ${name}: ${cells.set(name, cell).get(name)}`);
  const measureThroughput = (cluster: Cluster, more: Partial<Task> = {}) =>
    compareWithEmptyDatabase(
      cluster,
      database,
      plan,
      async () => (await createClusterRun({ ...createThroughputTask(plan), ...more })(cluster)).perSecond,
    );

  await withCluster({ database }, async (cluster) => {
    await cluster.save(
      ...Array.from({ length: PROFILES }, (_, index) => ({ ...createHistoryProfiles({})[0], name: `link-${index}` })),
    );
    recordResult(`${formatNumber(PROFILES)} profiles, of which one is busy`, await measureThroughput(cluster));
    recordResult(
      `${formatNumber(PROFILES)} profiles that take turns job by job`,
      await measureThroughput(cluster, { profileCount: PROFILES }),
    );
  });
  await withCluster({ database }, async (cluster) => {
    await cluster.save(...createHistoryProfiles({ enabled: false }));
    await fill(cluster, stored + backlog, backlog);
    recordResult(
      `${formatNumber(stored)} jobs stored, and a backlog of ${formatNumber(backlog)} in other profiles`,
      await measureThroughput(cluster),
    );

    await cluster.save(...createHistoryProfiles({ enabled: false, keep: { jobs: '1d' } }));
    recordResult('The same, while the clean-up deletes', await measureThroughput(cluster));
    ok((await cluster.fetch('/api/jobs/3')).status === 404, 'the clean-up was deleting');

    await cluster.save(...createHistoryProfiles({ enabled: true }));
    const restartS = await measureSeconds(async () => {
      await restart(cluster);
      for (const before = await countSucceeded(cluster); (await countSucceeded(cluster)) === before;) await sleep(10);
    });
    recordResult(
      'Working that backlog off',
      await compareWithEmptyDatabase(cluster, database, plan, () => measureDrainRate(cluster, plan)),
    );
    recordResult('The largest node meanwhile, MB', formatNumber(getPeakMb(cluster)));
    recordResult('From killing every node to the next outcome, s', formatNumber(restartS));
  });
  return cells;
}

export async function benchmarkGrowth(plan: Plan) {
  const [sqlite, postgres] = [await measureStages('sqlite', plan), await measureStages('postgres', plan)];
  printTable(
    "As it grows: jobs a second, and their share of an empty database's",
    ['', 'SQLite', 'PostgreSQL'],
    [...sqlite].map(([name, cell]) => [name, cell, postgres.get(name)!]),
  );
}
