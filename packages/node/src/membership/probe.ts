import { connect } from 'node:net';
import { hostname } from 'node:os';
import { getErrorCode } from '@yardmaster/protocol';

const PROBE_TIMEOUT_MS = 300;

export function getHostname(url: string): string {
  return new URL(url).hostname.replace(/^\[|\]$/g, '');
}

export function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d+){3}|\[?::1\]?)$/i.test(host);
}

/** Whether connecting to `url` fails with ECONNREFUSED. A timeout is inconclusive, and returns false. */
export async function isConnectionRefused({ url, machine }: { url: string; machine: string }): Promise<boolean> {
  const { port, protocol } = new URL(url);
  // Another machine's loopback address would connect to this machine.
  if (isLoopback(getHostname(url)) && machine !== hostname()) return false;
  return new Promise((resolve) => {
    const socket = connect({
      host: getHostname(url),
      port: Number(port || (protocol === 'https:' ? 443 : 80)),
      timeout: PROBE_TIMEOUT_MS,
    });
    const finish = (error?: Error): void => {
      socket.destroy();
      resolve(getErrorCode(error) === 'ECONNREFUSED');
    };
    socket.on('connect', finish).on('timeout', finish).on('error', finish);
  });
}
