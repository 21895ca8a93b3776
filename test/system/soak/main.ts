// A steady mixed load on a cluster with retention on. It fails if memory, handles or disk keep rising.
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import Table from 'cli-table3';
import { startCluster, type Cluster } from '../../support/cluster.ts';
import { createDatabase, query, startPostgres } from '../../support/postgres.ts';
import { getProcessUsage } from '../../support/usage.ts';
import { createWorkloads } from './load.ts';
import { computeTrend } from './trend.ts';

const SAMPLES = 90;
const MB = 1024 * 1024;
/** The allowed growth of a metric from the first window to the last, by the suffix of its name. */
const ALLOWANCES = { 'memory (MB)': 20, handles: 8, 'disk (MB)': 10, 'jobs kept': 1000 };

const { values } = parseArgs({
  options: { minutes: { type: 'string', default: '30' }, database: { type: 'string', default: 'sqlite' } },
});
const runMs = Number(values.minutes) * 60_000;
if (!(runMs >= 60_000) || !['sqlite', 'postgres'].includes(values.database)) {
  console.error('Usage: npm run test:soak -- [--minutes N] [--database sqlite|postgres], with N from 1');
  process.exit(2);
}

async function measureDiskMb({ data, settings: { database } }: Cluster) {
  const sizes = readdirSync(data, { recursive: true, encoding: 'utf8' }).map(
    (path) => statSync(join(data, path), { throwIfNoEntry: false })?.size ?? 0,
  );
  if (database)
    sizes.push(Number((await query(String(database), 'select pg_database_size(current_database()) as n'))[0].n));
  return sizes.reduce((sum, size) => sum + size) / MB;
}

async function sampleMetrics(cluster: Cluster): Promise<Record<string, number>> {
  const nodeMetrics = cluster.nodes.flatMap(({ name, pid }) => {
    const { memoryMb, handles } = getProcessUsage(pid);
    return [
      [`${name} memory (MB)`, memoryMb],
      [`${name} handles`, handles],
    ];
  });
  const kept = (await cluster.listJobs()).length;
  return { ...Object.fromEntries(nodeMetrics), 'disk (MB)': await measureDiskMb(cluster), 'jobs kept': kept };
}

/** Resolves with the failure messages. */
async function runSoak(cluster: Cluster): Promise<string[]> {
  const pids = cluster.nodes.map(({ pid }) => pid);
  const failures: string[] = [];
  const endAt = performance.now() + runMs;
  async function repeat(kind: string, intervalMs: number, work: (round: number) => unknown) {
    let round = 0;
    for (; performance.now() < endAt; round++) {
      const running = (async () => work(round))().catch((error) => failures.push(`${kind}: ${error.message}`));
      await Promise.all([running, sleep(intervalMs)]);
    }
    return `${round} ${kind}`;
  }

  const samples: Record<string, number>[] = [];
  const kinds = Object.entries(await createWorkloads(cluster));
  const done = await Promise.all([
    ...kinds.map(([kind, work]) => repeat(kind, ...work)),
    repeat('samples', runMs / SAMPLES, async (round) => {
      samples.push(await sampleMetrics(cluster));
      if (round % 10 === 0)
        console.log(`sample ${round} of ${SAMPLES}: ${Object.values(samples.at(-1)!).map(Math.round).join(' ')}`);
    }),
  ]);

  const head = ['', 'early', 'middle', 'late', 'peak', 'allowance', 'trend'];
  const table = new Table({ head, style: { head: [], border: [], compact: true } });
  for (const metric of Object.keys(samples[0])) {
    const [, allowance] = Object.entries(ALLOWANCES).find(([ending]) => metric.endsWith(ending))!;
    const { early, middle, late, peak, rises } = computeTrend(
      samples.map((one) => one[metric]),
      allowance,
    );
    table.push([metric, ...[early, middle, late, peak, allowance].map(Math.round), rises ? 'RISES' : 'flat']);
    if (rises) failures.push(`${metric} rises`);
  }
  console.log(`${table.toString()}\n${values.minutes} minutes on ${values.database}: ${done.join(', ')}.`);
  for (const [index, { name, pid }] of cluster.nodes.entries())
    if (pid !== pids[index]) failures.push(`${name} was restarted`);
  return failures;
}

// Tables reach their steady size only once they are vacuumed, which must happen many times within a short run.
const postgres = values.database === 'postgres' ? await startPostgres({ autovacuum_naptime: '10s' }) : undefined;
try {
  const database = postgres ? await createDatabase(postgres.url) : 'sqlite';
  const cluster = await startCluster({ database, controllers: 2, settings: { keepJobs: '20s', stallTimeout: '5s' } });
  const failures = await runSoak(cluster).finally(() => cluster.destroy());
  console.log(
    failures.length > 0
      ? `Failed, with ${failures.length} faults:\n${failures.slice(0, 20).join('\n')}`
      : 'Nothing rises.',
  );
  process.exitCode = failures.length > 0 ? 1 : 0;
} finally {
  await postgres?.stop();
}
