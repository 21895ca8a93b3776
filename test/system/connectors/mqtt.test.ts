import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { MemoryAgentHost, MemoryDeliveryHost } from '../../../packages/connectors/src/memory.test-support.ts';
import { mqttAgent } from '../../../packages/connectors/src/mqtt/agent.ts';
import { mqttConnection } from '../../../packages/connectors/src/mqtt/connection.ts';
import { mqttResponse } from '../../../packages/connectors/src/mqtt/response.ts';
import { startMosquitto } from './support/brokers.ts';
import { startTcpProxy } from './support/tcp-proxy.ts';
import { defineAgentScenarios, defineResponseScenarios } from './support/scenarios.ts';
import { isProgramMissing } from '../../support/servers.ts';

describe.skipIf(isProgramMissing('MQTT', 'mosquitto'))('Mosquitto', () => {
  let broker: Awaited<ReturnType<typeof startMosquitto>>;
  beforeAll(async () => void (broker = await startMosquitto()));
  afterAll(() => broker.stop());

  async function createTopic(overrides = {}) {
    const topic = `open/${randomUUID()}`;
    const client = await broker.open();
    onTestFinished(() => client.endAsync());
    const getOptionsForPort = (port?: number) => ({ ...broker.options(port), topic, ...overrides });
    return { topic, client, options: getOptionsForPort(), network: { port: broker.port, getOptionsForPort } };
  }

  describe.each(['5', '3.1.1'])('with MQTT %s', (version) => {
    defineAgentScenarios({
      agent: mqttAgent,
      guarantee: version === '5' ? 'once' : 'at least once',
      async open() {
        const clientId = randomUUID();
        const { topic, client, ...endpoint } = await createTopic({ version, clientId, prefetch: 4 });
        // A broker keeps messages only for a session that has subscribed.
        const earlier = await broker.open({ clientId, clean: false, properties: { sessionExpiryInterval: 600 } });
        await earlier.subscribeAsync(topic, { qos: 1 });
        await earlier.endAsync();
        const publish = (item) =>
          client.publishAsync(topic, JSON.stringify(item), {
            qos: 1,
            properties: { userProperties: { 'Idempotency-Key': `${item.id}` } },
          });
        return { ...endpoint, put: (items) => Promise.all(items.map(publish)) };
      },
    });

    defineResponseScenarios({
      response: mqttResponse,
      guarantee: version === '5' ? 'keyed' : 'at least once',
      async open() {
        const { topic, client, ...endpoint } = await createTopic({ version });
        const packets = [];
        await client.on('message', (_topic, _body, packet) => packets.push(packet)).subscribeAsync(topic, { qos: 1 });
        return {
          ...endpoint,
          listReceived: async () => packets.map(({ payload }) => JSON.parse(payload)),
          listKeys: async () => packets.map(({ properties }) => properties.userProperties['Idempotency-Key']),
        };
      },
    });

    test('retains the messages that cannot be stored, without reconnecting', async () => {
      const { topic, client, options } = await createTopic({ version, prefetch: 2 });
      const agentHost = new MemoryAgentHost();
      let failureCount = 0;
      agentHost.beforeStore = () => (failureCount++ < 3 ? Promise.reject(new Error('no space left')) : undefined);
      const run = agentHost.start(mqttAgent, options);
      await expect.poll(() => agentHost.cursor?.subscribed).toEqual([topic]);
      const bodies = ['a', 'b', 'c', 'd', 'e'];
      for (const body of bodies) await client.publishAsync(topic, body, { qos: 1 });
      await run.until(() => agentHost.jobs.length === 5 && agentHost.problem === null);
      expect(agentHost.jobs.map(({ body }) => String(body)).toSorted()).toEqual(bodies);
    });

    test('keeps its own session: a retained message arrives once, and a removed topic is unsubscribed', async () => {
      const { topic, client, options } = await createTopic({ version });
      const agentHost = new MemoryAgentHost();
      const publish = (level: string, body: string, retain = false) =>
        client.publishAsync(`${topic}/${level}`, body, { qos: 1, retain });
      const runUntil = async (count: number, levels: string[], duringOutage = async () => {}) => {
        const run = agentHost.start(mqttAgent, { ...options, topic: levels.map((level) => `${topic}/${level}`) });
        await expect.poll(() => agentHost.cursor?.subscribed.length).toBe(levels.length);
        await duringOutage();
        await run.jobs(count);
        await run.stop();
      };
      await publish('a', 'retained', true);
      await runUntil(1, ['a', 'b']);
      await publish('b', 'while away');
      await runUntil(2, ['a', 'b']);
      await runUntil(3, ['a'], async () => {
        await publish('b', 'dropped');
        await publish('a', 'last');
      });
      expect(agentHost.jobs.map(({ body }) => String(body))).toEqual(['retained', 'while away', 'last']);
      expect(agentHost.jobs[1].info.headers).toEqual({ topic: `${topic}/b` });
    });
  });

  test('fails a message that the broker rejects or that is too large, and no other', async () => {
    const { options } = await createTopic();
    const deliveryHost = new MemoryDeliveryHost();
    const send = (overrides: object, body = 'x') =>
      deliveryHost.deliver(mqttResponse, { ...options, ...overrides }, { body }).then(() => 'sent', String);
    expect(
      await Promise.all([
        send({ topic: 'closed' }),
        send({ maxBytes: 3e7 }, 'x'.repeat(2e7)),
        send({ maxBytes: 1 }, 'xx'),
        send({}),
      ]),
    ).toEqual([
      expect.stringContaining('Not authorized'),
      expect.stringContaining('takes packets of 20000000'),
      expect.stringContaining('"maxBytes"'),
      'sent',
    ]);
  });

  test('fails every pending message when the connection closes', async () => {
    const {
      network: { getOptionsForPort },
    } = await createTopic();
    const [network, deliveryHost] = [await startTcpProxy(broker.port), new MemoryDeliveryHost()];
    const send = () =>
      deliveryHost.deliver(mqttResponse, { ...getOptionsForPort(network.port), timeout: '10m' }, { body: 'x' });
    await send();
    network.dropTraffic();
    const waiting = Promise.allSettled(Array.from({ length: 50 }, send));
    await new Promise(setImmediate);
    network.resetConnections();
    expect(new Set((await waiting).map(({ status }) => status))).toEqual(new Set(['rejected']));
  });

  test('data is one level of a topic', () => {
    expect(mqttResponse.templates.topic('Köln 1', 'plants/')).toBe('Köln 1');
    for (const value of ['a/b', '+', '#', '$SYS', '', '\0'])
      expect(() => mqttResponse.templates.topic(value, '')).toThrow('cannot be a level');
  });

  test('the connection test signs in, and verifies certificates', async () => {
    const testConnection = (overrides: object) =>
      mqttConnection.test(
        mqttConnection.options.parse({ ...broker.options(), ...overrides }),
        new AbortController().signal,
      );
    const url = `mqtts://127.0.0.1:${broker.tlsPort}`;
    expect(await testConnection({ url, tls: { ca: broker.ca } })).toContain('speaks MQTT 5');
    await expect(testConnection({ url })).rejects.toThrow('self-signed');
    expect(await testConnection({ url: url.replace('mqtts', 'mqtt'), tls: { ca: broker.ca } })).toMatch(/^mqtts:/);
    await expect(testConnection({ password: 'wrong' })).rejects.toThrow('Not authorized');
  });
});
