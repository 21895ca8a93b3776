import { DataError } from '@yardmaster/formats';
import { getErrorMessage } from '@yardmaster/protocol';
import type { ConfirmChannel, Options } from 'amqplib';
import { z } from 'zod';
import { type Response, TargetError } from '../connector.ts';
import { withTimeout } from '../timeout.ts';
import { maxBytes, createTopicLevelEscape, type Publisher, getSharedPublisher } from '../messaging/publishing.ts';
import { bufferOutput } from '../output.ts';
import { amqpConnection, type AmqpConnection, type Broker, connectBroker, connectionOptions } from './connection.ts';

/** The library encodes a message's properties in a buffer of 64 KB. */
const MAX_HEADER_BYTES = 60_000;

const options = z
  .strictObject({
    ...connectionOptions.shape,
    queue: z.string().min(1).optional().describe('The queue to send to. It must exist.'),
    exchange: z.string().min(1).optional().describe('Instead of `queue`: the exchange to publish to.'),
    routingKey: z.string().default('').describe('With `exchange`: the routing key.'),
    mandatory: z.boolean().default(true).describe('Whether a message that reaches no queue is an error.'),
    headers: z.record(z.string(), z.string()).default({}).describe("The message's headers."),
    correlationId: z.string().optional().describe("The message's correlation id."),
    maxBytes,
  })
  .refine(({ queue, exchange }) => !queue !== !exchange, { error: 'give either "queue" or "exchange"' });

/** One per exchange, since publishing to a missing exchange closes the channel for all its users. */
class ConfirmingPublisher implements Publisher {
  closed = false;
  /** Why the broker has closed the channel. */
  channelError: string | undefined;
  /** Why the broker is not reading: it is low on disk space or memory. */
  blockedReason: string | undefined;
  readonly #returnedMessageIds = new Set<unknown>();
  readonly broker: Broker;
  readonly #channel: ConfirmChannel;

  private constructor(broker: Broker, channel: ConfirmChannel) {
    this.broker = broker;
    this.#channel = channel;
    broker.model.on('blocked', (reason) => (this.blockedReason = reason));
    broker.model.on('unblocked', () => (this.blockedReason = undefined));
    channel.on('error', (error) => (this.channelError = error.message));
    channel.on('close', () => void this.close());
    // A return always comes before the confirmation of the same message.
    channel.on('return', (message) => this.#returnedMessageIds.add(message.properties.messageId));
  }

  static async open(options: AmqpConnection): Promise<ConfirmingPublisher> {
    const broker = await connectBroker(options);
    try {
      return new ConfirmingPublisher(
        broker,
        await withTimeout(broker.model.createConfirmChannel(), broker.label, options.timeout),
      );
    } catch (error) {
      await broker.close();
      throw error;
    }
  }

  /** Resolves once the broker has confirmed the message, with whether any queue took it. */
  publish(exchange: string, key: string, body: Buffer, properties: Options.Publish): Promise<boolean> {
    return new Promise((resolve, reject) => {
      this.#channel.publish(exchange, key, body, properties, (error: Error | null) => {
        const isRouted = !this.#returnedMessageIds.delete(properties.messageId);
        if (error) reject(error);
        else resolve(isRouted);
      });
    });
  }

  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    await this.broker.close();
  }
}

export const amqpResponse: Response<typeof options> = {
  type: 'amqp',
  description: 'Publishes the output as a persistent message, and waits for the broker to confirm it.',
  options,
  connection: amqpConnection,
  listDestinationOptions: () => ['routingKey'],
  templates: {
    routingKey: createTopicLevelEscape(
      /[.*#]/,
      'a word of a routing key, which is not empty and has no ".", "*" or "#"',
    ),
    'headers.*': (value) => value,
    correlationId: (value) => value,
  },
  async deliver(options, delivery) {
    const { url, user, password, tls, timeout, queue, exchange = '', mandatory, headers, correlationId } = options;
    const key = queue ?? options.routingKey;
    for (const [name, value = ''] of Object.entries({ routingKey: key, correlationId })) {
      if (Buffer.byteLength(value) > 255)
        throw new DataError(`"${name}" is longer than the 255 bytes that AMQP allows`);
    }
    if (Buffer.byteLength(JSON.stringify(headers)) > MAX_HEADER_BYTES)
      throw new DataError(`"headers" has more than ${MAX_HEADER_BYTES} bytes`);
    const body = await bufferOutput(delivery.output, options.maxBytes);
    const connection = { url, user, password, tls, timeout };
    const publisher = await getSharedPublisher(delivery, `amqp ${JSON.stringify([connection, exchange])}`, () =>
      ConfirmingPublisher.open(connection),
    );
    const { label } = publisher.broker;
    const target = queue ? `the queue ${queue}` : `the exchange ${exchange} with the key "${key}"`;
    const properties = {
      messageId: delivery.key,
      contentType: delivery.output.mediaType,
      persistent: true,
      mandatory,
      headers,
      correlationId,
    };
    const assertNotBlocked = (inDoubt: boolean): void => {
      if (publisher.blockedReason !== undefined)
        throw new TargetError(`${label} takes no messages: ${publisher.blockedReason}`, {
          down: true,
          full: true,
          inDoubt,
        });
    };
    delivery.signal.throwIfAborted();
    assertNotBlocked(false);
    const isRouted = await withTimeout(
      publisher.publish(exchange, key, body, properties),
      'it',
      timeout,
      delivery.signal,
    ).catch((error: unknown) => {
      delivery.signal.throwIfAborted();
      // The connection stays open, so that no further copy is sent until the broker reads again.
      assertNotBlocked(true);
      // Close after a timeout, so that unsent messages do not accumulate.
      if (error instanceof TargetError) void publisher.close();
      throw new TargetError(
        `${label} has not confirmed the message to ${target}: ${publisher.channelError ?? getErrorMessage(error)}`,
        { down: error instanceof TargetError, inDoubt: true },
      );
    });
    if (!isRouted) throw new TargetError(`${label} has no queue for the message to ${target}`);
    return { note: `${label}: ${target}` };
  },
};
