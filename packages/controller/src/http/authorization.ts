import type { Endpoint } from '@yardmaster/api/contracts';
import { parseBearerToken } from '@yardmaster/node';
import { RequestError } from '@yardmaster/protocol';
import type { Request } from 'express';
import { getCaller } from '../transport/forwarding.ts';
import { checkCsrfToken, checkOrigin, getSessionCookie } from './browser-session.ts';
import { ALLOWED_ROLES, type Caller } from './route.ts';
import type { Services } from './services.ts';

/** Authenticates the caller and checks its role, before the body is read. Throws a 401 or 403 `RequestError`. */
export async function authorizeRequest(
  { node, store }: Services,
  { role: requiredRole, method }: Pick<Endpoint, 'role' | 'method'>,
  request: Request,
): Promise<Caller> {
  const { address } = getCaller(request);
  async function identifyCaller(): Promise<Caller> {
    const token = parseBearerToken(request.headers.authorization);
    if (token !== undefined) {
      const principal = await node.authenticator.authenticate(token);
      if (!principal) throw new RequestError(401, 'the token is not known, has expired or was revoked');
      const { name, role, profiles } = principal;
      return { name, role, profiles, address, actor: `token:${name}` };
    }
    const session = getSessionCookie(request);
    if (!session) throw new RequestError(401, 'log in, or send a token as "Authorization: Bearer TOKEN"');
    const user = await store.sessions.find(session);
    if (!user) throw new RequestError(401, 'the session has ended; log in again');
    if (method !== 'GET') {
      checkOrigin(request);
      checkCsrfToken(request, session);
    }
    return { ...user, address, actor: user.name, session };
  }

  if (requiredRole === 'nobody') {
    checkOrigin(request);
    return { name: '', actor: '', role: 'submitter', profiles: [], address };
  }
  const caller = await identifyCaller();
  if (!ALLOWED_ROLES[requiredRole].includes(caller.role)) {
    throw new RequestError(
      403,
      `this takes the role ${ALLOWED_ROLES[requiredRole].join(' or ')}, and "${caller.name}" is ${caller.role}`,
    );
  }
  return caller;
}
