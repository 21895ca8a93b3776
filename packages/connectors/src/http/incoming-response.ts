import { lazyRequire, quoteValue, redactText } from '@yardmaster/formats';
import type { Dispatcher } from 'undici';
import { TargetError } from '../connector.ts';

export type IncomingResponse = Dispatcher.ResponseData;

/** 401 ends once a secret is fixed, and 409 is the status for an `Idempotency-Key` that is still being processed. */
const TRANSIENT_CLIENT_STATUSES = new Set([401, 408, 409, 423, 425, 429]);
const PERMANENT_SERVER_STATUSES = new Set([501, 505]);
const UNAVAILABLE_STATUSES = new Set([502, 503, 504, 507]);
const GATEWAY_TIMEOUT = 504;
const BODYLESS_STATUSES = new Set([204, 304]);
const MAX_ERROR_BODY_BYTES = 16_384;
const OPTIONAL_BODY_TIMEOUT_MS = 1000;
const MAX_RETRY_AFTER_MS = 24 * 3_600_000;

export const isSuccess = (response: IncomingResponse): boolean => response.statusCode < 300;

const http = lazyRequire<typeof import('node:http')>('node:http');

export const formatStatus = ({ statusCode }: IncomingResponse): string =>
  `${statusCode} ${http().STATUS_CODES[statusCode] ?? ''}`.trim();

export function getHeader(response: IncomingResponse, name: string): string | undefined {
  const value = response.headers[name];
  return Array.isArray(value) ? value.join(', ') : value;
}

/** Reads at most `maxBytes` of the body. If there is more, closes the connection. */
export async function readLimitedBody(
  response: IncomingResponse,
  maxBytes: number,
): Promise<{ bytes: Buffer; isComplete: boolean }> {
  assertDecoded(response);
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response.body as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > maxBytes) return { bytes: Buffer.concat(chunks, maxBytes), isComplete: false };
  }
  return { bytes: Buffer.concat(chunks), isComplete: true };
}

/** Reads a body that does not affect the outcome. Resolves `undefined` on a read error or after `timeoutMs`. */
export async function readOptionalBody(
  response: IncomingResponse,
  maxBytes: number,
  timeoutMs = OPTIONAL_BODY_TIMEOUT_MS,
): Promise<{ bytes: Buffer; isComplete: boolean } | undefined> {
  const timer = setTimeout(() => discardBody(response), timeoutMs);
  try {
    return await readLimitedBody(response, maxBytes);
  } catch {
    return undefined;
  } finally {
    clearTimeout(timer);
  }
}

export function discardBody(response: IncomingResponse): void {
  response.body.on('error', () => {}).destroy();
}

/** The pool decompresses the encodings that it knows, and removes the header. Some servers put a charset there. */
export function assertDecoded(response: IncomingResponse): void {
  const encoding = getHeader(response, 'content-encoding');
  if (
    !encoding ||
    /^(identity|none|binary|[78]bit|utf-?8|iso-.*)$/i.test(encoding) ||
    BODYLESS_STATUSES.has(response.statusCode)
  )
    return;
  discardBody(response);
  const message = `the response has the Content-Encoding ${quoteValue(encoding)}; only gzip, deflate, br and zstd can be read`;
  throw new TargetError(message, { permanent: true });
}

function parseRetryAfter(header = ''): number | undefined {
  const delayMs = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(delayMs) ? undefined : Math.min(Math.max(delayMs, 0), MAX_RETRY_AFTER_MS);
}

/** Creates the error for a failure status. Servers echo requests, so `credentials` are redacted from the body. */
export async function createStatusError(
  serverName: string,
  response: IncomingResponse,
  credentials: string[],
): Promise<TargetError> {
  const body = await readOptionalBody(response, MAX_ERROR_BODY_BYTES);
  // Half of what was read is left as a margin, so that the limit does not cut a secret that is then shown.
  const text = redactText(body?.bytes.toString() ?? '', MAX_ERROR_BODY_BYTES / 2, credentials);
  const excerpt = text
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim()
    .slice(0, 300);
  const status = response.statusCode;
  return new TargetError(`${serverName} answered ${formatStatus(response)}${excerpt && `: ${excerpt}`}`, {
    permanent: status < 500 ? !TRANSIENT_CLIENT_STATUSES.has(status) : PERMANENT_SERVER_STATUSES.has(status),
    down: UNAVAILABLE_STATUSES.has(status),
    inDoubt: status === GATEWAY_TIMEOUT,
    retryAfterMs: parseRetryAfter(getHeader(response, 'retry-after')),
  });
}
