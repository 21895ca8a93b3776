import { connect, createServer, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';
import { listenOnLoopback } from '../../../support/loopback.ts';

/** Starts a TCP proxy to the loopback port `target`, through which a test injects network faults. */
export async function startTcpProxy(target: number, beforeReply?: (bytes: Buffer) => void) {
  const sockets = new Set<Socket>();
  let state: 'open' | 'silent' | 'refusing' = 'open';
  let connectionCount = 0;
  const server = createServer({ noDelay: true }, (clientSocket) => {
    if (state === 'refusing') return void clientSocket.resetAndDestroy();
    connectionCount++;
    const serverSocket = connect({ port: target, host: '127.0.0.1', noDelay: true });
    if (beforeReply) serverSocket.on('data', beforeReply);
    for (const [from, to] of [
      [clientSocket, serverSocket],
      [serverSocket, clientSocket],
    ]) {
      sockets.add(from);
      from.on('data', (bytes) => state === 'open' && to.write(bytes));
      from.on('error', () => {});
      from.on('close', () => (sockets.delete(from), to.end()));
    }
  });
  const drop = () => sockets.forEach((socket) => socket.destroy());
  onTestFinished(() => (drop(), void server.close()));
  return {
    port: await listenOnLoopback(server),
    getConnectionCount: () => connectionCount,
    /** Closes every connection, and resets new ones. */
    resetConnections: () => ((state = 'refusing'), drop()),
    /** Keeps connections open, and drops all traffic. */
    dropTraffic: () => void (state = 'silent'),
    restore: () => ((state = 'open'), drop()),
  };
}
