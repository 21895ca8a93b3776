import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { amqpAgent } from '../../../packages/connectors/src/amqp/agent.ts';
import { amqpConnection } from '../../../packages/connectors/src/amqp/connection.ts';
import { amqpResponse } from '../../../packages/connectors/src/amqp/response.ts';
import { MemoryAgentHost, MemoryDeliveryHost } from '../../../packages/connectors/src/memory.test-support.ts';
import { RABBITMQ, startRabbitmq } from './support/brokers.ts';
import { defineAgentScenarios, defineResponseScenarios } from './support/scenarios.ts';
import { isProgramMissing } from '../../support/servers.ts';

describe.skipIf(isProgramMissing('AMQP', RABBITMQ, 'epmd'))('RabbitMQ', () => {
  let rabbit: Awaited<ReturnType<typeof startRabbitmq>>;
  beforeAll(async () => void (rabbit = await startRabbitmq()));
  afterAll(() => rabbit.stop());

  async function createQueue(settings = {}) {
    const connection = await rabbit.open();
    onTestFinished(() => connection.close());
    const channel = await connection.createConfirmChannel();
    const { queue } = await channel.assertQueue(randomUUID(), { durable: true, ...settings });
    const getOptionsForPort = (port?: number) => ({ ...rabbit.options(port), queue });
    const receivedMessages = [];
    const readMessages = async () => {
      for (let message; (message = await channel.get(queue, { noAck: true }));) receivedMessages.push(message);
      return receivedMessages;
    };
    const put = (body: string, properties = {}) => {
      channel.sendToQueue(queue, Buffer.from(body), { persistent: true, ...properties });
      return channel.waitForConfirms();
    };
    const countRemaining = async () => (await channel.checkQueue(queue)).messageCount;
    return {
      channel,
      queue,
      options: getOptionsForPort(),
      network: { port: rabbit.port, getOptionsForPort },
      readMessages,
      put,
      countRemaining,
    };
  }

  defineAgentScenarios({
    agent: amqpAgent,
    guarantee: 'once',
    async open() {
      const { put, ...queue } = await createQueue();
      return {
        ...queue,
        put: (items) => Promise.all(items.map((item) => put(JSON.stringify(item), { messageId: `m${item.id}` }))),
      };
    },
  });

  defineResponseScenarios({
    response: amqpResponse,
    guarantee: 'keyed',
    async open() {
      const { readMessages, ...queue } = await createQueue();
      return {
        ...queue,
        listReceived: async () => (await readMessages()).map(({ content }) => JSON.parse(content)),
        listKeys: async () => (await readMessages()).map(({ properties }) => properties.messageId),
      };
    },
  });

  test('drops no message for a reused or a missing id, and acknowledges all before it stops', async () => {
    const { options, put, countRemaining } = await createQueue();
    for (const [body, messageId] of [['a', '1'], ['a', '1'], ['b', '1'], ['c'], ['c']]) await put(body, { messageId });
    const agentHost = new MemoryAgentHost();
    const run = agentHost.start(amqpAgent, options);
    await run.jobs(4);
    await run.stop();
    expect(agentHost.jobs.map(({ body }) => String(body))).toEqual(['a', 'b', 'c', 'c']);
    expect(await countRemaining()).toBe(0);
  });

  test('declares and binds a queue, and shows the properties as headers', async () => {
    const [agentHost, queue] = [new MemoryAgentHost(), randomUUID()];
    const run = agentHost.start(amqpAgent, {
      ...rabbit.options(),
      queue,
      declare: true,
      bind: [{ exchange: 'amq.topic', routingKey: 'orders.*' }],
    });
    const options = {
      ...rabbit.options(),
      exchange: 'amq.topic',
      routingKey: 'orders.new',
      headers: { Plant: 'Köln' },
      correlationId: '7',
    };
    const job = new MemoryDeliveryHost().job(amqpResponse, options, { body: 'x', mediaType: 'text/csv' });
    await expect.poll(() => job.deliver()).toBeTruthy();
    await run.jobs(1);
    expect(agentHost.jobs[0].info).toEqual({
      contentType: 'text/csv',
      headers: {
        plant: 'Köln',
        exchange: 'amq.topic',
        'routing-key': 'orders.new',
        'message-id': job.key,
        'correlation-id': '7',
      },
    });
  });

  test('retains a message that cannot be stored, on a declared quorum queue with a delivery limit', async () => {
    const { options, put, countRemaining } = await createQueue({
      arguments: { 'x-queue-type': 'quorum', 'x-delivery-limit': 1 },
    });
    for (const body of ['a', 'b', 'c']) await put(body);
    const agentHost = new MemoryAgentHost();
    let failureCount = 0;
    agentHost.beforeStore = () => (failureCount++ < 7 ? Promise.reject(new Error('no space left')) : undefined);
    const run = agentHost.start(amqpAgent, { ...options, declare: true });
    await run.until(() => agentHost.problem?.includes('no space left'));
    await run.until(() => agentHost.jobs.length === 3 && agentHost.problem === null);
    await run.stop();
    expect(agentHost.jobs.map(({ body }) => String(body)).toSorted()).toEqual(['a', 'b', 'c']);
    expect(await countRemaining()).toBe(0);
  });

  test('a broker that is low on disk space is an outage, and gets no copy for each attempt', async () => {
    const { options, readMessages } = await createQueue();
    const deliveryHost = new MemoryDeliveryHost();
    const createJob = (body: string) => deliveryHost.job(amqpResponse, { ...options, timeout: '3s' }, { body });
    const job = createJob('blocked');
    await rabbit.setDiskFreeLimit('1000000GB');
    try {
      for (let attempt = 0; attempt < 3; attempt++)
        await expect(job.deliver()).rejects.toMatchObject({ advice: { down: true, full: true } });
    } finally {
      await rabbit.setDiskFreeLimit('1MB');
    }
    await expect.poll(() => createJob('later').deliver()).toBeDefined();
    expect((await readMessages()).filter(({ content }) => String(content) === 'blocked')).toHaveLength(1);
  });

  test('names a queue that is deleted or missing', async () => {
    const { options, channel, queue, put } = await createQueue();
    const agentHost = new MemoryAgentHost();
    const run = agentHost.start(amqpAgent, options);
    await put('a');
    await run.jobs(1);
    await channel.deleteQueue(queue);
    await expect(run.ended).rejects.toThrow('deleted?');
    await expect(agentHost.start(amqpAgent, options).ended).rejects.toThrow(`no queue '${queue}'`);
  });

  test('fails a message that no queue accepts, and no other', async () => {
    const { options, readMessages } = await createQueue({
      arguments: { 'x-max-length': 1, 'x-overflow': 'reject-publish' },
    });
    const deliveryHost = new MemoryDeliveryHost();
    const send = (overrides: object) =>
      deliveryHost
        .deliver(amqpResponse, { ...rabbit.options(), ...overrides }, { body: 'x' })
        .then(() => 'sent', String);
    expect(await Promise.all([send({ exchange: 'missing' }), send({ queue: 'missing' }), send(options)])).toEqual([
      expect.stringContaining("no exchange 'missing'"),
      expect.stringContaining('has no queue for'),
      'sent',
    ]);
    expect(await send(options)).toContain('nacked');
    expect(await send({ ...options, maxBytes: 1, correlationId: 'x'.repeat(256) })).toContain(
      'DataError: "correlationId" is longer',
    );
    expect((await readMessages()).map(({ properties }) => properties.deliveryMode)).toEqual([2]);
  });

  test('data is one word of a routing key', () => {
    expect(amqpResponse.templates.routingKey('köln', 'orders.')).toBe('köln');
    for (const value of ['a.b', '#', ''])
      expect(() => amqpResponse.templates.routingKey(value, 'orders.')).toThrow('cannot be a word');
  });

  test('the connection test signs in, and verifies certificates', async () => {
    const testConnection = (overrides: object) =>
      amqpConnection.test(
        amqpConnection.options.parse({ ...rabbit.options(), ...overrides }),
        new AbortController().signal,
      );
    const url = `amqps://127.0.0.1:${rabbit.tlsPort}`;
    expect(await testConnection({ url, tls: { ca: rabbit.ca } })).toContain('is RabbitMQ');
    await expect(testConnection({ url })).rejects.toThrow('self-signed');
    expect(await testConnection({ url: url.replace('amqps', 'amqp'), tls: { ca: rabbit.ca } })).toMatch(/^amqps:/);
    await expect(testConnection({ url: `${rabbit.options().url}?ssl=true` })).rejects.toThrow(
      '"ssl" is not supported; use amqps://',
    );
    await expect(testConnection({ password: 'wrong' })).rejects.toThrow('ACCESS');
  });
});
