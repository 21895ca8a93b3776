import { readFileSync } from 'node:fs';
import { type DatabaseTls, parseDatabaseTls } from '@yardmaster/protocol';
import { type TlsOptions, toTlsSettings } from '../tls.ts';

/** Merges the TLS parameters of `url` with the option `tls`, which turns TLS on and takes precedence. */
export function resolveServerTls(url: URL, tls: TlsOptions | undefined): DatabaseTls {
  const parsed = parseDatabaseTls(url.href, (path) => readFileSync(path, 'utf8'));
  return tls ? { ...parsed, ssl: { ...parsed.ssl, ...toTlsSettings(tls), rejectUnauthorized: tls.verify } } : parsed;
}
