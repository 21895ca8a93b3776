import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect } from 'vitest';
import { runYardmaster } from './command.ts';
import { SECRET, type Cluster } from './cluster.ts';
import { NodeProcess, type Settings } from './node-process.ts';

/** Runs the CLI against all controllers of `cluster`. */
export function runCli(cluster: Cluster, command: string, env: Record<string, string> = {}) {
  const YARDMASTER_URL = cluster.controllers
    .map(({ url }) => url)
    .filter(Boolean)
    .join();
  return runYardmaster('/', command, { env: { YARDMASTER_URL, YARDMASTER_TOKEN: cluster.token, ...env } });
}

export async function waitForLeader(cluster: Cluster, node: NodeProcess) {
  await expect.poll(async () => (await cluster.getLeader())?.name).toBe(node.name);
}

export async function getNodeState(cluster: Cluster, name: string) {
  return (await cluster.api('GET', `/nodes/${name}`)).state;
}

/** Creates an unstarted worker that has the cluster secret but no other cluster setting. */
export function createUnjoinedWorker(cluster: Cluster, name: string, settings: Settings = {}, prefix?: string[]) {
  const baseSettings = { name, secret: SECRET, httpPort: 0, data: `${cluster.data}-${name}`, drainGrace: '0s' };
  const node = new NodeProcess('worker', { ...baseSettings, ...settings }, prefix);
  cluster.nodes.push(node);
  return node;
}

/** Starts an HTTP server that simulates an application on a node's host. */
export async function startApplication(listener: RequestListener, host = '127.0.0.1', port = 0) {
  const server = createServer(listener).listen(port, host);
  await once(server, 'listening');
  return { port: (server.address() as AddressInfo).port, close: () => server.close().closeAllConnections() };
}
