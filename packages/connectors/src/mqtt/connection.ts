import { randomBytes } from 'node:crypto';
import { getErrorMessage } from '@yardmaster/protocol';
import type { IClientOptions, IConnackPacket, MqttClient } from 'mqtt';
import { z } from 'zod';
import { createAddressShape, parseBrokerAddress } from '../address.ts';
import { type Connection, TargetError } from '../connector.ts';
import { withTimeout } from '../timeout.ts';
import { toTlsSettings } from '../tls.ts';

const SCHEMES = ['mqtt', 'mqtts', 'ws', 'wss'];

export const connectionOptions = z.strictObject({
  ...createAddressShape(SCHEMES, 'The broker: `mqtt://host`, `mqtts://` for TLS, or `ws://` and `wss://` with a path.'),
  version: z
    .enum(['5', '3.1.1'])
    .or(z.literal(5).transform(() => '5' as const))
    .default('5')
    .describe('The version of MQTT: `5` or `3.1.1`.'),
});

export type MqttConnection = z.output<typeof connectionOptions>;

export interface Broker {
  client: MqttClient;
  connack: IConnackPacket;
  label: string;
  close(): Promise<void>;
}

interface SessionOptions {
  settings?: IClientOptions;
  /** Called before the first packet, since a resumed session's messages follow CONNACK immediately. */
  prepare?: (client: MqttClient) => void;
  onConnectionLost?: (error: Error) => void;
}

export async function connectBroker(
  options: MqttConnection,
  { settings, prepare, onConnectionLost }: SessionOptions = {},
): Promise<Broker> {
  const { connect } = await import('mqtt');
  const { url, label, user, password } = parseBrokerAddress(options, SCHEMES);
  const client = connect(url.href, {
    ...toTlsSettings(options.tls),
    username: user,
    password,
    // 23 characters, the maximum that every broker must accept.
    clientId: `yardmaster${randomBytes(7).toString('hex').slice(1)}`,
    protocolVersion: options.version === '5' ? 5 : 4,
    connectTimeout: options.timeout,
    keepalive: Math.min(Math.ceil(options.timeout / 2000), 65_535),
    reconnectPeriod: 0,
    resubscribe: false,
    ...settings,
  });
  (client.stream as { setNoDelay?: () => void }).setNoDelay?.();
  prepare?.(client);
  const connack = await new Promise<IConnackPacket>((resolve, reject) => {
    const end = (cause: string): void => {
      reject(new TargetError(`Cannot connect to ${label}: ${cause}`, { down: true }));
      onConnectionLost?.(new TargetError(`The connection to ${label} ended: ${cause}`, { down: true, inDoubt: true }));
      // This also rejects all pending requests.
      client.end(true);
    };
    client.on('connect', resolve).on('error', (error) => end(getErrorMessage(error)));
    client.on('disconnect', ({ reasonCode }) => end(`the broker closed it with reason code ${reasonCode}`));
    client.on('close', () => end('the broker closed it'));
  });
  return {
    client,
    connack,
    label,
    async close() {
      await withTimeout(client.endAsync(), label, 2000).catch(() => client.stream.destroy());
    },
  };
}

export const mqttConnection: Connection<typeof connectionOptions> = {
  type: 'mqtt',
  description: 'An MQTT broker.',
  options: connectionOptions,
  async test(options) {
    const broker = await connectBroker(options);
    await broker.close();
    return `${broker.label} speaks MQTT ${options.version}`;
  },
};
