import { ok, strictEqual } from 'node:assert';
import { createDatabaseVariants } from './clusters.ts';
import { fillBacklog } from './jobs.ts';
import { createOrder, STEPS } from './peers/orders.js';
import { formatNumber, printTable, runInterleaved, measureSeconds, type Plan } from './tools.ts';

const BACKLOG = 1_000_000;
const SAMPLE_COUNT = 100;

/** Measures the latency of a single job, from `run` to its result, while workers drain another profile's backlog. */
export async function benchmarkFairness(plan: Plan) {
  const backlog = BACKLOG * plan.scale;
  const results = await runInterleaved(
    plan,
    createDatabaseVariants(async (cluster) => {
      const mapping = { read: { format: 'json' }, steps: STEPS };
      await cluster.save({ name: 'lone', ...mapping });
      await fillBacklog(cluster, { name: 'bulk', ...mapping }, backlog);
      const client = await cluster.createClient();
      const body = JSON.stringify(createOrder(1));
      await cluster.api('POST', '/profiles/bulk/enable');

      const latencies: number[] = [];
      // A job that ends after most of the backlog has drained is not a valid sample.
      while (latencies.length < SAMPLE_COUNT && (await cluster.getStats('bulk')).queued > backlog / 2)
        latencies.push(
          1000 * (await measureSeconds(async () => strictEqual((await client.run('lone', body)).status, 'succeeded'))),
        );
      ok(latencies.length > 0, 'the backlog was gone before a lone job was sent');
      latencies.sort((a, b) => a - b);
      return { median: latencies[latencies.length >> 1], longest: latencies.at(-1)!, jobs: latencies.length };
    }),
  );
  printTable(
    `A lone job behind a backlog of ${formatNumber(backlog)}`,
    ['', 'median, ms', 'longest, ms', 'lone jobs'],
    results.map(({ name, ...metrics }) => [name, ...Object.values(metrics).map(formatNumber)]),
  );
}
