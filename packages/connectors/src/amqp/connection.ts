import { getErrorMessage } from '@yardmaster/protocol';
import type { ChannelModel } from 'amqplib';
import { z } from 'zod';
import { createAddressShape, parseBrokerAddress } from '../address.ts';
import { type Connection, TargetError } from '../connector.ts';
import { withTimeout } from '../timeout.ts';
import { toTlsSettings } from '../tls.ts';

const SCHEMES = ['amqp', 'amqps'];

export const connectionOptions = z.strictObject(
  createAddressShape(SCHEMES, 'The broker and its virtual host: `amqp://host/vhost`, or `amqps://` for TLS.'),
);

export type AmqpConnection = z.output<typeof connectionOptions>;

export interface Broker {
  model: ChannelModel;
  label: string;
  /** Never fails, and leaves no socket open. */
  close(): Promise<void>;
}

export async function connectBroker(options: AmqpConnection): Promise<Broker> {
  const { connect, credentials } = await import('amqplib');
  const { url, label, user, password } = parseBrokerAddress(options, SCHEMES);
  if (!url.searchParams.has('heartbeat')) url.searchParams.set('heartbeat', String(Math.ceil(options.timeout / 2000)));
  const socket = new AbortController();
  const saslCredentials = user
    ? credentials.plain(user, password ?? '')
    : options.tls?.cert
      ? credentials.external()
      : undefined;
  const settings = {
    ...toTlsSettings(options.tls),
    credentials: saslCredentials,
    timeout: options.timeout,
    noDelay: true,
    signal: socket.signal,
  };
  const model = await connect(url.href, settings).catch((error: unknown) => {
    throw new TargetError(`Cannot connect to ${label}: ${getErrorMessage(error)}`, { down: true });
  });
  // `close` carries the same error.
  model.on('error', () => {});
  return {
    model,
    label,
    async close() {
      // A broker that is low on memory stops reading, and never replies.
      await withTimeout(model.close(), label, 2000).catch(() => socket.abort());
    },
  };
}

export const amqpConnection: Connection<typeof connectionOptions> = {
  type: 'amqp',
  description: 'An AMQP 0-9-1 broker, such as RabbitMQ.',
  options: connectionOptions,
  async test(options) {
    const broker = await connectBroker(options);
    await broker.close();
    const { product, version } = broker.model.connection.serverProperties;
    return `${broker.label} is ${product} ${version}`;
  },
};
