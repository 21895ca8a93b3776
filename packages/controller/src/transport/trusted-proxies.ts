import type { IncomingHttpHeaders } from 'node:http';
import { isIP } from 'node:net';
import type { AddressMatcher } from '@yardmaster/node';

export interface Peer {
  address: string;
  /** It reached its controller, or the proxy in front, over TLS. */
  secure: boolean;
}

const splitHeader = (header: string | string[] = ''): string[] =>
  String(header)
    .split(',')
    .map((entry) => entry.trim());

/** Some balancers add the port. */
const stripPort = (entry: string): string => entry.replace(/^\[(.+)\](?::\d+)?$|^([\d.]+):\d+$/, '$1$2');

/**
 * Returns the client behind the trusted proxies. Each appends its peer's address, so the list is read from the end, and
 * entries that the caller prepended are never reached.
 */
export function resolveProxiedPeer(peer: Peer, headers: IncomingHttpHeaders, isProxy: AddressMatcher): Peer {
  if (!isProxy(peer.address)) return peer;
  let { address } = peer;
  for (const entry of splitHeader(headers['x-forwarded-for']).reverse().map(stripPort)) {
    if (!isProxy(address) || !isIP(entry)) break;
    address = entry;
  }
  const [scheme] = splitHeader(headers['x-forwarded-proto']);
  return { address, secure: scheme ? scheme.toLowerCase() === 'https' : peer.secure };
}
