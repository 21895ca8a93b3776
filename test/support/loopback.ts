import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo, Server } from 'node:net';

/** Listens on a free loopback port, and resolves with that port. */
export async function listenOnLoopback(server: Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

/** Starts an unreferenced HTTP server that ignores handler errors caused by aborted requests. */
export async function serveHttp(handle: (request: IncomingMessage, response: ServerResponse) => unknown) {
  const server = createServer((request, response) => {
    Promise.resolve(handle(request, response)).catch((error) => {
      if (!request.readableAborted) throw error;
    });
  });
  const port = await listenOnLoopback(server.unref().on('connection', (socket) => socket.unref()));
  return { url: `http://127.0.0.1:${port}`, close: () => server.close().closeAllConnections() };
}
