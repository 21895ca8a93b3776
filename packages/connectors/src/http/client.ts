import { Readable } from 'node:stream';
import { unescape } from 'node:querystring';
import type { Dispatcher } from 'undici';
import { TargetError } from '../connector.ts';
import {
  type IncomingResponse,
  createStatusError,
  getHeader,
  readOptionalBody,
  formatStatus,
  isSuccess,
} from './incoming-response.ts';
import { sendRequest, openPool } from './transport.ts';
import { encodeHeaderValue } from './headers.ts';
import { encodeBasicCredential, OAuthTokenCache } from './oauth.ts';
import type { ConnectionOptions } from './options.ts';
import { isAllowedHost, parseHttpUrl } from './url.ts';
import type { Chunks } from '@yardmaster/protocol';

export interface Request {
  method: string;
  url: URL;
  /** The profile's URL, where `url` came from the server. Only its origin gets credentials. */
  configuredUrl?: URL;
  /** Sent to every origin, also after a redirect. */
  headers: Record<string, string>;
  /** The profile's headers, which may be credentials. */
  privateHeaders: Record<string, string>;
  /** A function, since a redirect or a new token sends the body again. */
  body?: Uint8Array | (() => Chunks);
  /** Statuses besides 2xx that count as success. */
  accept?: number[];
  signal: AbortSignal;
}

const MAX_REDIRECTS = 5;
/** Reading a short body keeps its connection open. */
const MAX_DISCARDED_BYTES = 64 * 1024;
const REDIRECT_STATUSES = new Set([301, 302, 303, 307, 308]);
const SENSITIVE_NAME_PATTERN = /auth|key|token|secret|pass|cookie|sig/i;

/**
 * Connection pools and authentication. Follows redirects itself, so that credentials reach only the configured origin.
 */
export class HttpClient {
  readonly #tokens: OAuthTokenCache | undefined;
  #sameOriginPool: Promise<Dispatcher> | undefined;
  #crossOriginPool: Promise<Dispatcher> | undefined;
  readonly #options: Pick<ConnectionOptions, 'auth' | 'tls' | 'timeout' | 'hosts'>;

  constructor(options: Pick<ConnectionOptions, 'auth' | 'tls' | 'timeout' | 'hosts'>) {
    this.#options = options;
    if (options.auth?.type === 'oauth2') this.#tokens = new OAuthTokenCache(options.auth, options.tls);
  }

  /** Resolves with the response, whose body is unread, and the final URL. */
  async send(request: Request): Promise<{ response: IncomingResponse; url: URL }> {
    const configuredUrl = request.configuredUrl ?? request.url;
    let { url } = request;
    let isTokenRenewed = false;
    for (let redirectCount = 0; ;) {
      const isSameOrigin = url.origin === configuredUrl.origin;
      if (!isSameOrigin && !isAllowedHost(url, this.#options.hosts)) {
        const message = `${configuredUrl.origin} points to ${url.origin}; to go there, list ${url.host} in "hosts"`;
        throw new TargetError(message, { permanent: true });
      }
      const { header, scheme, credential = '' } = (isSameOrigin && (await this.#getAuthorization(configuredUrl))) || {};
      const headers = { 'user-agent': 'Yardmaster', ...request.headers } as Record<string, string>;
      if (header) headers[header] = `${scheme}${credential}`;
      for (const [name, value] of isSameOrigin ? Object.entries(request.privateHeaders) : []) {
        headers[name.toLowerCase()] = encodeHeaderValue(value);
      }
      const { method, signal } = request;
      const body =
        typeof request.body === 'function' ? Readable.from(request.body(), { objectMode: false }) : request.body;
      const response = await sendRequest(await this.#getPool(isSameOrigin), url, { method, headers, body, signal });
      if (isSuccess(response) || request.accept?.includes(response.statusCode)) return { response, url };

      if (response.statusCode === 401 && isSameOrigin && this.#tokens && !isTokenRenewed) {
        await readOptionalBody(response, MAX_DISCARDED_BYTES);
        this.#tokens.invalidate(credential);
        isTokenRenewed = true;
      } else if (REDIRECT_STATUSES.has(response.statusCode)) {
        await readOptionalBody(response, MAX_DISCARDED_BYTES);
        url = getRedirectTarget(response, url, method, ++redirectCount);
      } else {
        throw await createStatusError(url.origin, response, [
          credential,
          ...this.#listSecrets(configuredUrl, request.privateHeaders),
        ]);
      }
    }
  }

  async close(): Promise<void> {
    for (const pool of [this.#sameOriginPool, this.#crossOriginPool]) await (await pool)?.close();
  }

  /** A client certificate is a credential too. */
  #getPool(isSameOrigin: boolean): Promise<Dispatcher> {
    const { tls, timeout } = this.#options;
    if (isSameOrigin) return (this.#sameOriginPool ??= openPool(tls, timeout));
    return (this.#crossOriginPool ??= openPool(tls && { ca: tls.ca, verify: tls.verify }, timeout));
  }

  async #getAuthorization(url: URL): Promise<{ header: string; scheme: string; credential: string } | undefined> {
    const { auth } = this.#options;
    const withScheme = (scheme: string, credential: string) => ({
      header: 'authorization',
      scheme: `${scheme} `,
      credential,
    });
    if (this.#tokens) return withScheme('Bearer', await this.#tokens.getToken());
    if (auth?.type === 'header') return { header: auth.name.toLowerCase(), scheme: '', credential: auth.value };
    if (auth?.type === 'bearer') return withScheme('Bearer', auth.token);
    if (auth?.type === 'basic') return withScheme('Basic', encodeBasicCredential(auth.user, auth.password));
    return url.username
      ? withScheme('Basic', encodeBasicCredential(unescape(url.username), unescape(url.password)))
      : undefined;
  }

  #listSecrets(url: URL, headers: Record<string, string>): string[] {
    const { auth } = this.#options;
    const named = [...Object.entries(headers), ...url.searchParams].filter(([name]) =>
      SENSITIVE_NAME_PATTERN.test(name),
    );
    return [
      auth?.type === 'basic' ? auth.password : unescape(url.password),
      ...named.flatMap(([, value]) => [value, value.split(' ').at(-1) ?? '']),
    ];
  }
}

function getRedirectTarget(response: IncomingResponse, from: URL, method: string, redirectCount: number): URL {
  const createError = (reason: string): TargetError =>
    new TargetError(`${from.origin} answered ${formatStatus(response)}, ${reason}`, { permanent: true });
  const location = getHeader(response, 'location');
  const target = location && parseHttpUrl(location, from);
  if (!target) throw createError('with no usable Location');
  // These turn into a GET, which would report success for data that never arrived.
  if (response.statusCode < 307 && method !== 'GET') {
    throw createError(`which does not carry a ${method} to ${target.origin}; set "url" to the final address`);
  }
  if (redirectCount > MAX_REDIRECTS) throw createError(`after ${MAX_REDIRECTS} redirects`);
  if (from.protocol === 'https:' && target.protocol === 'http:') throw createError('which leads to an unencrypted URL');
  return target;
}
