import { readFileSync } from 'node:fs';
import { startCluster, type Cluster, type ClusterOptions } from '../support/cluster.ts';
import { createDatabase, startPostgres } from '../support/postgres.ts';

/** Starts a new server for each measurement, so that none includes another's vacuum or checkpoint. */
export async function withPostgres<T>(work: (url: string) => Promise<T>) {
  const server = await startPostgres();
  try {
    return await work(await createDatabase(server.url));
  } finally {
    await server.stop();
  }
}

export async function withCluster<T>(options: ClusterOptions, work: (cluster: Cluster) => Promise<T>): Promise<T> {
  if (options.database === 'postgres') return withPostgres((database) => withCluster({ ...options, database }, work));
  const cluster = await startCluster(options);
  try {
    return await work(cluster);
  } finally {
    await cluster.destroy();
  }
}

/** Returns one benchmark variant for SQLite and one for PostgreSQL. */
export function createDatabaseVariants<T>(
  work: (cluster: Cluster) => Promise<T>,
  { label = '', ...options }: ClusterOptions & { label?: string } = {},
) {
  return {
    [`Yardmaster on SQLite${label}`]: () => withCluster(options, work),
    [`Yardmaster on PostgreSQL${label}`]: () => withCluster({ ...options, database: 'postgres' }, work),
  };
}

/** Returns the highest peak RSS of any node, in MB. */
export function getPeakMb({ nodes }: Cluster) {
  return Math.max(
    ...nodes.map(({ pid }) => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024),
  );
}

/** The CPU time that these nodes have used, in seconds. */
export function getCpuSeconds(nodes: { pid: number }[]) {
  const ticks = nodes.flatMap(({ pid }) =>
    readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 13),
  );
  return ticks.reduce((sum, count) => sum + Number(count), 0) / 100;
}
