import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

export interface RecordedRequest {
  method: string;
  url: string;
  query: Record<string, string>;
  headers: IncomingHttpHeaders;
  body: string;
}

export interface Reply {
  status?: number;
  headers?: Record<string, string>;
  /** Anything but text and bytes is sent as JSON. */
  body?: unknown;
}

/** Starts an HTTP server on loopback that records its requests in `seen`. */
export async function startHttpServer(
  respond: (request: RecordedRequest) => Reply | Promise<Reply> = () => ({}),
  tls?: object,
) {
  const seen: RecordedRequest[] = [];
  const handle = async (request, response) => {
    const { method, url, headers } = request;
    const query = Object.fromEntries(new URL(url, 'http://localhost').searchParams);
    seen.push({ method, url, query, headers, body: await text(request) });
    const { status = 200, headers: added, body = '' } = await respond(seen.at(-1)!);
    const isJson = typeof body !== 'string' && !Buffer.isBuffer(body);
    if (isJson) response.setHeader('content-type', 'application/json');
    response.writeHead(status, added).end(isJson ? JSON.stringify(body) : body);
  };
  const server = tls ? createSecureServer(tls) : createServer();
  server.on('request', (request, response) => void handle(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  onTestFinished(close);
  const { port } = server.address() as { port: number };
  const host = `127.0.0.1:${port}`;
  return { seen, port, host, url: `${tls ? 'https' : 'http'}://${host}`, close };
}
