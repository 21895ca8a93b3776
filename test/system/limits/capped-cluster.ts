import { afterAll, beforeAll, expect } from 'vitest';
import { startCluster, type ClusterOptions } from '../../support/cluster.ts';
import { getProcessUsage } from '../../support/usage.ts';

const HEAP_MB = 256;
const PEAK_MB = 700;

/** Shares a cluster whose nodes have a small heap. Asserts at the end that none crashed or exceeded `PEAK_MB`. */
export function shareCappedCluster(options: ClusterOptions, ready: (cluster) => unknown) {
  let cluster, pids;
  beforeAll(async () => {
    process.env.NODE_OPTIONS = `--max-old-space-size=${HEAP_MB}`;
    cluster = await startCluster({ workers: 1, ...options });
    pids = cluster.nodes.map(({ pid }) => pid);
    await ready(cluster);
  });
  afterAll(async () => {
    try {
      expect(cluster.nodes.map(({ pid }) => pid)).toEqual(pids);
      for (const { pid, name } of cluster.nodes) expect(getProcessUsage(pid).peakMb, name).toBeLessThan(PEAK_MB);
    } finally {
      await cluster?.destroy();
    }
  });
}
