import { getErrorCode, getErrorMessage } from '@yardmaster/protocol';
import type { Dispatcher } from 'undici';
import { TargetError } from '../connector.ts';
import { getProxyUrl } from '../proxy.ts';
import { type TlsOptions, toTlsSettings } from '../tls.ts';
import type { IncomingResponse } from './incoming-response.ts';

const UNREACHABLE_CODE_PATTERN =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH|ETIMEDOUT|UND_ERR_CONNECT_TIMEOUT)$/;

/** Connects through the proxy that the environment names, if any, and decompresses responses. */
export async function openPool(tls: TlsOptions | undefined, timeoutMs: number): Promise<Dispatcher> {
  const { EnvHttpProxyAgent, interceptors } = await import('undici');
  const connectTimeout = Math.min(timeoutMs, 10_000);
  return new EnvHttpProxyAgent({
    httpProxy: getProxyUrl('http_proxy'),
    httpsProxy: getProxyUrl('https_proxy'),
    connect: { ...toTlsSettings(tls), timeout: connectTimeout },
    connectTimeout,
    headersTimeout: timeoutMs,
    bodyTimeout: timeoutMs,
    // With HTTP/2, one lost connection would leave every request in flight in doubt.
    allowH2: false,
  }).compose(interceptors.decompress({ skipErrorResponses: false }));
}

/** Resolves once the response headers arrive. Errors name only the origin, since a path or query may be a secret. */
export async function sendRequest(
  pool: Dispatcher,
  url: URL,
  request: Pick<Dispatcher.RequestOptions, 'method' | 'headers' | 'body'> & { signal?: AbortSignal },
): Promise<IncomingResponse> {
  try {
    return await pool.request({ ...request, origin: url.origin, path: url.pathname + url.search });
  } catch (error) {
    request.signal?.throwIfAborted();
    const code = getErrorCode(error) ?? '';
    const isProxyError = code.startsWith('UND_ERR_PRX') || getErrorMessage(error).startsWith('Proxy ');
    throw new TargetError(`${url.origin} did not answer: ${getErrorMessage(error)}`, {
      down: isProxyError || UNREACHABLE_CODE_PATTERN.test(code),
      permanent: !isProxyError && code === 'UND_ERR_INVALID_ARG',
    });
  }
}
