import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { verifySignature } from '@yardmaster/connectors';
import { isKnownCharset } from '@yardmaster/engine';
import { parseBearerToken, readSmallBody, sendProblem, streamBody, type Node } from '@yardmaster/node';
import {
  getChildId,
  CLAIMED_STEP,
  canSubmit,
  getErrorMessage,
  RequestError,
  type InputInfo,
  type Payload,
} from '@yardmaster/protocol';
import { hashIdempotencyKey } from '@yardmaster/store';
import { getCommittedResult, type ListenerHost } from '../listener-host.ts';
import type { Listener } from '../listener.ts';
import { sendAccepted, sendResult } from './replies.ts';
import { Routes, type Route } from './routes.ts';

const MAX_IDEMPOTENCY_KEY_LENGTH = 1000;
/** Credentials and hop-by-hop headers, which are not stored with a job. */
const EXCLUDED_HEADERS = new Set([
  'authorization',
  'proxy-authorization',
  'cookie',
  'connection',
  'keep-alive',
  'transfer-encoding',
]);

function throwUnauthorized(): never {
  throw new RequestError(401, 'send a valid token as "Authorization: Bearer TOKEN"');
}

function parseQuery(search: string): Record<string, string> {
  const query = new Map<string, string>();
  for (const [name, value] of new URLSearchParams(search)) {
    if (query.has(name))
      throw new RequestError(400, `the query has ${JSON.stringify(name)} more than once; give it once`);
    query.set(name, value);
  }
  return Object.fromEntries(query);
}

/** A profile that parses records detects gzip itself. Any other would treat the compressed bytes as the content. */
function assertSupportedEncoding(encoding: string | undefined, { spec: { read } }: Route): void {
  if (encoding === undefined || /^identity$/i.test(encoding)) return;
  if (/^gzip$/i.test(encoding) && read && (read.format !== 'bytes' || read.wrapper === 'gzip')) return;
  throw new RequestError(415, 'send the body without Content-Encoding');
}

function createInputInfo(
  headers: IncomingHttpHeaders,
  search: string,
  params: Record<string, string> | undefined,
): InputInfo {
  const storedHeaders: Record<string, string> = {};
  for (const name in headers) if (!EXCLUDED_HEADERS.has(name)) storedHeaders[name] = String(headers[name]);
  const info: InputInfo = { headers: storedHeaders };
  const contentType = headers['content-type'];
  if (contentType !== undefined) {
    const charset = /;\s*charset="?([^";\s]+)/i.exec(contentType)?.[1];
    if (charset && !isKnownCharset(charset))
      throw new RequestError(415, `the charset ${JSON.stringify(charset)} is not known`);
    info.contentType = contentType;
  }
  if (search) info.query = parseQuery(search);
  if (params) info.params = params;
  return info;
}

/** Serves the HTTP agents of all profiles. A request is stored before it is answered. */
export class HttpListener implements Listener {
  #routes: Routes;
  private readonly node: Node;
  readonly #host: ListenerHost;

  constructor(host: ListenerHost) {
    const { node } = host;
    this.node = node;
    this.#host = host;
    this.#routes = new Routes(node.catalog.current);
    node.catalog.on('change', (catalog) => (this.#routes = new Routes(catalog)));
  }

  get isActive(): boolean {
    return !this.#routes.isEmpty;
  }

  serve(request: IncomingMessage, response: ServerResponse): boolean {
    this.#handleRequest(request, response).catch((error: unknown) => {
      if (!request.complete && !response.headersSent) response.setHeader('connection', 'close');
      if (error instanceof RequestError) return sendProblem(response, error.status, error.message);
      if (!response.destroyed) this.node.log.error(`a request to an HTTP agent failed: ${getErrorMessage(error)}`);
      sendProblem(
        response,
        503,
        'the request could not be confirmed; send it again, with the same Idempotency-Key if it had one',
      );
    });
    return true;
  }

