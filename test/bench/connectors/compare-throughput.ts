import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { Agent, Response } from '../../../packages/connectors/src/connector.ts';
import { MemoryAgentHost, MemoryDeliveryHost } from '../../../packages/connectors/src/memory.test-support.ts';
import { isProgramMissing } from '../../support/servers.ts';
import { median } from '../peers/measure.js';

const QUICK = Boolean(process.env.QUICK);
const RUNS = QUICK ? 1 : 3;
const LOADS = [
  { count: QUICK ? 200 : 2000, bytes: 300, label: '300 B' },
  { count: 3, bytes: QUICK ? 2e6 : 12e6, label: QUICK ? '2 MB' : '12 MB' },
];

/** Concurrent deliveries, for both the connector and the bare library. */
const CONCURRENCY = 32;

/** A new directory, table, queue or topic on a server. Each measurement includes the time to connect. */
export interface Endpoint {
  /** The options of the agent and of the response. */
  options: object;
  agentOptions?: object;
  responseOptions?: object;
  /** Sends `texts` with the bare library. Also provides the input of the agent benchmarks. */
  send(texts: string[]): Promise<unknown>;
  /** Receives and acknowledges `count` items with the bare library. Resolves with the byte count. */
  take?(count: number): Promise<number>;
  /** Whether the agent has yet to remove something. */
  hasRemaining?(): Promise<unknown>;
}

interface Comparison<Server> {
  name: string;
  library: string;
  programs?: string[];
  /** Overrides the default number of small payloads. */
  smallPayloadCount?: number;
  agent?: Agent;
  response?: Response;
  start(): Promise<Server>;
  open(server: Server): Promise<Endpoint>;
}

export const rows: string[][] = [];

export async function runConcurrently<T>(
  items: T[],
  task: (item: T, index: number, slot: number) => unknown,
  concurrency = CONCURRENCY,
) {
  const queue = items.entries();
  const run = async (_, slot) => {
    for (const [index, item] of queue) await task(item, index, slot);
  };
  await Promise.all(Array.from({ length: concurrency }, run));
}

async function measureMs(task: () => Promise<unknown>) {
  const start = performance.now();
  await task();
  return performance.now() - start;
}

export function compareThroughput<Server extends { stop(): unknown }>(entry: Comparison<Server>) {
  const { name, library, programs = [], agent, response } = entry;
  describe.skipIf(isProgramMissing(name, ...programs))(name, () => {
    let server: Server;
    beforeAll(async () => {
      server = await entry.start();
    });
    afterAll(() => server?.stop());

    type Side = (endpoint: Endpoint, texts: string[]) => Promise<number>;

    function compare(direction: string, ours: Side, bare: Side) {
      test.each(LOADS)(`${direction} $label`, async ({ count: defaultCount, bytes, label }) => {
        const count = (!QUICK && bytes < 1000 && entry.smallPayloadCount) || defaultCount;
        const texts = Array.from({ length: count }, () => randomBytes(bytes / 2).toString('hex'));
        // Libraries load on first use.
        for (const side of [ours, bare]) await side(await entry.open(server), ['warm']);
        const times: number[][] = [[], []];
        for (let run = 0; run < RUNS; run++) {
          for (const [index, side] of [ours, bare].entries())
            times[index].push(await side(await entry.open(server), texts));
        }
        const [connectorMs, libraryMs] = times.map(median);
        const cells = [
          `${connectorMs.toFixed(0)} ms`,
          `${libraryMs.toFixed(0)} ms`,
          (connectorMs / libraryMs).toFixed(2),
        ];
        rows.push([`${name} ${direction}`, `${count} × ${label}`, library, ...cells]);
      });
    }

    const deliver: Side = (endpoint, texts) => {
      const deliveryHost = new MemoryDeliveryHost();
      const options = response!.options.parse({ ...endpoint.options, ...endpoint.responseOptions });
      // A profile is validated once, not for each job.
      const validated = { ...response, options: { parse: () => options } } as Response;
      const deliverOne = (text, id) =>
        deliveryHost.deliver(validated, options, { body: text, records: [{ id, text }] });
      return measureMs(() => runConcurrently(texts, deliverOne)).finally(() => deliveryHost.close());
    };

    const take: Side = async (endpoint, texts) => {
      await endpoint.send(texts);
      const agentHost = new MemoryAgentHost();
      const total = texts.length * texts[0].length;
      agentHost.keepsBodies = false;
      const run = agentHost.start(agent!, { ...endpoint.options, ...endpoint.agentOptions });
      return measureMs(async () => {
        await run.until(() => agentHost.bytes >= total);
        while (await endpoint.hasRemaining?.()) await sleep(5);
      }).finally(run.stop);
    };

    const takeBare: Side = async (endpoint, texts) => {
      await endpoint.send(texts);
      const total = texts.length * texts[0].length;
      return measureMs(async () => expect(await endpoint.take!(texts.length)).toBeGreaterThanOrEqual(total));
    };

    if (response) compare('response', deliver, (endpoint, texts) => measureMs(() => endpoint.send(texts)));
    if (agent) compare('agent', take, takeBare);
  });
}
