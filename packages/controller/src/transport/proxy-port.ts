import { once } from 'node:events';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { getHostname, listen, type Node } from '@yardmaster/node';
import type { Leadership } from '../election/leadership.ts';

const CONNECT_TIMEOUT_MS = 3000;

/** Forwards TCP to the application on the leader's machine. Connections end when leadership moves to another machine. */
export async function openProxyPort(node: Node, leadership: Leadership): Promise<Server | undefined> {
  const { host, proxyPort, proxyTargetPort } = node.settings;
  if (proxyPort === undefined) return undefined;
  const targets = new Map<Socket, string>();
  const getLeaderHost = (): string | undefined => {
    const url = leadership.leader ? node.url : leadership.remoteLeader?.url;
    return url && getHostname(url);
  };
  leadership.on('change', () => {
    const current = getLeaderHost();
    for (const [socket, target] of targets) if (current && target !== current) socket.destroy();
  });

  async function forward(caller: Socket): Promise<void> {
    const timeoutSignal = AbortSignal.timeout(leadership.leaderWaitTimeoutMs);
    while (!getLeaderHost()) await once(leadership, 'change', { signal: timeoutSignal });
    if (caller.destroyed) return;
    const target = getLeaderHost()!;
    const application = connect({ host: target, port: proxyTargetPort!, allowHalfOpen: true, noDelay: true });
    targets.set(caller, target);
    application.on('error', () => caller.destroy());
    caller.on('close', () => {
      targets.delete(caller);
      // Data that a client sent before a graceful close is still forwarded.
      if (!caller.readableEnded || !caller.writableFinished) application.destroy();
    });
    await once(application, 'connect', { signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) });
    caller.pipe(application.setKeepAlive(true)).pipe(caller);
  }

  const server = createServer({ allowHalfOpen: true, noDelay: true, keepAlive: true }, (caller) => {
    forward(caller.on('error', () => {})).catch(() => caller.destroy());
  });
  await listen(server, host, proxyPort, 'proxyPort');
  return server;
}
