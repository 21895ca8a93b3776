// A backup forwards requests to the leader's message port, so they are encrypted and the caller header can be trusted.
import type { ClientRequest, IncomingMessage, ServerResponse } from 'node:http';
import { Agent, request as send } from 'node:https';
import { pipeline, Readable } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import type { AddressMatcher, Node } from '@yardmaster/node';
import { RequestError, type Payload } from '@yardmaster/protocol';
import { getTransportTlsOptions, type Upgrade } from '@yardmaster/protocol/transport';
import { resolveProxiedPeer, type Peer } from './trusted-proxies.ts';

const CALLER_HEADER = 'yardmaster-caller';
const CONNECT_TIMEOUT_MS = 2000;

export interface Caller extends Peer {
  /** The number of controllers that have forwarded the request. */
  hops: number;
}

const forwarded = new WeakSet<IncomingMessage>();

/** Marks a request that came in on the message port, and so from a node of the cluster. */
export function trustForwarder(request: IncomingMessage): void {
  forwarded.add(request);
}

const proxied = new WeakMap<IncomingMessage, AddressMatcher>();

/** Determines whose `X-Forwarded-` headers are trusted for this request. */
export function trustProxies(request: IncomingMessage, isProxy: AddressMatcher): void {
  proxied.set(request, isProxy);
}

export function getCaller(request: IncomingMessage): Caller {
  const callerHeader = forwarded.has(request) && request.headers[CALLER_HEADER];
  if (typeof callerHeader === 'string') return JSON.parse(callerHeader) as Caller;
  const peer = {
    address: request.socket.remoteAddress ?? '',
    secure: (request.socket as TLSSocket).encrypted === true,
  };
  const isProxy = proxied.get(request);
  return { ...(isProxy ? resolveProxiedPeer(peer, request.headers, isProxy) : peer), hops: 0 };
}

function isReadOnly({ method }: IncomingMessage): boolean {
  return method === 'GET' || method === 'HEAD';
}

function createAgent(key: Uint8Array): Agent {
  return new Agent({ ...getTransportTlsOptions(key), keepAlive: true, timeout: 30_000, maxCachedSessions: 0 });
}

export class Forwarder {
  #agent: Agent;
  #key: Uint8Array;

  constructor(key: Uint8Array) {
    this.#key = key;
    this.#agent = createAgent(key);
  }

  /** In-flight calls complete on their connections, which are not reused. */
  useKey(key: Uint8Array): void {
    if (Buffer.compare(key, this.#key) === 0) return;
    this.reset();
    this.#agent = createAgent((this.#key = key));
  }

  /** Resolves with false if it can be tried again: the leader was not reached, or the call only reads. */
  async request(
    address: string,
    request: IncomingMessage,
    response: ServerResponse,
    leaderLost: AbortSignal,
    body: Readable = request,
  ): Promise<boolean> {
    const upstream = await this.#open(address, request, leaderLost);
    if (!upstream) return false;
    if (response.destroyed) return upstream.destroy().destroyed;
    const abortUpstream = (): unknown => response.writableFinished || upstream.destroy();
    response.on('close', abortUpstream);
    if (isReadOnly(request)) upstream.end();
    else body.on('error', (error) => upstream.destroy(error)).pipe(upstream);
    const answer = await new Promise<IncomingMessage | undefined>((resolve, reject) =>
      upstream
        .on('response', resolve)
        .on('error', (error) =>
          isReadOnly(request) ? resolve(undefined) : reject(leaderLost.aborted ? leaderLost.reason : error),
        ),
    );
    if (!answer) {
      response.off('close', abortUpstream);
      return false;
    }
    const { connection: _connection, 'keep-alive': _keepAlive, ...headers } = answer.headers;
    pipeline(answer, response.writeHead(answer.statusCode!, headers), () => {});
    return true;
  }

  async upgrade(address: string, { request, socket, head }: Upgrade, leaderLost: AbortSignal): Promise<boolean> {
    const upstream = await this.#open(address, request, leaderLost);
    if (!upstream) return false;
    const writeResponseHead = ({ statusCode, statusMessage, rawHeaders }: IncomingMessage): void => {
      const lines = rawHeaders.map((part, index) => (index % 2 ? `${part}\r\n` : `${part}: `));
      socket.write(`HTTP/1.1 ${statusCode} ${statusMessage}\r\n${lines.join('')}\r\n`);
    };
    upstream.on('error', () => socket.destroy());
    upstream.on('response', (answer) => {
      writeResponseHead(answer);
      pipeline(answer, socket, () => {});
    });
    upstream.on('upgrade', (answer, other, rest) => {
      writeResponseHead(answer);
      socket.write(rest);
      other.setNoDelay().write(head);
      const drop = (): void => void (other.destroy(), socket.destroy());
      leaderLost.addEventListener('abort', drop);
      pipeline(socket, other, socket, () => {
        leaderLost.removeEventListener('abort', drop);
        drop();
      });
    });
    upstream.end();
    return true;
  }

  /** Drops the keep-alive connections. Call it when the leader has changed. */
  reset(): void {
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }

  #open(address: string, request: IncomingMessage, signal: AbortSignal): Promise<ClientRequest | undefined> {
    const caller = getCaller(request);
    const { connection, expect: _expect, ...rest } = request.headers;
    if (isReadOnly(request)) for (const framing of ['content-length', 'transfer-encoding']) delete rest[framing];
    const headers = {
      ...rest,
      ...(rest.upgrade && { connection }),
      [CALLER_HEADER]: JSON.stringify({ ...caller, hops: caller.hops + 1 }),
    };
    const upstream = send(`https://${address}`, {
      agent: this.#agent,
      method: request.method,
      path: request.url,
      headers,
      signal,
      servername: '',
    });
    return new Promise((resolve) => {
      const timer = setTimeout(() => upstream.destroy(new Error('no connection')), CONNECT_TIMEOUT_MS);
      const end = (result?: ClientRequest): void => resolve((clearTimeout(timer), result));
      upstream.on('error', () => end());
      upstream.on('socket', (socket) =>
        upstream.reusedSocket ? end(upstream) : socket.once('secureConnect', () => end(upstream)),
      );
    });
  }
}

/**
 * Resends a request whose `body` is already stored to this controller's message port, which forwards it to the leader.
 */
export async function resubmitRequest(
  { store, keyring, membership }: Node,
  request: IncomingMessage & { originalUrl: string },
  response: ServerResponse,
  body: Payload,
): Promise<void> {
  const self = await store.nodes.find('incarnation', membership.incarnation);
  const forwarder = new Forwarder(keyring.getKey('link'));
  const source = Readable.from(store.payloads.read(body), { objectMode: false });
  request.url = request.originalUrl;
  response.once('close', () => {
    source.destroy();
    forwarder.reset();
    store.payloads.discard(body);
  });
  const never = new AbortController().signal;
  const isSent =
    self && (await forwarder.request(self.messageAddress!, request, response, never, source).catch(() => false));
  if (!isSent)
    throw new RequestError(
      503,
      'the leader changed during this call; send it again, with the same idempotency key if it had one',
    );
}
