import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import {
  createServer,
  STATUS_CODES,
  type RequestListener,
  type Server,
  type ServerOptions,
  type ServerResponse,
} from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { isIPv6, type AddressInfo, type Server as NetServer } from 'node:net';
import { getErrorCode, getErrorMessage } from '@yardmaster/protocol';
import { getFlagName, getVariableName, type SettingName } from '../config/setting-specs.ts';
import type { Settings } from '../config/settings.ts';
import { closeSlowConnections } from './slow-connection-timeout.ts';

export function formatHostPort(host: string, port: number): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** Resolves with the bound port. If `port` is in use, the error names `setting`. */
export async function listen(server: NetServer, host: string, port: number, setting: SettingName): Promise<number> {
  try {
    await once(server.listen({ host, port, backlog: 2048 }), 'listening');
  } catch (error) {
    const cause =
      getErrorCode(error) === 'EADDRINUSE'
        ? `another program uses that port; choose another with ${getVariableName(setting)} or ${getFlagName(setting)}`
        : getErrorMessage(error);
    throw new Error(`cannot listen on ${formatHostPort(host, port)}: ${cause}`, { cause: error });
  }
  return (server.address() as AddressInfo).port;
}

/** Allows requests of any duration, provided that they make progress within `stallTimeout`. */
export function configureTimeouts(server: Server, { stallTimeout }: Settings): void {
  closeSlowConnections(server, stallTimeout);
  server.requestTimeout = 0;
  server.headersTimeout = 30_000;
  // Must exceed a load balancer's idle timeout, or the balancer may reuse a connection that is being closed.
  server.keepAliveTimeout = 75_000;
}

function createSecureServer(cert: string, key: string, options: ServerOptions, listener: RequestListener): Server {
  try {
    return createTlsServer({ ...options, cert: readFileSync(cert), key: readFileSync(key) }, listener);
  } catch (error) {
    throw new Error(`cannot use tlsCert ${cert} with tlsKey ${key}: ${getErrorMessage(error)}`, { cause: error });
  }
}

export function createHttpServer(settings: Settings, listener: RequestListener, options: ServerOptions = {}): Server {
  const { tlsCert, tlsKey } = settings;
  const server =
    tlsCert && tlsKey ? createSecureServer(tlsCert, tlsKey, options, listener) : createServer(options, listener);
  configureTimeouts(server, settings);
  server.maxConnections = settings.maxConnections;
  return server;
}

/** Responds with RFC 9457 problem details. */
export function sendProblem(
  response: ServerResponse,
  status: number,
  detail: string,
  extensions?: Record<string, unknown>,
): void {
  if (response.headersSent) return void response.destroy();
  if (status === 401) response.setHeader('www-authenticate', 'Bearer');
  if (status === 429 || status === 503) response.setHeader('retry-after', '1');
  response.writeHead(status, { 'content-type': 'application/problem+json', 'x-content-type-options': 'nosniff' });
  response.end(JSON.stringify({ type: 'about:blank', title: STATUS_CODES[status], status, detail, ...extensions }));
}

export function parseBearerToken(authorization: string | undefined): string | undefined {
  return /^Bearer +(\S+) *$/i.exec(authorization ?? '')?.[1];
}

/** Counts in-flight requests, so that a node can complete them before it stops. */
export class RequestTracker {
  /** Response counts, indexed by the first digit of the status code. */
  readonly responseCounts = [0, 0, 0, 0, 0, 0];
  /** Open responses are marked and counted. A `Set` of them would promote each to V8's old generation. */
  #mark = Symbol('open');
  #openCount = 0;
  #idleWaiters: (() => void)[] = [];

  track(response: ServerResponse): void {
    // The client may have disconnected while the request was queued.
    if (response.destroyed) return;
    this.#setOpen(response, true);
    response.on('close', () => {
      if (response.headersSent) this.responseCounts[Math.floor(response.statusCode / 100)]!++;
      this.untrack(response);
    });
  }

  untrack(response: ServerResponse): void {
    this.#setOpen(response, false);
    if (this.#openCount === 0) for (const resolve of this.#idleWaiters.splice(0)) resolve();
  }

  async waitUntilIdle(): Promise<void> {
    if (this.#openCount > 0) await new Promise<void>((resolve) => this.#idleWaiters.push(resolve));
  }

  #setOpen(response: object, isOpen: boolean): void {
    const marks = response as Record<symbol, boolean | undefined>;
    this.#openCount += Number(isOpen) - Number(marks[this.#mark] ?? false);
    marks[this.#mark] = isOpen;
  }
}
