import { describe, expect, test } from 'vitest';
import type { Agent, Response } from '../../../../packages/connectors/src/connector.ts';
import {
  SimulatedCrash,
  MemoryAgentHost,
  MemoryDeliveryHost,
  type StoredJob,
} from '../../../../packages/connectors/src/memory.test-support.ts';
import { deployProfile } from './nodes.ts';
import { startTcpProxy } from './tcp-proxy.ts';

/** What every scenario sends: a file or message of this JSON, or a row with these two columns. */
export interface Item {
  id: number;
  text: string;
}

type Options = Record<string, unknown>;

/** A resource for one test on a real server: a directory, a table, a mailbox, a queue or a topic. */
interface Endpoint {
  /** The options as written in a profile, without `type`. Intervals should be short. */
  options: Options;
  /** The server's port, and the options for a proxy on another port. Required unless the adapter is `local`. */
  network?: { port: number; getOptionsForPort(port: number): Options };
}

export interface Source extends Endpoint {
  /** Resolves once the server has stored the items. */
  put(items: Item[]): Promise<unknown>;
  /** Counts items not yet acknowledged, moved or deleted. Absent if the agent leaves the source unchanged. */
  countRemaining?(): Promise<number>;
}

interface Target extends Endpoint {
  /** Lists the items received so far, including duplicates. */
  listReceived(): Promise<Item[]>;
  /** Lists the idempotency key of each received item. Required if the guarantee is `keyed`. */
  listKeys?(): Promise<string[]>;
}

export interface AgentAdapter {
  agent: Agent;
  /** Creates a new source. It may clean up with `onTestFinished`. */
  open(): Promise<Source>;
  /** `once` if the source provides a unique key for each input. */
  guarantee: 'once' | 'at least once';
  /** By default the body is the JSON of one item, or of a list of them. */
  parseItems?: (job: Pick<StoredJob, 'body'>) => Item[];
  /** The length of the large item's text. 3 MB by default. */
  largeText?: number;
  /** There is no server, so the scenarios about the network do not apply. */
  local?: boolean;
}

export interface ResponseAdapter {
  response: Response;
  open(): Promise<Target>;
  /** `keyed`: a duplicate is delivered, with the same idempotency key. */
  guarantee: 'once' | 'keyed' | 'at least once';
  largeText?: number;
  /** There is no server, so the scenarios about the network do not apply. */
  local?: boolean;
}

const item = (id: number): Item => ({ id, text: `Grüße № ${id}, "quoted" \\ '; --` });
const items = (count: number, first = 1) => Array.from({ length: count }, (_, index) => item(first + index));
const createLargeItem = (length = 3_000_000): Item => ({ id: 1, text: '0123456789abcdef€'.repeat(length / 19) });
const sortById = (list: Item[]) => list.toSorted((one, other) => one.id - other.id);
const deduplicate = (list: Item[]) => [...new Map(list.map((each) => [each.id, each])).values()];

/** Defines the conformance tests for every agent. */
export function defineAgentScenarios(adapter: AgentAdapter) {
  const { agent, guarantee, parseItems = ({ body }) => [JSON.parse(body.toString())].flat() } = adapter;

  async function setUp() {
    const source = await adapter.open();
    const agentHost = new MemoryAgentHost();
    const listIngested = () => sortById(agentHost.jobs.flatMap((job) => parseItems(job)));
    const start = (options = source.options) => {
      const run = agentHost.start(agent, options);
      return { ...run, waitForCount: (count: number) => run.until(() => deduplicate(listIngested()).length >= count) };
    };
    const waitUntilDrained = async () =>
      source.countRemaining && (await expect.poll(() => source.countRemaining!()).toBe(0));
    const expectIngested = (expected: Item[]) =>
      expect(guarantee === 'once' ? listIngested() : deduplicate(listIngested())).toEqual(expected);
    return { source, agentHost, listIngested, start, waitUntilDrained, expectIngested };
  }

  describe(`the ${agent.type} agent`, () => {
    test('ingests existing and new items, and nothing again after a restart', async () => {
      const { source, start, listIngested, waitUntilDrained } = await setUp();
      await source.put(items(30));
      const first = start();
      await first.waitForCount(30);
      await source.put(items(5, 31));
      await first.waitForCount(35);
      await waitUntilDrained();
      await first.stop();
      await source.put([item(36)]);
      await start().waitForCount(36);
      await waitUntilDrained();
      expect(listIngested()).toEqual(items(36));
    });

    test('ingests a large input intact', async () => {
      const { source, start, listIngested } = await setUp();
      await source.put([createLargeItem(adapter.largeText)]);
      await start().waitForCount(1);
      expect(listIngested()[0].text === createLargeItem(adapter.largeText).text).toBe(true);
    });

    test.each(['before store', 'after store'] as const)(
      `ingests all ${guarantee} with a crash %s`,
      async (crashPoint) => {
        const { source, agentHost, start, waitUntilDrained, expectIngested } = await setUp();
        await source.put(items(5));
        agentHost.crash = crashPoint;
        await start().ended;
        expect(agentHost.jobs).toHaveLength(crashPoint === 'after store' ? 1 : 0);
        const next = start();
        await next.waitForCount(5);
        await source.put([item(6)]);
        await next.waitForCount(6);
        await waitUntilDrained();
        expectIngested(items(6));
      },
    );

    test('submits to real nodes, also across a leader crash', async () => {
      const { source, waitUntilDrained } = await setUp();
      await source.put(items(5));
      const profile = await deployProfile({ agent: { type: agent.type, ...source.options } });
      const listConverted = async () => {
        const all = sortById((await profile.listOutputs()).flatMap((text) => parseItems({ body: Buffer.from(text) })));
        return guarantee === 'once' ? all : deduplicate(all);
      };
      await expect.poll(listConverted).toEqual(items(5));
      await profile.restartLeader(() => source.put(items(5, 6)));
      await waitUntilDrained();
      await expect.poll(listConverted).toEqual(items(10));
    });

    if (adapter.local) return;

    test('reports an error while the server is unreachable, and then recovers', async () => {
      const { source, agentHost, start, waitUntilDrained, expectIngested } = await setUp();

      const network = await startTcpProxy(source.network!.port);
      const options = source.network!.getOptionsForPort(network.port);
      await source.put([item(1)]);
      const first = start(options);
      await first.waitForCount(1);
      await waitUntilDrained();
      network.resetConnections();
      await expect(first.ended).rejects.toThrow(/\w/);
      await expect(start(options).ended).rejects.toThrow(/\w/);
      network.restore();
      await source.put([item(2)]);
      await start(options).waitForCount(2);
      expectIngested(items(2));
      // An agent clears its error at the end of its poll, which is after the job is stored.
      await expect.poll(() => agentHost.problem).toBeNull();
    });
  });
}

