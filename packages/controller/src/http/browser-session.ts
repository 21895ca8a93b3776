import { hash, timingSafeEqual } from 'node:crypto';
import { RequestError } from '@yardmaster/protocol';
import type { CookieOptions, Request, Response } from 'express';
import { getCaller } from '../transport/forwarding.ts';

export const SESSION_COOKIE = 'yardmaster_session';
export const SESSION_TTL_MS = 12 * 3_600_000;

export function getCookie(request: Request, name: string): string | undefined {
  return new RegExp(`(?:^|; *)${name}=([\\w-]+)`).exec(request.headers.cookie ?? '')?.[1];
}

export function getSessionCookie(request: Request): string | undefined {
  return getCookie(request, SESSION_COOKIE);
}

export function getCookieOptions(request: Request): CookieOptions {
  // The `Origin` header is valid behind any proxy. Cookies ignore ports, so `path` hides this one from HTTP agents.
  const secure = getCaller(request).secure || request.headers.origin?.startsWith('https:');
  return { httpOnly: true, sameSite: 'strict', path: '/api', secure };
}

export function setSession(response: Response, session: string): void {
  response.cookie(SESSION_COOKIE, session, { ...getCookieOptions(response.req), maxAge: SESSION_TTL_MS });
}

export function clearSession(response: Response): void {
  response.clearCookie(SESSION_COOKIE, getCookieOptions(response.req));
}

export function createCsrfToken(session: string): string {
  return hash('sha256', `csrf ${session}`, 'base64url');
}

export function checkCsrfToken(request: Request, session: string): void {
  const [sent, expected] = [Buffer.from(request.get('x-csrf-token') ?? ''), Buffer.from(createCsrfToken(session))];
  if (sent.length !== expected.length || !timingSafeEqual(sent, expected)) {
    throw new RequestError(403, "send the session's csrfToken as the header X-CSRF-Token");
  }
}

/** Rejects cross-origin browser requests with 403. A page cannot set any of these headers. */
export function checkOrigin(request: Request): void {
  const { origin, host, 'sec-fetch-site': site } = request.headers;
  const hosts = [host, request.get('x-forwarded-host')?.split(',')[0]];
  // An untrusted proxy may have terminated TLS, so `http:` is excluded only if the request is known to be secure.
  const scheme = getCaller(request).secure ? /^https:\/\// : /^https?:\/\//;
  const isSameOrigin = site ? site === 'same-origin' : !origin || hosts.includes(origin.replace(scheme, ''));
  if (!isSameOrigin) throw new RequestError(403, "this request comes from another site's page");
}
