import { once } from 'node:events';
import { get as httpGet, type IncomingMessage } from 'node:http';
import { get as httpsGet } from 'node:https';
import { connect } from 'node:net';
import { hostname } from 'node:os';
import { json } from 'node:stream/consumers';
import { getErrorMessage } from '@yardmaster/protocol';
import type { Member } from '@yardmaster/store';
import { getHostname, isLoopback } from '../membership/probe.ts';
import { createOkResult, createProblem, createWarning, type CheckResult } from './finding.ts';

const RESPONSE_TIMEOUT_MS = 5000;
/** The `Date` header leaves out the milliseconds, and is cached for up to a second. */
const DATE_LAG_MS = 2000;
const CONNECTIVITY_HINT =
  'Open the firewall to it, and let its YARDMASTER_HOST and YARDMASTER_ADVERTISE name an address that others reach.';

export interface NodeProbe {
  node: Member;
  result: CheckResult;
  /** The node's clock minus this machine's, reduced by the measurement uncertainty. */
  aheadMs?: number;
}

async function fetchHealth(url: string): Promise<{ status: number; detail: string; aheadMs: number }> {
  const before = Date.now();
  // The request carries no secret, so certificates of a private CA need not be verified.
  const options = { agent: false, rejectUnauthorized: false, signal: AbortSignal.timeout(RESPONSE_TIMEOUT_MS) };
  const request = (url.startsWith('https:') ? httpsGet : httpGet)(`${url}/health`, options).on('error', () => {});
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  const time = Date.parse(response.headers.date ?? '');
  const aheadMs = time - Math.min(Date.now(), Math.max(before - DATE_LAG_MS, time));
  return { status: response.statusCode!, detail: ((await json(response)) as { detail: string }).detail, aheadMs };
}

async function assertPortOpen(address: string): Promise<void> {
  const socket = connect(Number(address.split(':').at(-1)), getHostname(`tcp://${address}`));
  await once(socket, 'connect', { signal: AbortSignal.timeout(RESPONSE_TIMEOUT_MS) }).finally(() => socket.destroy());
}

/** Connects to the HTTP and message ports of `node`, at its advertised addresses. */
export async function probeNode(node: Member): Promise<NodeProbe> {
  const { name, url, machine, messageAddress } = node;
  if (isLoopback(getHostname(url)) && machine !== hostname()) {
    const message = `${name} on "${machine}" advertises ${url}, which no other machine reaches`;
    return { node, result: (messageAddress ? createProblem : createWarning)(message, CONNECTIVITY_HINT) };
  }
  let address = url;
  try {
    const { status, detail, aheadMs } = await fetchHealth(url);
    if (messageAddress) await assertPortOpen((address = messageAddress));
    const result =
      status === 200
        ? createOkResult(`${name} is ready at ${url}`)
        : status === 503
          ? createWarning(`${name} is ${detail}`, `Wait for it, or run "yardmaster nodes resume ${name}".`)
          : createProblem(`${name} is unhealthy: ${detail}`, 'Remove that cause, and it recovers by itself.');
    return { node, result, aheadMs };
  } catch (error) {
    return {
      node,
      result: createProblem(
        `${name} runs, but does not answer at ${address}: ${getErrorMessage(error)}`,
        CONNECTIVITY_HINT,
      ),
    };
  }
}
