import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect } from 'vitest';
import { startCluster, type Cluster, type ClusterOptions } from './cluster.ts';
import { serveHttp } from './loopback.ts';

/** Prevents lease expiry on a loaded machine. A killed node is still detected quickly, by its closed port. */
export const LONG_LEASE_SETTINGS = { missedHeartbeats: 20, leaderMissedHeartbeats: 20 };

/** Starts one cluster for the tests of a `describe`, and passes it to `use` before the first. */
export function shareCluster(options: ClusterOptions, use: (cluster: Cluster) => unknown) {
  let cluster: Cluster | undefined;
  beforeAll(async () => {
    cluster = await startCluster({ ...options, settings: { ...LONG_LEASE_SETTINGS, ...options.settings } });
    await use(cluster);
  });
  afterAll(() => cluster?.destroy());
}

/** `expect.poll` for concurrent tests. Resolves with the first value that passes `check`. */
export async function waitUntil<T>(read: () => T | Promise<T>, check: (value: T) => void): Promise<T> {
  for (let delayMs = 10, deadline = Date.now() + 45_000; ; delayMs = Math.min(delayMs * 1.5, 200)) {
    try {
      const value = await read();
      check(value);
      return value;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(delayMs);
  }
}

export function waitForJobStatus(cluster: Cluster, id: string, status: string) {
  return waitUntil(
    () => cluster.getJob(id),
    (job) => expect(job).toMatchObject({ status }),
  );
}

export function waitForJobCounts(cluster: Cluster, profile: string, expected: Record<string, number>) {
  return waitUntil(
    () => cluster.getStats(profile),
    (stats) => expect(stats).toMatchObject(expected),
  );
}

/** Waits until `length` jobs of the chain `root` have ended, and resolves with its jobs sorted by id. */
export async function waitForChain(cluster: Cluster, root: string, length: number) {
  const jobs = await waitUntil(
    () => cluster.listJobs(`root=${root}`),
    (all) => expect(all.filter(({ endedAt }) => endedAt).length).toBe(length),
  );
  return jobs.sort((a, b) => (a.id < b.id ? -1 : 1));
}

export const getNodeNames = (jobs: { node: string }[]) => [...new Set(jobs.map(({ node }) => node))].sort();
export const createArray = <T>(count: number, create: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => create(index));

interface Received {
  url: string;
  headers: IncomingHttpHeaders;
  body: string;
}

/** Starts a mock web service. `answer` returns each status. The body echoes the URL and authorization header. */
export async function startTarget(answer: (request: Received, count: number) => number | Promise<number> = () => 200) {
  const requests: Received[] = [];
  async function serve(request: IncomingMessage, response: ServerResponse) {
    const received = { url: request.url!, headers: request.headers, body: await text(request).catch(() => '') };
    response.statusCode = await answer(received, requests.push(received));
    response.end(JSON.stringify([received.url, received.headers.authorization]));
  }
  return {
    url: (await serveHttp(serve)).url,
    requests,
    received: (count: number) =>
      waitUntil(
        () => requests,
        ({ length }) => expect(length).toBeGreaterThanOrEqual(count),
      ),
  };
}

/** Starts a server that blocks requests until `open` is called. `step` is a script that requests `/NODE_NAME`. */
export async function startBlockingServer() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  const target = await startTarget(() => opened.then(() => 200));
  return { ...target, open, step: { script: `await fetch('${target.url}/' + job.node); return record;` } };
}
