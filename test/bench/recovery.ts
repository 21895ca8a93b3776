// Measures downtime after each kind of failure, at default settings. Standalone: node test/bench/recovery.ts [RUNS]
import { setTimeout as sleep } from 'node:timers/promises';
import { startCluster, type Cluster } from '../support/cluster.ts';
import { freezeNode } from '../support/freeze.ts';
import { startPostgres } from '../support/postgres.ts';
import { startBarrier } from '../support/barrier.ts';
import { formatNumber, printTable, measureSeconds, type Plan } from './tools.ts';

type Node = Cluster['nodes'][number];

interface Bench {
  cluster: Cluster;
  client: Awaited<ReturnType<Cluster['createClient']>>;
  barrier: Awaited<ReturnType<typeof startBarrier>>;
  postgres: Awaited<ReturnType<typeof startPostgres>> | undefined;
}

/** A node is declared lost only by one that has been connected to the database for a full lease. */
const SETTLE_MS = 4000;

/** A fault resolves once the node is down, with a function that restores it. */
const kill = async (_cluster: Cluster, node: Node) => (await node.kill(), () => node.start());
type InjectFault = (cluster: Cluster, node: Node) => Promise<() => unknown>;

/** Measures the time until the job that the worker was running has started on another. */
const createWorkerMeasurement =
  (injectFault: InjectFault) =>
  async ({ cluster, client, barrier }: Bench) => {
    const job = client.run('held', 'x');
    const restore = await injectFault(cluster, cluster.getNode((await barrier.next()).node));
    const time = await measureSeconds(async () => (await barrier.next()).pass());
    await job;
    await restore();
    return time;
  };

/** Measures the time until a job completes that a connected client submitted right after the fault. */
const createLeaderMeasurement =
  (injectFault: InjectFault) =>
  async ({ cluster, client }: Bench) => {
    const restore = await injectFault(cluster, await cluster.getLeader());
    const time = await measureSeconds(() => client.run('plain', 'x'));
    await restore();
    return time;
  };

/** Measures the time from the server's restart until a job completes that was submitted during the outage. */
async function measureDatabaseRecovery({ client, postgres }: Bench) {
  if (!postgres) return NaN;
  await postgres.crash();
  const job = client.run('plain', 'x');
  await sleep(5000);
  await postgres.start();
  return measureSeconds(() => job);
}

const FAILURES = [
  { name: 'a worker is killed', target: 1, measure: createWorkerMeasurement(kill) },
  { name: 'the leader is killed', target: 2, measure: createLeaderMeasurement(kill) },
  { name: 'a worker freezes', target: 5, measure: createWorkerMeasurement(freezeNode) },
  { name: 'the leader freezes', target: 5, measure: createLeaderMeasurement(freezeNode) },
  { name: 'the database returns', target: 3, measure: measureDatabaseRecovery },
];

async function measureAll(postgres: Bench['postgres'], runs: number) {
  const cluster = await startCluster({ database: postgres?.url ?? 'sqlite', controllers: 2 });
  const barrier = await startBarrier();
  await cluster.save({ name: 'plain' }, { name: 'held', read: { format: 'text' }, steps: [barrier.step] });
  const client = await cluster.createClient();
  const cells = [];
  for (const { name, measure } of FAILURES) {
    const times = [];
    for (let run = 0; run < runs; run++) {
      // A failure may come at any point between two heartbeats.
      await sleep(SETTLE_MS + Math.random() * 1000);
      times.push(await measure({ cluster, client, barrier, postgres }));
    }
    console.error(`  ${postgres ? 'PostgreSQL' : 'SQLite'}, ${name}: ${times.map(formatNumber).join(', ')}`);
    times.sort((a, b) => a - b);
    cells.push([formatNumber(times[runs >> 1]), formatNumber(times.at(-1))]);
  }
  await cluster.destroy();
  return cells;
}

export async function benchmarkRecovery({ runs }: Pick<Plan, 'runs'>) {
  const onSqlite = await measureAll(undefined, runs);
  const postgres = await startPostgres();
  const onPostgres = await measureAll(postgres, runs).finally(postgres.stop);
  printTable(
    'Seconds until work goes on, with two controllers and two workers',
    ['', 'target', 'SQLite', 'worst', 'PostgreSQL', 'worst'],
    FAILURES.map(({ name, target }, index) => [name, String(target), ...onSqlite[index], ...onPostgres[index]]),
  );
}

if (process.argv[1] === import.meta.filename) {
  await benchmarkRecovery({ runs: Number(process.argv[2] ?? 3) });
  process.exit();
}
