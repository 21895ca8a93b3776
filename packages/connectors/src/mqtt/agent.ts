import type { IPublishPacket, MqttClient } from 'mqtt';
import { z } from 'zod';
import type { Agent, AgentContext, AgentInput } from '../connector.ts';
import { withTimeout } from '../timeout.ts';
import { toInputHeaders, MessageConsumer, getMessageKey, prefetch } from '../messaging/consumer.ts';
import { type Broker, connectBroker, connectionOptions, mqttConnection } from './connection.ts';

const NEVER_EXPIRES = 0xffff_ffff;

const filter = z
  .string()
  .regex(/^((\+|[^/+#]*)\/)*(\+|#|[^/+#]*)$/, { error: '"+" and "#" stand for whole levels, and "#" comes last' })
  .min(1);

const options = z.strictObject({
  ...connectionOptions.shape,
  topic: z
    .union([filter, z.array(filter).min(1)])
    .transform((topics) => [topics].flat())
    .describe('The topic to subscribe to, or a list. `+` matches one level and `#` the rest.'),
  clientId: z
    .string()
    .min(1)
    .optional()
    .describe("Names the session on the broker. By default `yardmaster-` and the profile's name."),
  prefetch,
});

/** Passed to the library's callback, it resumes reading without sending an acknowledgement. */
const DEFER_ACKNOWLEDGEMENT = new Error('not stored yet');

export const mqttAgent: Agent<typeof options> = {
  type: 'mqtt',
  description: 'Makes a job of each message on a topic. The broker keeps them while the agent is disconnected.',
  options,
  connection: mqttConnection,
  async run(options, context) {
    const consumer = new MessageConsumer(context);
    const broker = await connectBroker(options, {
      settings: {
        clientId: options.clientId ?? `yardmaster-${context.profile}`,
        clean: false,
        properties: { sessionExpiryInterval: NEVER_EXPIRES, receiveMaximum: options.prefetch },
      },
      prepare: (client) => consumeMessages(client, consumer, options.prefetch),
      onConnectionLost: (error) => consumer.fail(error),
    });
    try {
      await withTimeout(subscribe(broker, options.topic, context), broker.label, options.timeout, context.signal).catch(
        (error: unknown) => consumer.fail(error),
      );
      await consumer.run();
    } finally {
      await broker.close();
    }
  },
};

/** Sends PUBACK itself: the library stops reading until it has acknowledged, which would cost a commit per message. */
function consumeMessages(client: MqttClient, consumer: MessageConsumer, limit: number): void {
  let pendingCount = 0;
  client.handleMessage = (packet, resumeReading) => {
    const { qos, messageId = 0 } = packet;
    const puback = (): unknown =>
      qos === 1 && client.stream.write(Uint8Array.of(0x40, 2, messageId >> 8, messageId & 0xff));
    // MQTT 3.1.1 and QoS 0 have no flow control, so pause the socket for backpressure.
    const isFull = ++pendingCount > limit;
    void consumer.consume(toAgentInput(packet), puback).then(() => {
      pendingCount--;
      if (isFull) resumeReading(DEFER_ACKNOWLEDGEMENT);
    });
    if (!isFull) resumeReading(DEFER_ACKNOWLEDGEMENT);
  };
}

/** Subscribing again would bring the retained messages again, so a resumed session gets only the changes. */
async function subscribe({ client, connack, label }: Broker, topics: string[], context: AgentContext): Promise<void> {
  const { subscribed = [] } = ((connack.sessionPresent && (await context.loadCursor())) || {}) as {
    subscribed?: string[];
  };
  const added = topics.filter((topic) => !subscribed.includes(topic));
  const dropped = subscribed.filter((topic) => !topics.includes(topic));
  if (added.length + dropped.length === 0) return;
  // After a lost session, the saved list must not be mistaken for the new session's subscriptions.
  await context.saveCursor({ subscribed });
  if (dropped.length > 0) await client.unsubscribeAsync(dropped);
  const granted = added.length > 0 ? await client.subscribeAsync(added, { qos: 1 }) : [];
  const downgraded = granted.find(({ qos }) => qos !== 1);
  if (downgraded) throw new Error(`${label} does not grant QoS 1 for ${downgraded.topic}, so messages could be lost`);
  await context.saveCursor({ subscribed: topics });
}

function toAgentInput({ topic, payload, properties }: IPublishPacket): AgentInput {
  const body = payload as Buffer;
  const headers = toInputHeaders({ ...properties?.userProperties, topic, 'response-topic': properties?.responseTopic });
  return {
    body,
    info: { contentType: properties?.contentType, headers },
    key: getMessageKey(headers['idempotency-key'], topic, body),
  };
}
