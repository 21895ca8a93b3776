import { DataError } from '@yardmaster/formats';
import { getErrorMessage } from '@yardmaster/protocol';
import { z } from 'zod';
import { type Response, TargetError } from '../connector.ts';
import { withTimeout } from '../timeout.ts';
import { maxBytes, createTopicLevelEscape, type Publisher, getSharedPublisher } from '../messaging/publishing.ts';
import { bufferOutput } from '../output.ts';
import { Semaphore } from '../semaphore.ts';
import { type Broker, connectBroker, connectionOptions, mqttConnection, type MqttConnection } from './connection.ts';

/** Reason codes for an invalid topic and an invalid payload. */
const PERMANENT_REASON_CODES = new Set([0x90, 0x99]);
/** The reason code of a broker that has no room for the message. */
const QUOTA_EXCEEDED = 0x97;
/** An upper bound for a packet's header, including the media type and the key. */
const PACKET_OVERHEAD_BYTES = 400;

const options = z.strictObject({
  ...connectionOptions.shape,
  topic: z.string().min(1).describe('The topic to publish to.'),
  retain: z.boolean().default(false).describe('Whether the broker keeps the message for later subscribers.'),
  maxBytes,
});

interface MqttPublisher extends Publisher {
  broker: Broker;
  /** Enforces the broker's Receive Maximum of unacknowledged messages, which the library ignores. */
  window: Semaphore;
}

async function openPublisher(options: MqttConnection): Promise<MqttPublisher> {
  const broker = await connectBroker(options);
  return {
    broker,
    window: new Semaphore(broker.connack.properties?.receiveMaximum ?? 1000),
    get closed() {
      return !broker.client.connected || broker.client.disconnecting;
    },
    close: () => broker.close(),
  };
}

export const mqttResponse: Response<typeof options> = {
  type: 'mqtt',
  description: 'Publishes the output with QoS 1, and waits for the broker to acknowledge it.',
  options,
  connection: mqttConnection,
  listDestinationOptions: () => ['topic'],
  templates: {
    topic: createTopicLevelEscape(
      /[/+#]|^\$/,
      'a level of a topic, which is not empty and has no "/", "+", "#" or leading "$"',
    ),
  },
  async deliver({ topic, retain, maxBytes, url, user, password, tls, timeout, version }, delivery) {
    // On an invalid packet a broker closes the connection, which fails all other messages in flight.
    if (/[+#]/.test(topic)) throw new TargetError('"topic" cannot hold the wildcards "+" and "#"', { permanent: true });
    if (Buffer.byteLength(topic) > 65_535)
      throw new DataError('"topic" is longer than the 65535 bytes that MQTT allows');
    const body = await bufferOutput(delivery.output, maxBytes);
    const connection = { url, user, password, tls, timeout, version };
    const { broker, window } = await getSharedPublisher(delivery, `mqtt ${JSON.stringify(connection)}`, () =>
      openPublisher(connection),
    );
    const { maximumPacketSize = Infinity } = broker.connack.properties ?? {};
    if (body.length + Buffer.byteLength(topic) + PACKET_OVERHEAD_BYTES > maximumPacketSize) {
      throw new DataError(
        `the output has ${body.length} bytes, and ${broker.label} takes packets of ${maximumPacketSize}`,
      );
    }
    const properties = { contentType: delivery.output.mediaType, userProperties: { 'Idempotency-Key': delivery.key } };
    const publish = async (): Promise<void> => {
      await window.acquire();
      try {
        delivery.signal.throwIfAborted();
        await broker.client.publishAsync(topic, body, { qos: 1, retain, properties });
      } finally {
        window.release();
      }
    };
    await withTimeout(publish(), 'it', timeout, delivery.signal).catch((error: unknown) => {
      delivery.signal.throwIfAborted();
      if (error instanceof TargetError) broker.client.end(true);
      const { code = 0 } = error as { code?: number };
      throw new TargetError(`${broker.label} has not acknowledged the message to ${topic}: ${getErrorMessage(error)}`, {
        permanent: PERMANENT_REASON_CODES.has(code),
        down: code === QUOTA_EXCEEDED || error instanceof TargetError,
        full: code === QUOTA_EXCEEDED,
        inDoubt: code !== QUOTA_EXCEEDED && !PERMANENT_REASON_CODES.has(code),
      });
    });
    return { note: `${broker.label}: ${topic}` };
  },
};
