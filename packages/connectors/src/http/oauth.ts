import { z } from 'zod';
import { TargetError } from '../connector.ts';
import type { TlsOptions } from '../tls.ts';
import { createStatusError, readLimitedBody, isSuccess } from './incoming-response.ts';
import { sendRequest, openPool } from './transport.ts';
import { buildTargetUrl } from './url.ts';

export const oauthOptions = z.strictObject({
  tokenUrl: z.string().describe('The URL of the token endpoint.'),
  clientId: z.string().describe("The client's id."),
  clientSecret: z.string().describe("The client's secret."),
  scope: z.string().optional().describe('The scopes to request, separated by spaces.'),
  refreshToken: z.string().optional().describe('Uses this refresh token instead of the client credentials grant.'),
  clientAuth: z.enum(['header', 'body']).default('header').describe("Where the client's id and secret are sent."),
  params: z.record(z.string(), z.string()).default({}).describe('More values for the request, such as `audience`.'),
});

type Options = z.output<typeof oauthOptions>;

const grant = z.object({ access_token: z.string().min(1), expires_in: z.coerce.number().positive().catch(300) });

export const encodeBasicCredential = (user: string, password: string): string =>
  Buffer.from(`${user}:${password}`).toString('base64');

/** Caches one access token. Concurrent callers share one renewal. */
export class OAuthTokenCache {
  #token = '';
  #renewAt = 0;
  #pending: Promise<string> | undefined;
  readonly #options: Options;
  readonly #tls?: TlsOptions;

  constructor(options: Options, tls?: TlsOptions) {
    this.#options = options;
    this.#tls = tls;
  }

  async getToken(): Promise<string> {
    if (performance.now() < this.#renewAt) return this.#token;
    return (this.#pending ??= this.#renew().finally(() => (this.#pending = undefined)));
  }

  /** Call when the server has rejected `token` before its expiry. */
  invalidate(token: string): void {
    if (token === this.#token) this.#renewAt = 0;
  }

  async #renew(): Promise<string> {
    const { tokenUrl, clientId, clientSecret, scope, refreshToken, clientAuth, params } = this.#options;
    const url = buildTargetUrl({ url: tokenUrl, hosts: [] });
    const basic = encodeBasicCredential(encodeURIComponent(clientId), encodeURIComponent(clientSecret));
    const form = new URLSearchParams({
      ...(refreshToken
        ? { grant_type: 'refresh_token', refresh_token: refreshToken }
        : { grant_type: 'client_credentials' }),
      ...(scope && { scope }),
      ...(clientAuth === 'body' && { client_id: clientId, client_secret: clientSecret }),
      ...params,
    });
    const headers = {
      accept: 'application/json',
      'content-type': 'application/x-www-form-urlencoded',
      ...(clientAuth === 'header' && { authorization: `Basic ${basic}` }),
    };
    const serverName = `The OAuth server ${url.origin}`;
    const requestedAt = performance.now();
    const pool = await openPool(this.#tls, 30_000);
    try {
      const response = await sendRequest(pool, url, { method: 'POST', headers, body: form.toString() });
      if (!isSuccess(response)) {
        const { message, advice } = await createStatusError(serverName, response, [
          basic,
          clientSecret,
          refreshToken ?? '',
        ]);
        throw new TargetError(message, { ...advice, permanent: false });
      }
      const { bytes } = await readLimitedBody(response, 256 * 1024);
      const granted = readGrant(bytes, serverName);
      this.#token = granted.access_token;
      this.#renewAt = requestedAt + granted.expires_in * 900;
      return this.#token;
    } finally {
      await pool.destroy();
    }
  }
}

function readGrant(bytes: Buffer, serverName: string): z.output<typeof grant> {
  try {
    return grant.parse(JSON.parse(bytes.toString()));
  } catch {
    throw new TargetError(`${serverName} answered with no "access_token"`);
  }
}
