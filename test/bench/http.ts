import { deepStrictEqual, ok } from 'node:assert';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findFreePort, createTempDirectory, startServer } from '../support/servers.ts';
import { createDatabaseVariants } from './clusters.ts';
import { mapOrder, createOrder, STEPS } from './peers/orders.js';
import {
  requireProgram,
  runProgram,
  getPeerProgram,
  PEERS,
  printComparison,
  runInterleaved,
  type Plan,
} from './tools.ts';

const BODY = JSON.stringify(createOrder(4711));

async function post(url: string, token: string) {
  const response = await fetch(url, {
    method: 'POST',
    body: BODY,
    headers: { 'content-type': 'application/json', authorization: `Bearer ${token}` },
  });
  return response.json();
}

async function runWrk({ scale }: Plan, url: string, token: string) {
  const directory = createTempDirectory();
  const script = join(directory.path, 'post.lua');
  writeFileSync(script, `wrk.method = "POST"\nwrk.body = [[${BODY}]]\n`);
  const headers = ['-H', 'Content-Type: application/json', '-H', `Authorization: Bearer ${token}`];
  const run = (seconds: number) =>
    runProgram(requireProgram('wrk'), [
      '-t1',
      '-c64',
      `-d${Math.ceil(seconds * scale)}s`,
      '-s',
      script,
      ...headers,
      url,
    ]);
  await run(3);
  const report = await run(5).finally(directory.remove);
  ok(!/Non-2xx|Socket errors/.test(report), report);
  return {
    perSecond: Number(/Requests\/sec:\s*([\d.]+)/.exec(report)![1]),
    requests: Number(/(\d+) requests in/.exec(report)![1]),
  };
}

async function measureNodeRed(plan: Plan) {
  const [port, directory] = [await findFreePort(), createTempDirectory()];
  const flow = [
    { id: 'tab', type: 'tab' },
    { id: 'in', z: 'tab', type: 'http in', url: '/orders', method: 'post', wires: [['map']] },
    {
      id: 'map',
      z: 'tab',
      type: 'function',
      func: `msg.payload = (${String(mapOrder)})(msg.payload); return msg;`,
      outputs: 1,
      wires: [['out']],
    },
    { id: 'out', z: 'tab', type: 'http response', wires: [] },
  ];
  writeFileSync(join(directory.path, 'flows.json'), JSON.stringify(flow));
  writeFileSync(
    join(directory.path, 'settings.js'),
    "module.exports = { uiHost: '127.0.0.1', flowFile: 'flows.json', httpAdminRoot: false, telemetry: { enabled: false } };",
  );
  const url = `http://127.0.0.1:${port}/orders`;
  const args = [join(PEERS, 'node_modules/node-red/red.js'), '-u', directory.path, '-p', String(port)];
  const server = await startServer(getPeerProgram('node'), args, { port, ready: () => post(url, '') });
  try {
    deepStrictEqual(await post(url, ''), mapOrder(createOrder(4711)));
    return await runWrk(plan, url, 'none');
  } finally {
    await server.stop().then(directory.remove);
  }
}

export async function benchmarkHttp(plan: Plan) {
  const createClusterRun = (getUrl) => async (cluster) => {
    await cluster.save({
      name: 'orders',
      agent: { type: 'http', path: '/orders' },
      read: { format: 'json' },
      steps: STEPS,
    });
    deepStrictEqual(await post(`${cluster.workers[0].url}/orders`, cluster.token), mapOrder(createOrder(4711)));
    const result = await runWrk(plan, getUrl(cluster), cluster.token);
    const { succeeded, queued, running } = await cluster.getStats();
    ok(succeeded + queued + running >= result.requests, 'every request that was answered is stored');
    return result;
  };
  const results = await runInterleaved(plan, {
    ...createDatabaseVariants(
      createClusterRun(({ workers }) => `${workers[0].url}/orders`),
      { workers: 1 },
    ),
    'Node-RED, which stores nothing': () => measureNodeRed(plan),
    ...createDatabaseVariants(
      createClusterRun(({ url }) => `${url}/api/profiles/orders/jobs`),
      { workers: 1, label: ', submitting by REST' },
    ),
  });
  printComparison('An HTTP agent, with every request stored', results, 'perSecond', 'requests a second');
}
