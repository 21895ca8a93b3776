import { text } from 'node:stream/consumers';
import { serveHttp } from './loopback.ts';

/** Starts an HTTP target that records its requests. Each path can be set to fail or to block. */
export async function startTarget() {
  const calls: { path: string; body: string; headers: object; status?: number; isAborted?: boolean }[] = [];
  const rules = new Map<string, (body: string) => number | Promise<number>>();
  async function serve(request, response) {
    const call: (typeof calls)[number] = { path: request.url!, headers: request.headers, body: await text(request) };
    calls.push(call);
    response.on('close', () => (call.isAborted = !response.writableEnded));
    call.status = (await rules.get(call.path)?.(call.body)) ?? 200;
    response.writeHead(call.status).end();
  }
  const { url, close } = await serveHttp(serve);
  return {
    calls,
    /** A response that delivers to this path. */
    response: (path: string) => ({ type: 'http', url: url + path }),
    answer: (path: string, rule: (body: string) => number | Promise<number>) => void rules.set(path, rule),
    /** Blocks requests to `path` until the returned function is called. */
    hold(path: string) {
      let release!: () => void;
      const released = new Promise<number>((resolve) => (release = () => resolve(200)));
      rules.set(path, () => released);
      return release;
    },
    arrived: (path: string) => calls.filter((call) => call.path === path).map(({ body }) => body),
    delivered: (path: string) =>
      calls.filter((call) => call.path === path && call.status === 200).map(({ body }) => body),
    close,
  };
}
