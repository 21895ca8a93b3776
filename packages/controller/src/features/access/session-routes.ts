import { OIDC_USER_PREFIX, RequestError } from '@yardmaster/protocol';
import { clearSession, createCsrfToken, SESSION_TTL_MS, setSession } from '../../http/browser-session.ts';
import type { Call, Routes } from '../../http/route.ts';

/** Checks a password under the throttle. Resolves with the proof that opens a session. */
async function verifyPassword(
  call: Call<unknown, unknown, never>,
  user: string,
  password: string,
): Promise<string | undefined> {
  const { store, response } = call;
  const { address } = call.caller;
  const seconds = Math.ceil((await store.logins.recordAttempt(user, address)) / 1000);
  if (seconds > 0) {
    response.set('Retry-After', String(seconds));
    throw new RequestError(429, `too many wrong passwords; try again in ${seconds} seconds`);
  }
  const proof = await store.users.verify(user, password);
  if (proof) await store.logins.refundAttempt(user, address);
  return proof;
}

export const sessionRoutes = {
  async 'POST /session'(call) {
    const { store, body, caller, response } = call;
    const proof = await verifyPassword(call, body.user, body.password);
    const session = proof && (await store.sessions.open(body.user, proof, SESSION_TTL_MS));
    const user = session && (await store.sessions.find(session));
    // An unknown user name may be a mistyped password, so it is not logged.
    const name = user || (await store.users.list()).some((known) => known.name === body.user) ? body.user : '(unknown)';
    const action = user ? 'session.login' : 'session.refuse';
    await store.audit.add([{ actor: name, action, subject: name, address: caller.address }]);
    if (!user) throw new RequestError(401, 'the user or the password is wrong');
    setSession(response, session);
    return { ...user, csrfToken: createCsrfToken(session) };
  },

  'GET /session': ({ caller: { name, role, profiles, session } }) => ({
    name,
    role,
    profiles,
    csrfToken: session === undefined ? null : createCsrfToken(session),
  }),

  async 'DELETE /session'({ store, caller, response, audit }) {
    if (caller.session === undefined) return;
    await store.sessions.close(caller.session);
    clearSession(response);
    await audit('session.logout', caller.name);
  },

  async 'POST /session/password'(call) {
    const { store, leader, caller, body, audit } = call;
    if (caller.session === undefined) throw new RequestError(400, 'a token has no password');
    if (caller.name.startsWith(OIDC_USER_PREFIX))
      throw new RequestError(400, 'change your password at the identity provider');
    if (!(await verifyPassword(call, caller.name, body.current)))
      throw new RequestError(400, 'the current password is wrong');
    await store.users.update(leader.writer, caller.name, { password: body.password }, caller.session);
    await audit('user.change', caller.name, 'password');
  },
} satisfies Partial<Routes>;
