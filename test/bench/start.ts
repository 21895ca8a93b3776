import { setTimeout as sleep } from 'node:timers/promises';
import { PROGRAM } from '../support/node-process.ts';
import { getCpuSeconds, createDatabaseVariants } from './clusters.ts';
import { formatNumber, runProgram, printTable, runInterleaved, measureSeconds, type Plan } from './tools.ts';

const IDLE_SECONDS = 10;

export async function benchmarkStartup(plan: Plan) {
  const results = await runInterleaved(
    plan,
    createDatabaseVariants(async (cluster) => {
      const restart = async (node) => (await node.stop(), 1000 * (await measureSeconds(() => node.start())));
      const [controller, worker] = [await restart(cluster.controllers[0]), await restart(cluster.workers[0])];
      const run =
        1000 *
        (await measureSeconds(() =>
          runProgram(process.execPath, [PROGRAM, 'run', 'conf/profiles/orders.yaml', 'conf/samples/orders.csv']),
        ));
      await sleep(IDLE_SECONDS * 1000 * plan.scale);
      const before = getCpuSeconds(cluster.nodes);
      await sleep(IDLE_SECONDS * 1000);
      return { controller, worker, run, idle: ((getCpuSeconds(cluster.nodes) - before) * 100) / IDLE_SECONDS };
    }),
  );
  const header = ['', 'controller, ms', 'worker, ms', '`run` on a small file, ms', 'idle nodes, % of a core'];
  printTable(
    'Starting and idling',
    header,
    results.map(({ name, ...metrics }) => [name, ...Object.values(metrics).map(formatNumber)]),
  );
}
