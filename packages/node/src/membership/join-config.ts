// The configuration that a controller sends to a joining node. It is served only on the message port, which requires
// the cluster secret.
import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { get } from 'node:https';
import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import { describeConnectError, getTransportTlsOptions } from '@yardmaster/protocol/transport';
import { isPostgresUrl } from '@yardmaster/store';
import { RegistrationError } from './registration.ts';
import { sendProblem } from '../http/server.ts';
import type { Flags } from '../config/setting-specs.ts';
import { isLoopback } from './probe.ts';
import type { Settings } from '../config/settings.ts';
import type { Keyring } from '../security/keyring.ts';
import type { AllowList } from './allow-list.ts';

export const JOIN_PATH = '/join';
const RESPONSE_TIMEOUT_MS = 2000;

export class NotAllowedError extends RegistrationError {}

export interface JoinConfig extends Pick<Settings, 'database' | 'data' | 'files'> {
  machine: string;
  /** The settings that should be the same on every node. */
  shared: Flags;
}

export function handleJoinRequest(
  settings: Settings,
  allowList: AllowList,
  request: IncomingMessage,
  response: ServerResponse,
): void {
  const name = new URLSearchParams(request.url!.split('?')[1]).get('name') ?? undefined;
  const rejectionReason = allowList.getRejectionReason(request.socket.remoteAddress ?? '', name);
  if (rejectionReason) return sendProblem(response, 403, rejectionReason);
  const { data, files, payloadStore } = settings;
  const shared = {
    payloadStore,
    traceUrl: settings.traceUrl,
    traceOneIn: String(settings.traceOneIn),
    plugins: settings.plugins.join(),
    maxUpload: String(settings.maxUpload),
    heartbeat: `${settings.heartbeat}ms`,
    missedHeartbeats: String(settings.missedHeartbeats),
  };
  const database = isPostgresUrl(settings.database) ? settings.database : resolve(settings.database);
  const joinConfig: JoinConfig = { database, data, files, shared, machine: hostname() };
  response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(joinConfig));
}

/**
 * Replaces a loopback host or Unix socket in the `database` URL with `controllerHost`, for use from another machine.
 */
function rewriteLoopbackHost(database: string, controllerHost: string): string {
  if (!isPostgresUrl(database)) return database;
  // A PostgreSQL URL may have a user but no host, which `URL` rejects.
  const url = new URL(database.replace(/^(\w+:\/\/(?:[^/]*@)?)(?=[/?]|$)/, '$1localhost'));
  const host = url.searchParams.get('host') ?? decodeURIComponent(url.hostname);
  if (!isLoopback(host) && !host.startsWith('/')) return database;
  url.searchParams.delete('host');
  url.hostname = controllerHost;
  return url.href;
}

/** Requests the join configuration from `address`. Rejects with `RegistrationError` if the failure is permanent. */
export async function requestJoinConfig(
  address: string,
  keyring: Keyring,
  name: string | undefined,
): Promise<JoinConfig> {
  const url = new URL(`https://${address}${JOIN_PATH}`);
  if (name !== undefined) url.searchParams.set('name', name);
  const signal = AbortSignal.timeout(RESPONSE_TIMEOUT_MS);
  const request = get(url, { ...getTransportTlsOptions(keyring.getKey('link')), agent: false, signal }).on(
    'error',
    () => {},
  );
  const [response] = (await once(request, 'response').catch((error: unknown) => {
    const { message, isPermanent } = describeConnectError(address, error);
    throw new (isPermanent ? RegistrationError : Error)(message, { cause: error });
  })) as [IncomingMessage];
  const isSameHost = response.socket.localAddress === response.socket.remoteAddress || isLoopback(url.hostname);
  const body = (await json(response)) as JoinConfig & { detail: string };
  if (response.statusCode === 403)
    throw new NotAllowedError(`the controller at ${address} refuses this node: ${body.detail}`);
  if (response.statusCode !== 200) throw new Error(`the controller at ${address} answers: ${body.detail}`);
  return isSameHost ? body : { ...body, database: rewriteLoopbackHost(body.database, url.hostname) };
}
