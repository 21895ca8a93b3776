import { createHmac, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { type Chunks, RequestError } from '@yardmaster/protocol';
import { z } from 'zod';
import { duration } from '../duration.ts';

export const signatureOptions = z.strictObject({
  scheme: z
    .enum(['hmac', 'github', 'shopify', 'slack', 'stripe', 'standard'])
    .default('hmac')
    .describe('The signature scheme. `standard` is Standard Webhooks; `hmac` is an HMAC of the body in one header.'),
  secret: z
    .union([z.string().min(1), z.array(z.string().min(1)).min(1)])
    .describe('The shared secret, or a list of them during a rotation.'),
  header: z.string().default('X-Signature').describe('For `hmac`: the header that holds the signature.'),
  algorithm: z.enum(['sha1', 'sha256', 'sha512']).default('sha256').describe('For `hmac`: the hash algorithm.'),
  encoding: z.enum(['hex', 'base64']).default('hex').describe('For `hmac`: the encoding of the signature.'),
  prefix: z.string().default('').describe('For `hmac`: text before the signature, such as `sha256=`.'),
  tolerance: duration
    .prefault('5m')
    .describe('If the scheme signs a timestamp: its maximum difference from the current time.'),
});

type Options = z.output<typeof signatureOptions>;

/** The signature values parsed from a request's headers. */
interface SignatureHeaders {
  signatures: string[];
  encoding: 'hex' | 'base64';
  /** Signed before the body. */
  preamble?: string;
  /** Seconds since 1970. */
  time?: string;
}

const stripPrefix = (prefix: string, parts: string[]): string[] =>
  parts.filter((part) => part.startsWith(prefix)).map((part) => part.slice(prefix.length));

const schemes: Record<Options['scheme'], (getHeader: (name: string) => string, options: Options) => SignatureHeaders> =
  {
    hmac: (getHeader, options) => ({
      signatures: stripPrefix(options.prefix, [getHeader(options.header)]),
      encoding: options.encoding,
    }),
    github: (getHeader) => ({
      signatures: stripPrefix('sha256=', [getHeader('X-Hub-Signature-256')]),
      encoding: 'hex',
    }),
    shopify: (getHeader) => ({ signatures: [getHeader('X-Shopify-Hmac-Sha256')], encoding: 'base64' }),
    slack(getHeader) {
      const time = getHeader('X-Slack-Request-Timestamp');
      return {
        signatures: stripPrefix('v0=', [getHeader('X-Slack-Signature')]),
        encoding: 'hex',
        preamble: `v0:${time}:`,
        time,
      };
    },
    stripe(getHeader) {
      const parts = getHeader('Stripe-Signature').split(',');
      const [time = ''] = stripPrefix('t=', parts);
      return { signatures: stripPrefix('v1=', parts), encoding: 'hex', preamble: `${time}.`, time };
    },
    standard(getHeader) {
      const time = getHeader('Webhook-Timestamp');
      const signatures = stripPrefix('v1,', getHeader('Webhook-Signature').split(' '));
      return { signatures, encoding: 'base64', preamble: `${getHeader('Webhook-Id')}.${time}.`, time };
    },
  };

function startCheck(options: Options, headers: IncomingHttpHeaders): { add(chunk: Uint8Array): void; end(): void } {
  const parsed = schemes[options.scheme]((name) => {
    const value = headers[name.toLowerCase()];
    if (typeof value !== 'string') throw new RequestError(401, `The request is not signed: it has no header ${name}`);
    return value;
  }, options);
  if (parsed.time !== undefined && !(Math.abs(Date.now() - Number(parsed.time) * 1000) <= options.tolerance)) {
    throw new RequestError(401, `The signature's time is more than ${options.tolerance / 1000} seconds from now`);
  }
  const hashes = [options.secret].flat().map((secret) => {
    const key = options.scheme === 'standard' ? Buffer.from(secret.replace(/^whsec_/, ''), 'base64') : secret;
    return createHmac(options.scheme === 'hmac' ? options.algorithm : 'sha256', key).update(parsed.preamble ?? '');
  });
  return {
    add(chunk) {
      for (const hash of hashes) hash.update(chunk);
    },
    end() {
      const signatures = parsed.signatures.map((signature) => Buffer.from(signature, parsed.encoding));
      const matches = (expected: Buffer): boolean =>
        signatures.some((signature) => signature.length === expected.length && timingSafeEqual(signature, expected));
      if (!hashes.some((hash) => matches(hash.digest()))) {
        throw new RequestError(401, 'The signature does not match the body');
      }
    },
  };
}

/**
 * Verifies the signature of the raw `body`, and returns it. Throws a `RequestError` with status 401: immediately for a
 * buffer or invalid `headers`, and for a stream instead of its end, so an unsigned body is never committed.
 */
export function verifySignature(options: Options, headers: IncomingHttpHeaders, body: Uint8Array): Uint8Array;
export function verifySignature(options: Options, headers: IncomingHttpHeaders, body: Chunks): Chunks;
export function verifySignature(
  options: Options,
  headers: IncomingHttpHeaders,
  body: Uint8Array | Chunks,
): Uint8Array | Chunks {
  const check = startCheck(options, headers);
  if (body instanceof Uint8Array) {
    check.add(body);
    check.end();
    return body;
  }
  return (async function* () {
    for await (const chunk of body) {
      check.add(chunk);
      yield chunk;
    }
    check.end();
  })();
}
