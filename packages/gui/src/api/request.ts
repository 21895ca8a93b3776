import {
  ApiClient,
  type HttpRequest,
  type OperationKey,
  type ProblemDetails,
  type RequestOptions,
} from '@yardmaster/api';

/** `ApiError.status` of a request that received no response. */
const NO_RESPONSE_STATUS = 0;

/** An unresponsive controller accepts the connection and never responds. */
const QUERY_TIMEOUT_MS = 15_000;

export class ApiError extends Error {
  readonly status: number;
  readonly needsConfirmation;

  constructor(status: number, message: string, needsConfirmation = false) {
    super(message);
    this.status = status;
    this.needsConfirmation = needsConfirmation;
  }

  /** The controller is down, is starting, or has no leader to forward the request to. */
  get isTransient(): boolean {
    return [NO_RESPONSE_STATUS, 502, 503, 504].includes(this.status);
  }
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ApiError && error.status === status;
}

let csrfToken = '';

export function setCsrfToken(token: string | null): void {
  csrfToken = token ?? '';
}

/** Emits `unauthorized` when a response shows that the session has expired. */
export const apiEvents = new EventTarget();

async function send({ method, path, headers, body, signal }: HttpRequest<Blob>): Promise<Response> {
  const init = {
    method,
    body,
    signal,
    headers: { ...(method !== 'GET' && { 'X-CSRF-Token': csrfToken }), ...headers },
  };
  const response = await fetch(path, init).catch(() => {
    const hint = method === 'GET' ? '' : ' Check whether this took effect before you try again.';
    throw new ApiError(NO_RESPONSE_STATUS, `The controller does not respond.${hint}`);
  });
  if (response.ok) return response;

  if (response.status === 401 && !path.startsWith('/api/session')) apiEvents.dispatchEvent(new Event('unauthorized'));
  // A reverse proxy may respond with a non-JSON error page.
  const problem = (await response.json().catch(() => null)) as ProblemDetails | null;
  const detail = problem?.detail ?? `the controller responded with status ${response.status}`;
  throw new ApiError(response.status, detail, problem?.needsConfirmation);
}

const readText = (response: Response): Promise<string> => response.text();

export const api = new ApiClient({ send, readText });

/** Like `api`, but each request times out after `QUERY_TIMEOUT_MS`. For reads, which are retried. */
export const queryApi = new ApiClient({
  send(request: HttpRequest<Blob>) {
    const timeout = AbortSignal.timeout(QUERY_TIMEOUT_MS);
    return send({ ...request, signal: request.signal ? AbortSignal.any([request.signal, timeout]) : timeout });
  },
  readText,
});

/** The query parameters of the operation `Key`. */
export type Query<Key extends OperationKey> = NonNullable<RequestOptions<Key>['query']>;

/** The header that makes a write fail with 412 unless `version` is still the current one. */
export function createIfMatchHeader(version: number): Record<string, string> {
  return { 'If-Match': `"${version}"` };
}

const idempotencyKeys = new WeakMap<object, string>();

/**
 * Returns the same key for each submission of `input`, so that a retry after a lost response creates no duplicate job.
 */
export function getIdempotencyKey(input: object): string {
  // `randomUUID` exists only on HTTPS pages.
  if (!idempotencyKeys.has(input)) idempotencyKeys.set(input, crypto.getRandomValues(new Uint32Array(4)).join('-'));
  return idempotencyKeys.get(input)!;
}
