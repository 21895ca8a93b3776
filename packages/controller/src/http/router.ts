import { isUtf8 } from 'node:buffer';
import { promisify } from 'node:util';
import { endpoints, type Endpoint } from '@yardmaster/api/contracts';
import { assertValueCount } from '@yardmaster/engine';
import { sendProblem } from '@yardmaster/node';
import { getErrorMessage, RequestError } from '@yardmaster/protocol';
import express, { type ErrorRequestHandler, type Request, type Response, type Router } from 'express';
import { z } from 'zod';
import { authorizeRequest } from './authorization.ts';
import { createNotFoundError, parseRequestValue, toProblemDetails } from './problems.ts';
import type { Call, Routes } from './route.ts';
import type { Services } from './services.ts';

const DEFAULT_MAX_BODY_BYTES = 64 * 1024;
const NO_QUERY = z.strictObject({});

/** Parses the body by `endpoint.body` and ignores `Content-Type`, since `curl -d` always declares a form. */
async function readBody(endpoint: Endpoint, request: Request, response: Response): Promise<unknown> {
  if (!endpoint.body) return undefined;
  await promisify(express.raw({ type: () => true, limit: endpoint.maxBodyBytes ?? DEFAULT_MAX_BODY_BYTES }))(
    request,
    response,
  );
  const bytes = (request.body as Buffer | undefined) ?? Buffer.alloc(0);
  if (!isUtf8(bytes)) throw new RequestError(400, 'the body is not UTF-8; save it again in that encoding');
  const text = new TextDecoder().decode(bytes);
  return parseRequestValue(
    endpoint.body,
    endpoint.body instanceof z.ZodString ? text : parseJsonBody(text),
    'the body',
  );
}

function parseJsonBody(text: string): unknown {
  try {
    assertValueCount(text, () => ({ text: 'the body' }));
  } catch {
    throw new RequestError(400, 'the body has too many JSON values, or nests them too deeply');
  }
  try {
    return text === '' ? {} : JSON.parse(text);
  } catch (error) {
    // The parser's message may quote the body, which may contain a password.
    throw new RequestError(400, `the body is not JSON${/ at position \d+/.exec(getErrorMessage(error))?.[0] ?? ''}`);
  }
}

function parseQuery({ query = NO_QUERY, streams }: Endpoint, request: Request): unknown {
  if (request.originalUrl.includes('%00')) throw new RequestError(400, 'the URL holds a NUL character');
  // A filter that is left empty filters nothing, while an input's query is passed on as it is.
  const entries = Object.entries(request.query).filter(([, value]) => value !== '' || streams === 'request');
  return parseRequestValue(query, Object.fromEntries(entries), 'the query');
}

async function handleRequest(
  services: Services,
  handler: (call: Call) => unknown,
  endpoint: Endpoint,
  request: Request,
  response: Response,
): Promise<void> {
  const initialCaller = await authorizeRequest(services, endpoint, request);
  const query = parseQuery(endpoint, request);
  const body = await readBody(endpoint, request, response);
  const reauthorize = () => authorizeRequest(services, endpoint, request);
  // The caller's rights may have been revoked during a slow upload.
  const caller = endpoint.body ? await reauthorize() : initialCaller;
  const call: Call = {
    ...services,
    caller,
    request,
    response,
    params: request.params as Call['params'],
    query,
    body,
    reauthorize,
    audit: (action, subject, detail) =>
      services.store.audit.add([{ actor: caller.actor, action, subject, detail, address: caller.address }]),
  };
  response.status(endpoint.statuses?.[0] ?? (endpoint.response || endpoint.streams ? 200 : 204));
  const result = await handler(call);
  // The request was forwarded to another leader, whose response is being relayed.
  if (response.headersSent && endpoint.streams === 'request') return;
  if (endpoint.response) response.json(result);
  else response.end();
}

export function createRouter(routes: Routes, services: Services): Router {
  const router = express.Router({ caseSensitive: true });
  router.use((_request, response, next) => {
    response.set('Cache-Control', 'no-store');
    next();
  });
  for (const endpoint of endpoints) {
    const handler = routes[endpoint.key as keyof Routes] as (call: Call) => unknown;
    const method = endpoint.method.toLowerCase() as Lowercase<typeof endpoint.method>;
    router[method](endpoint.path, (request, response) => handleRequest(services, handler, endpoint, request, response));
  }
  router.use(async (request, _response, next) => {
    await authorizeRequest(services, { role: 'anyone', method: 'GET' }, request);
    next();
  });
  for (const path of new Set(endpoints.map((endpoint) => endpoint.path))) {
    const allowed = endpoints.flatMap((endpoint) => (endpoint.path === path ? endpoint.method : [])).join(', ');
    router.all(path, (request, response) => {
      response.set('Allow', allowed);
      throw new RequestError(405, `this address takes ${allowed}, not ${request.method}`);
    });
  }
  router.use((request) => {
    throw createNotFoundError(
      'route',
      `/api${request.path}`,
      endpoints.map(({ path }) => `/api${path}`),
    );
  });
  router.use(((error, request, response, _next) => {
    const { status, detail, ...more } = toProblemDetails(error);
    if (response.destroyed || request.readableAborted) return void response.destroy();
    if (status === 500) services.node.log.error({ err: error }, `${request.method} /api${request.path} failed`);
    sendProblem(response, status, detail, more);
  }) satisfies ErrorRequestHandler);
  return router;
}
