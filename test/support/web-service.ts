import { text } from 'node:stream/consumers';
import { serveHttp } from './loopback.ts';

/** Starts a loopback web service that records its requests. Each test registers its own path and handler. */
export async function startWebService() {
  const handlers = new Map();
  async function handle(request, response) {
    const { pathname, searchParams } = new URL(request.url!, 'http://localhost');
    const [, name, ...rest] = pathname.split('/');
    const { seen, answer } = handlers.get(name);
    const call = {
      path: rest.join('/'),
      query: Object.fromEntries(searchParams),
      headers: request.headers,
      at: Date.now(),
    };
    seen.push(Object.assign(call, { body: await text(request) }));
    const { status = 200, headers, json = {} } = (await answer(call, seen.length)) ?? {};
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(json));
  }
  const { url, close } = await serveHttp(handle);
  return {
    /** `answer` receives the request and its 1-based sequence number. */
    at(answer = (_call, _number): unknown => undefined) {
      const name = `service-${handlers.size}`;
      handlers.set(name, { seen: [], answer });
      return { url: `${url}/${name}`, seen: handlers.get(name).seen };
    },
    close,
  };
}
