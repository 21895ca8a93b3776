import { hash } from 'node:crypto';
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { createServer, type Server } from 'node:https';
import type { ConnectionOptions } from 'node:tls';
import { WebSocket, WebSocketServer } from 'ws';
import { getErrorCode, getErrorMessage } from '../errors.ts';
import { MessageSocket } from './message-socket.ts';
import { NO_SHARED_VERSION, VERSION_HEADERS } from './versions.ts';

// Under TLS 1.3 a client would also accept a server with a trusted certificate and no pre-shared key.
const PSK_ONLY = { ciphers: 'ECDHE-PSK-CHACHA20-POLY1305', minVersion: 'TLSv1.2', maxVersion: 'TLSv1.2' } as const;
const FRAME_OPTIONS = { perMessageDeflate: false, maxPayload: 256 * 1024 * 1024 };

// Masking protects proxies from a browser's bytes. It is unnecessary inside TLS, and ws skips an all-zero mask.
const generateMask = (mask: Buffer): void => void mask.fill(0);

export interface Upgrade {
  request: IncomingMessage;
  socket: Duplex;
  head: Buffer;
}

export interface TransportOptions {
  /** Derived from the cluster secret. */
  key: Uint8Array;
  idleTimeoutMs: number;
}

const KEY_CHECK_INTERVAL_MS = 1000;

function getPskIdentity(key: Uint8Array): string {
  return hash('sha256', key).slice(0, 16);
}

/**
 * Creates the controller's transport server. The caller binds it, and handles its requests and upgrades.
 * Connections are destroyed once `getKeys` no longer returns their key.
 */
export function createTransportServer(getKeys: () => Uint8Array[]): Server {
  const keyBySocket = new WeakMap<Duplex, Uint8Array>();
  const server = createServer({
    ...PSK_ONLY,
    handshakeTimeout: 10_000,
    pskCallback(socket, identity) {
      const currentKeys = getKeys();
      const key = currentKeys.find((candidate) => getPskIdentity(candidate) === identity) ?? currentKeys[0]!;
      keyBySocket.set(socket, key);
      return key;
    },
  });
  const destroyIfKeyRetired = (socket: Duplex): void => {
    if (!getKeys().some((key) => Buffer.compare(key, keyBySocket.get(socket)!) === 0)) socket.destroy();
  };
  server.on('request', ({ socket }) => destroyIfKeyRetired(socket));
  return server.on('upgrade', (_request, socket) => {
    destroyIfKeyRetired(socket);
    const keyCheckTimer = setInterval(destroyIfKeyRetired, KEY_CHECK_INTERVAL_MS, socket).unref();
    socket.once('close', () => clearInterval(keyCheckTimer));
  });
}

/** Returns the TLS client options for the cluster transport. */
export function getTransportTlsOptions(key: Uint8Array): ConnectionOptions {
  return {
    ...PSK_ONLY,
    pskCallback: () => ({ psk: key, identity: getPskIdentity(key) }),
    checkServerIdentity: () => undefined,
  };
}

/** Completes a WebSocket upgrade and passes the socket to `onSocket`. */
export function acceptMessageSocket<In, Out extends object>(
  { request, socket, head }: Upgrade,
  { idleTimeoutMs, maxPayload = FRAME_OPTIONS.maxPayload }: { idleTimeoutMs: number; maxPayload?: number },
  onSocket: (messageSocket: MessageSocket<In, Out>) => void,
): void {
  const sockets = new WebSocketServer({ ...FRAME_OPTIONS, maxPayload, noServer: true, clientTracking: false });
  sockets.handleUpgrade(request, socket, head, (webSocket) => onSocket(new MessageSocket(webSocket, idleTimeoutMs)));
}

/** Connects to `address` (`host:port`). The error distinguishes a wrong port from a wrong secret. */
export async function connectTransport<In, Out extends object>(
  address: string,
  { key, idleTimeoutMs }: TransportOptions,
  signal?: AbortSignal,
): Promise<MessageSocket<In, Out>> {
  const tls = getTransportTlsOptions(key);
  const socket = new WebSocket(`wss://${address}`, {
    ...(tls as object),
    ...FRAME_OPTIONS,
    generateMask,
    headers: VERSION_HEADERS,
    handshakeTimeout: idleTimeoutMs,
  });
  try {
    await once(socket, 'open', { signal });
  } catch (error) {
    socket.on('error', () => {}).terminate();
    throw new Error(describeConnectError(address, error).message, { cause: error });
  }
  return new MessageSocket(socket, idleTimeoutMs);
}

/** `isPermanent` is true if a retry cannot succeed. */
export function describeConnectError(address: string, error: unknown): { message: string; isPermanent: boolean } {
  if (/bad record mac|decrypt error/i.test(getErrorMessage(error))) {
    const message = `the controller at ${address} has another cluster secret: set YARDMASTER_SECRET to the same value on every node`;
    return { message, isPermanent: true };
  }
  if (getErrorMessage(error) === `Unexpected server response: ${NO_SHARED_VERSION}`) {
    const message = `the controller at ${address} runs a release whose messages this node cannot exchange: upgrade whichever is older, one release at a time`;
    return { message, isPermanent: true };
  }
  if (/EPROTO|ERR_SSL/.test(getErrorCode(error) ?? '')) {
    const message = `what answers at ${address} is not the message service of a Yardmaster controller, whose port is 8020 by default`;
    return { message, isPermanent: true };
  }
  const message =
    `cannot reach the controller's message port at ${address} (${getErrorCode(error)?.replace('ABORT_ERR', 'no answer') ?? getErrorMessage(error)}): ` +
    'check that it runs, that YARDMASTER_HOST and YARDMASTER_ADVERTISE there name an address that this node can reach, ' +
    'and that no firewall blocks the port';
  return { message, isPermanent: false };
}
