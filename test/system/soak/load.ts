import assert from 'node:assert/strict';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { TOKEN, type Cluster } from '../../support/cluster.ts';
import { openRawConnection } from '../../support/raw-connection.ts';

const CSV = `id,qty\n${Array.from({ length: 10 }, (_, index) => `A${index},${index}\n`).join('')}`;
const LARGE = Buffer.alloc(1024 * 1024, 'large payload ');
const conversionOptions = { read: { format: 'csv' }, steps: [{ map: { id: 'record.id' } }], write: { format: 'json' } };

const PROFILES = [
  { name: 'plain' },
  { name: 'web', agent: { type: 'http', path: '/web' }, ...conversionOptions },
  {
    name: 'files',
    agent: { type: 'file', directory: 'in', after: 'delete' },
    ...conversionOptions,
    responses: [{ type: 'file', directory: 'out' }],
  },
  {
    name: 'chain',
    read: { format: 'csv' },
    responses: [{ type: 'profile', profile: 'plain', each: true, queue: 'LoadBalanceTask', afterAll: 'plain' }],
  },
  { name: 'failing', read: { format: 'json' }, steps: [{ script: 'throw new Error("refused")' }] },
];

/** Resolves with each workload and its interval in milliseconds. */
export async function createWorkloads(cluster: Cluster): Promise<Record<string, [number, (round: number) => unknown]>> {
  await cluster.save(...PROFILES);
  const client = await cluster.createClient();
  const pickRoundRobin = <T>(list: T[], round: number) => list[round % list.length];
  const assertSucceeded = async (running) => assert.equal((await running).status, 'succeeded');
  const endpoints = [
    ...cluster.controllers.flatMap(({ url }) =>
      ['/api/profiles/plain/jobs', '/api/payloads'].map((path) => [url, path]),
    ),
    [cluster.workers[0].url, '/web'],
  ];
  return {
    'client jobs': [50, (round) => assertSucceeded(client.run('plain', `order ${round}`))],
    'short-lived clients': [
      2000,
      async (round) => {
        const brief = await cluster.createClient({ url: pickRoundRobin(cluster.controllers, round).url });
        await brief.submit('plain', 'brief');
        await brief.close();
      },
    ],
    'HTTP requests': [
      100,
      async (round) => {
        const answer = await cluster.fetch('/web', {
          url: pickRoundRobin(cluster.workers, round).url,
          method: 'POST',
          body: CSV,
        });
        assert.equal((await answer.json()).length, 10);
      },
    ],
    files: [1000, (round) => cluster.putFile(`in/${round}.csv`, CSV)],
    chains: [1000, () => assertSucceeded(cluster.run('chain', CSV))],
    failures: [500, async () => assert.equal((await client.run('failing', '{}')).status, 'failed')],
    'large payloads': [3000, async () => assert.ok(LARGE.equals((await client.run('plain', LARGE)).output))],
    'abandoned uploads': [
      1000,
      async (round) => {
        const [url, path] = pickRoundRobin(endpoints, round);
        const head = `POST ${path} HTTP/1.1\r\nhost: a\r\nauthorization: Bearer ${TOKEN}\r\ncontent-length: 9999999\r\n\r\n`;
        const { socket } = openRawConnection(url, head);
        await new Promise((resolve) => socket.write(LARGE, resolve));
        // The node must time out the other connections.
        if (round % 2) await sleep(100).then(() => socket.destroy());
      },
    ],
    // Failed jobs are retained until they are dismissed, and output files until they are consumed.
    'cleanup runs': [
      5000,
      async () => {
        await cluster.api('POST', '/bulk', { action: 'dismiss', filter: { profile: 'failing', status: 'failed' } });
        await cluster.api('GET', '/overview');
        for (const name of Object.keys(await cluster.readDirectory('out'))) await rm(join(cluster.files, 'out', name));
      },
    ],
  };
}