  async #handleRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const host = this.#host;
    const { headers, method } = request;
    const url = request.url!;
    const queryIndex = url.indexOf('?');
    const match = this.#routes.find(method!, queryIndex < 0 ? url : url.slice(0, queryIndex));
    if (!match.route) {
      if (match.allowed.length === 0) throw new RequestError(404, 'no HTTP agent serves this path');
      response.setHeader('allow', match.allowed.join(', '));
      throw new RequestError(405, `this path takes ${match.allowed.join(', ')}`);
    }
    const { route, params } = match;
    const { profile, options, loaded } = route;
    let key = headers['idempotency-key'];
    let claimants: string[] | undefined;
    let submitter: string | undefined;
    if (options.auth === 'token') {
      const principal = (await this.#authenticate(request)) ?? throwUnauthorized();
      if (key !== undefined) submitter = principal.name;
      if (!canSubmit(principal, profile)) {
        claimants = loaded.candidateProfiles?.filter((claimant) => canSubmit(principal, claimant));
        if (!claimants?.length) throw new RequestError(403, `this token may not submit to "${profile}"`);
        // Senders who share a path must not get each other's replies by choosing the same key.
        if (key !== undefined) key = JSON.stringify([principal.name, key]);
      }
    }
    host.assertAccepting(profile, loaded);
    assertSupportedEncoding(headers['content-encoding'], route);
    // A sender whose key is always empty would lose every input but the first.
    if (headers['idempotency-key'] === '')
      throw new RequestError(400, 'the Idempotency-Key is empty; give one or leave the header out');
    if ((headers['idempotency-key']?.length ?? 0) > MAX_IDEMPOTENCY_KEY_LENGTH)
      throw new RequestError(400, `the Idempotency-Key may have ${MAX_IDEMPOTENCY_KEY_LENGTH} characters`);
    const uniqueKey = typeof key === 'string' ? hashIdempotencyKey(profile, key) : undefined;
    const admission = host.checkAdmission(uniqueKey);
    if (admission) await admission;
    const info = createInputInfo(headers, queryIndex < 0 ? '' : url.slice(queryIndex + 1), params);
    if (claimants) info.claimants = claimants;
    if (submitter !== undefined) info.submitter = submitter;
    const reauthorize = async (): Promise<unknown> =>
      options.auth === 'token' && ((await this.#authenticate(request)) ?? throwUnauthorized());
    const job = { profile, info, input: await this.#readInput(request, route, reauthorize) };

    const stored = await host.submit(loaded, job, uniqueKey, options.reply !== 'accepted');
    const { id } = stored;
    if (options.reply === 'accepted') return sendAccepted(response, id);
    const result = getCommittedResult(stored) ?? (await host.waitForResult(id, response));
    if (loaded.candidateProfiles) return this.#replyAsClaimingProfile(response, id, job, reauthorize);
    return sendResult(response, this.node, id, result, route.outputFormat.getMediaType(job), reauthorize);
  }

  /** Replies as configured by the profile that claimed the request, or with 202 if none did. */
  async #replyAsClaimingProfile(
    response: ServerResponse,
    id: string,
    job: { info: InputInfo },
    reauthorize: () => Promise<unknown>,
  ): Promise<void> {
    const { store } = this.node;
    const child = await store.jobs.find(getChildId(id, CLAIMED_STEP));
    const route = child && this.#routes.claimingRoutes.get(child.profile);
    if (!route || route.options.reply === 'accepted') return sendAccepted(response, child?.id ?? id);
    const result = child.checkpoint ? child : (child.outcome ?? (await this.#host.waitForResult(child.id, response)));
    return sendResult(response, this.node, child.id, result, route.outputFormat.getMediaType(job), reauthorize);
  }

  #authenticate({ headers }: IncomingMessage): ReturnType<Node['authenticator']['authenticate']> {
    return this.#host.authenticate(parseBearerToken(headers.authorization) ?? '');
  }

  #readInput(
    request: IncomingMessage,
    { options: { signature } }: Route,
    reauthorize: () => Promise<unknown>,
  ): Promise<Payload> {
    const { store, settings, admissionControl } = this.node;
    const inlineBody = readSmallBody(request, reauthorize);
    if (inlineBody)
      return signature ? inlineBody.then((body) => verifySignature(signature, request.headers, body)) : inlineBody;
    const chunks = admissionControl.abortWhenStorageFull(streamBody(request, settings, reauthorize));
    return store.payloads.write(signature ? verifySignature(signature, request.headers, chunks) : chunks);
  }
}
