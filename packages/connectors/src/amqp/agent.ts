import { getErrorCode } from '@yardmaster/protocol';
import type { Channel, ChannelModel, Message } from 'amqplib';
import { z } from 'zod';
import type { Agent, AgentInput } from '../connector.ts';
import { withTimeout } from '../timeout.ts';
import { toInputHeaders, MessageConsumer, getMessageKey, prefetch } from '../messaging/consumer.ts';
import { amqpConnection, connectBroker, connectionOptions } from './connection.ts';

const options = z.strictObject({
  ...connectionOptions.shape,
  queue: z.string().min(1).describe('The queue to consume.'),
  declare: z.boolean().default(false).describe('Creates the queue, as a durable one, if it is missing.'),
  bind: z
    .array(
      z.strictObject({
        exchange: z.string().min(1).describe('An exchange that exists.'),
        routingKey: z.string().default('#').describe('The key or pattern of the messages to get from it.'),
      }),
    )
    .default([])
    .describe('Bindings to add to the queue.'),
  prefetch,
});

export const amqpAgent: Agent<typeof options> = {
  type: 'amqp',
  description: 'Makes a job of each message in a queue.',
  options,
  connection: amqpConnection,
  async run(options, context) {
    const broker = await connectBroker(options);
    const consumer = new MessageConsumer(context);
    broker.model.on('close', (error) =>
      consumer.fail(new Error(`The connection to ${broker.label} ended: ${error?.message ?? 'closed'}`)),
    );
    let channel: Channel | undefined;
    const consume = async (): Promise<void> => {
      const mustCreate = options.declare && !(await queueExists(broker.model, options.queue));
      const openChannel = (channel = await broker.model.createChannel()).on('error', (error) => consumer.fail(error));
      if (mustCreate) await openChannel.assertQueue(options.queue, { durable: true });
      for (const { exchange, routingKey } of options.bind)
        await openChannel.bindQueue(options.queue, exchange, routingKey);
      await openChannel.prefetch(options.prefetch);
      await openChannel.consume(options.queue, (message) => {
        if (message) void consumer.consume(toAgentInput(message), () => openChannel.ack(message));
        else
          consumer.fail(
            new Error(`${broker.label} has cancelled the consumer; was the queue ${options.queue} deleted?`),
          );
      });
    };
    try {
      await withTimeout(consume(), broker.label, options.timeout, context.signal).catch((error: unknown) =>
        consumer.fail(error),
      );
      await consumer.run();
    } finally {
      // Closing the connection alone could overtake the last acknowledgements.
      if (channel) await withTimeout(channel.close(), broker.label, 2000).catch(() => {});
      await broker.close();
    }
  },
};

/** Declaring an existing queue fails unless all its arguments are repeated, such as the type of a quorum queue. */
async function queueExists(model: ChannelModel, queue: string): Promise<boolean> {
  // The broker closes the channel if the queue is missing.
  const channel = (await model.createChannel()).on('error', () => {});
  try {
    await channel.checkQueue(queue);
  } catch (error) {
    if (getErrorCode(error) === '404') return false;
    throw error;
  }
  await channel.close();
  return true;
}

function toAgentInput({ content, fields, properties }: Message): AgentInput {
  const headers = toInputHeaders({
    ...properties.headers,
    exchange: fields.exchange,
    'routing-key': fields.routingKey,
    'message-id': properties.messageId,
    'correlation-id': properties.correlationId,
    'reply-to': properties.replyTo,
    'message-type': properties.type,
  });
  return {
    body: content,
    info: { contentType: properties.contentType as string | undefined, headers },
    key: getMessageKey(properties.messageId, fields.routingKey, content),
  };
}
