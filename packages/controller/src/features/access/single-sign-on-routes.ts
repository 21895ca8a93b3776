// A pending sign-in is stored in an encrypted cookie, so any controller can complete it.
import { resolveGroupPermissions } from '@yardmaster/node';
import { OIDC_USER_PREFIX, RequestError, SIGN_IN_PAGE } from '@yardmaster/protocol';
import {
  createCsrfToken,
  getCookie,
  getCookieOptions,
  SESSION_TTL_MS,
  setSession,
} from '../../http/browser-session.ts';
import type { Call, Routes } from '../../http/route.ts';
import type { Challenge, IdentityProvider } from './identity-provider.ts';

const COOKIE = 'yardmaster_sign_in';
const SIGN_IN_TIMEOUT_MS = 10 * 60_000;

type SignInCall = Call<unknown, unknown, never>;

function requireProvider({ provider }: SignInCall): IdentityProvider {
  if (!provider) throw new RequestError(404, 'single sign-on is not set up; the setting oidcIssuer turns it on');
  return provider;
}

function consumeChallenge({ node, request, response, now }: SignInCall): Challenge {
  response.clearCookie(COOKIE, getCookieOptions(request));
  try {
    const since = now() - SIGN_IN_TIMEOUT_MS;
    const text = node.keyring.decrypt('sign-in', getCookie(request, COOKIE) ?? '', since);
    const [challenge, begunAt] = JSON.parse(text) as [Challenge, number];
    if (begunAt >= since) return challenge;
  } catch {
    // Rejected below, like an expired cookie.
  }
  throw new RequestError(401, 'this sign-in was not begun in this browser, or more than 10 minutes ago; try again');
}

export const singleSignOnRoutes = {
  'GET /session/oidc': ({ provider }) => ({ enabled: provider !== undefined }),

  async 'POST /session/oidc'(call) {
    const { node, request, response, now } = call;
    const provider = requireProvider(call);
    // The browser knows its address behind any proxy, and the provider accepts only registered redirect URIs.
    const redirectUrl = URL.parse(SIGN_IN_PAGE, request.headers.origin);
    if (!redirectUrl)
      throw new RequestError(400, 'a single sign-on is begun by a browser, which sends the header Origin');
    const { url, challenge } = await provider.begin(redirectUrl.href);
    const encrypted = node.keyring.encrypt('sign-in', JSON.stringify([challenge, now()]));
    response.cookie(COOKIE, encrypted, { ...getCookieOptions(request), maxAge: SIGN_IN_TIMEOUT_MS });
    return { url };
  },

  async 'POST /session/oidc/finish'(call) {
    const { node, store, caller, body, response } = call;
    const { oidcRoles, oidcGroupsClaim } = node.settings;
    const { subject, groups, ...identity } = await requireProvider(call).finish(consumeChallenge(call), body.query);
    const name = OIDC_USER_PREFIX + identity.name.slice(0, 200).replace(/[\p{Cc}\p{Cf}\p{Cs}]/gu, '_');
    const audit = (action: string, detail: string): Promise<void> =>
      store.audit.add([{ actor: name, action, subject: name, detail, address: caller.address }]);

    const rights = resolveGroupPermissions(oidcRoles, groups ?? []);
    if (!rights) {
      const reason = groups
        ? 'none of their groups has a role in the setting oidcRoles'
        : `the provider sent no claim "${oidcGroupsClaim}"; see the settings oidcGroupsClaim and oidcScopes`;
      await store.users.removeOidcUser(subject);
      await audit('session.refuse', reason);
      throw new RequestError(403, `"${name}" has no access: ${reason}`);
    }
    const user = { name, ...rights };
    const session = await store.sessions.open(name, await store.users.upsertOidcUser(subject, user), SESSION_TTL_MS);
    if (!session) throw new RequestError(409, `"${name}" has just been deleted; try again`);
    await audit('session.login', `as ${user.role}`);
    setSession(response, session);
    return { ...user, csrfToken: createCsrfToken(session) };
  },
} satisfies Partial<Routes>;
