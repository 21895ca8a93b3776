import { DataError } from '@yardmaster/formats';
import { TargetError } from '../connector.ts';

/** Marks data that can affect the host. An escape function cannot see `hosts`, so `buildTargetUrl` checks it later. */
const DATA_HOST_MARKER = '\0';

export function escapeUrl(value: string, before: string): string {
  if (before === '') return value + DATA_HOST_MARKER;
  if (/:\/\/[^/?#]*[/?#]/.test(before)) return escapePath(value, before);
  if (!/^[\w.-]+$/.test(value)) throw new DataError(`${JSON.stringify(value)} cannot be part of a host name`);
  return value + DATA_HOST_MARKER;
}

export function escapePath(value: string, before: string): string {
  // A segment that is empty or only dots would address another resource, and no escape prevents that.
  const segment = before.slice(before.lastIndexOf('/') + 1) + value;
  if (!/[?#]/.test(before) && /^\.{0,2}$/.test(segment)) {
    throw new DataError(`${JSON.stringify(value)} cannot be a segment of a URL's path`);
  }
  return encode(value);
}

function encode(value: string): string {
  try {
    return encodeURIComponent(value);
  } catch {
    throw new DataError(`${JSON.stringify(value)} cannot go into a URL: it contains an unpaired surrogate`);
  }
}

/** An entry of `hosts` without a port matches the protocol's default port. */
export function isAllowedHost(url: URL, hosts: string[]): boolean {
  return hosts.some((entry) => {
    const host = entry.toLowerCase();
    return host.startsWith('*.') ? url.host.endsWith(host.slice(1)) : url.host === host;
  });
}

export function parseHttpUrl(text: string, base?: URL): URL | undefined {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
  return url?.protocol === 'http:' || url?.protocol === 'https:' ? url : undefined;
}

export function addQuery(url: URL, query: Record<string, string>): void {
  // `searchParams` would rewrite what is already there, which breaks signed URLs.
  for (const [name, value] of Object.entries(query)) {
    url.search += `${url.search ? '&' : ''}${encode(name)}=${encode(value)}`;
  }
}

export function buildTargetUrl(options: {
  url: string;
  hosts: string[];
  path?: string;
  query?: Record<string, string>;
}): URL {
  const fromData = options.url.includes(DATA_HOST_MARKER);
  const url = parseHttpUrl(fromData ? options.url.replaceAll(DATA_HOST_MARKER, '') : options.url);
  if (!url) {
    const message = '"url" is not a URL that starts with http:// or https://';
    throw fromData ? new DataError(message) : new TargetError(message, { permanent: true });
  }
  if (fromData && !isAllowedHost(url, options.hosts)) {
    throw new DataError(`the host ${url.host} comes from data; to allow it, list it in "hosts"`);
  }
  if (options.path) {
    const [path = '', ...search] = options.path.split('?');
    url.pathname = `${url.pathname.replace(/\/$/, '')}/${path.replace(/^\//, '')}`;
    if (search.length > 0) url.search += (url.search ? '&' : '') + search.join('?');
  }
  addQuery(url, options.query ?? {});
  return url;
}
