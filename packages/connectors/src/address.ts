import { unescape } from 'node:querystring';
import { isTlsParameter } from '@yardmaster/protocol';
import { z } from 'zod';
import { TargetError } from './connector.ts';
import { duration } from './duration.ts';
import { type TlsOptions, tlsOptions } from './tls.ts';

/** The schema shape of a server addressed by a URL with one of `schemes`. */
export function createAddressShape(
  schemes: string[],
  description: string,
): typeof connectionShape & { url: z.ZodString } {
  const url = z
    .string()
    .regex(new RegExp(`^(\\$\\{|(${schemes.join('|')}):)`), {
      error: `write a URL that starts with ${schemes.join(':, ')}:`,
    })
    .describe(description);
  return { url, ...connectionShape };
}

const connectionShape = {
  user: z.string().optional().describe('The user, if `url` names none.'),
  password: z.string().optional().describe('The password. Unlike one in `url`, it needs no percent-encoding.'),
  tls: tlsOptions.optional().describe('Trusted certificate authorities, and a client certificate.'),
  timeout: duration.prefault('60s').describe('The timeout for each reply from the server.'),
};

export interface Address {
  /** Without credentials. */
  url: URL;
  scheme: string;
  host: string;
  port: number | undefined;
  user: string | undefined;
  password: string | undefined;
  /** Scheme and host, for delivery notes and error messages. */
  label: string;
}

/** Parses `options.url`. Checks `schemes` again, because the schema does not validate a URL from a secret. */
export function parseAddress(options: { url: string; user?: string; password?: string }, schemes: string[]): Address {
  const url = URL.canParse(options.url) ? new URL(options.url) : undefined;
  const scheme = url?.protocol.slice(0, -1) ?? '';
  if (!url || !schemes.includes(scheme)) {
    const hint = 'a password with special characters belongs in "password"';
    throw new TargetError(`"url" is not a URL that starts with ${schemes.join(':, ')}: (${hint})`, { permanent: true });
  }
  const user = options.user ?? (unescape(url.username) || undefined);
  const password = options.password ?? (unescape(url.password) || undefined);
  url.username = url.password = '';
  const host = url.hostname.replace(/^\[|\]$/g, '');
  return { url, scheme, host, port: Number(url.port) || undefined, user, password, label: `${scheme}://${url.host}` };
}

/** Throws if the URL has a TLS parameter, which the client library would ignore. */
export function assertNoTlsParameters({ url, scheme }: Address): void {
  const name = [...url.searchParams.keys()].find(isTlsParameter);
  if (name === undefined) return;
  const hint = `use ${scheme.replace(/(?<!^w)s$/, '')}s:// and the option "tls"`;
  throw new TargetError(`the URL's TLS parameter "${name}" is not supported; ${hint}`, { permanent: true });
}

/** The address of a broker. `schemes` has a plain scheme and one with "s" for TLS, which the option `tls` selects too. */
export function parseBrokerAddress(
  options: { url: string; user?: string; password?: string; tls?: TlsOptions | undefined },
  schemes: string[],
): Address {
  const address = parseAddress(options, schemes);
  const secureScheme = `${address.scheme}s`;
  // The query of a WebSocket URL is interpreted by the server.
  if (address.scheme !== 'wss') assertNoTlsParameters(address);
  if (!options.tls || !schemes.includes(secureScheme)) return address;
  return parseAddress({ ...options, url: options.url.replace(/^[^:]*/, secureScheme) }, schemes);
}
