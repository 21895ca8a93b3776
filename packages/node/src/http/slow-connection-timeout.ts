import type { IncomingMessage, Server } from 'node:http';
import type { Socket } from 'node:net';

const MIN_BYTES_PER_TIMEOUT = 16 * 1024;
const POLLS_PER_TIMEOUT = 4;

interface ConnectionProgress {
  request: IncomingMessage;
  /** `socket.bytesRead` at the last progress, and the number of polls since. */
  bytes: number;
  idlePollCount: number;
}

/**
 * Closes each connection that sends fewer than `MIN_BYTES_PER_TIMEOUT` of its request, or reads none of its response,
 * in `timeoutMs`. Covers all routes, since a parsed, proxied or rejected body occupies a connection just like a stored
 * one.
 */
export function closeSlowConnections(server: Server, timeoutMs: number): void {
  const connections = new Map<Socket, ConnectionProgress>();
  server.on('request', (request) => {
    const { socket } = request;
    if (!connections.has(socket)) socket.once('close', () => connections.delete(socket));
    if (!socket.destroyed) connections.set(socket, { request, bytes: socket.bytesRead, idlePollCount: 0 });
  });
  // Count polls rather than elapsed time, so that a pause of this process does not time out its clients.
  setInterval(() => {
    for (const [socket, progress] of connections) {
      // Unlike a byte count, the socket timeout detects progress within one large write.
      if (socket.writableLength > 0 && !socket.timeout) socket.setTimeout(timeoutMs);
      const { request } = progress;
      const isWaitingForServer = request.complete || request.readableLength >= request.readableHighWaterMark;
      if (isWaitingForServer || socket.bytesRead - progress.bytes >= MIN_BYTES_PER_TIMEOUT) {
        progress.bytes = socket.bytesRead;
        progress.idlePollCount = 0;
      } else if (++progress.idlePollCount > POLLS_PER_TIMEOUT) socket.destroy();
    }
  }, timeoutMs / POLLS_PER_TIMEOUT).unref();
}