/** Defines the conformance tests for every response. */
export function defineResponseScenarios(adapter: ResponseAdapter) {
  const { response, guarantee } = adapter;

  async function setUp() {
    const target = await adapter.open();
    const deliveryHost = new MemoryDeliveryHost();
    const job = (record: Item, options = target.options) => deliveryHost.job(response, options, { records: [record] });
    const waitForItems = (expected: Item[]) =>
      expect.poll(async () => sortById(await target.listReceived())).toEqual(expected);
    return { target, deliveryHost, job, waitForItems };
  }

  describe(`the ${response.type} response`, () => {
    test('delivers many jobs concurrently', async () => {
      const { job, waitForItems } = await setUp();
      const results = await Promise.all(items(40).map((record) => job(record).deliver()));
      await waitForItems(items(40));
      expect(results[0].note).toMatch(/\w/);
    });

    test('delivers a large output intact', async () => {
      const { target, job } = await setUp();
      const record = createLargeItem(adapter.largeText);
      await job(record).deliver();
      await expect
        .poll(async () => (await target.listReceived()).map(({ text }) => text === record.text))
        .toEqual([true]);
    });

    test(`keeps its guarantee (${guarantee}) when the worker dies before the outcome is recorded`, async () => {
      const { target, deliveryHost, job, waitForItems } = await setUp();
      const repeated = job(item(1));
      await repeated.deliver();
      await deliveryHost.close();
      await repeated.deliver();
      await job(item(2)).deliver();
      await waitForItems(guarantee === 'once' ? items(2) : [item(1), ...items(2)]);
      if (guarantee === 'keyed') expect(new Set(await target.listKeys!()).size).toBe(2);
    });

    if (response.stages) {
      test.each(['before stage', 'after stage'] as const)('delivers once with a crash %s', async (crash) => {
        const { target, job, waitForItems } = await setUp();
        const crashing = job(item(1));
        await expect(crashing.deliver({ crash })).rejects.toThrow(SimulatedCrash);
        expect(await target.listReceived()).toEqual([]);
        await crashing.deliver();
        await waitForItems([item(1)]);
      });

      test('delivers once when a frozen worker resumes after its successor', async () => {
        const { job, waitForItems } = await setUp();
        const frozen = job(item(1));
        let successor: Promise<unknown> | undefined;
        await frozen.deliver({ afterStage: () => (successor ??= frozen.deliver()) }).catch(() => {});
        await successor;
        await waitForItems([item(1)]);
      });
    }

    test('delivers from real nodes', async () => {
      const { target, waitForItems } = await setUp();
      const profile = await deployProfile({
        read: { format: 'json' },
        responses: [{ type: response.type, ...target.options }],
      });
      for (const job of await Promise.all(items(5).map(profile.run)))
        expect(job).toMatchObject({ status: 'succeeded', error: null });
      await waitForItems(items(5));
    });

    if (adapter.local) return;

    test('fails with a transient error while the server is unreachable, and then delivers', async () => {
      const { target, job, waitForItems } = await setUp();

      const network = await startTcpProxy(target.network!.port);
      const options = target.network!.getOptionsForPort(network.port);
      await job(item(1), options).deliver();
      network.resetConnections();
      const retried = job(item(2), options);
      const error = await retried.deliver().catch((error) => error);
      expect(error).toBeInstanceOf(Error);
      expect(error.name).not.toBe('DataError');
      expect(error.advice?.permanent).toBeFalsy();
      network.restore();
      await retried.deliver();
      await waitForItems(items(2));
    });
  });
}
