import type { TokenView, UserView } from '@yardmaster/api';
import { RequestError, type Principal } from '@yardmaster/protocol';
import type { Store, Token, User } from '@yardmaster/store';
import { createPage, paginateByName } from '../../http/paging.ts';
import { createNotFoundError } from '../../http/problems.ts';
import type { Routes } from '../../http/route.ts';
import { toIsoString } from '../../http/times.ts';
import { publishRevision } from '../definitions/revisions.ts';

function toUserView(user: User): UserView {
  return { ...user, createdAt: toIsoString(user.createdAt), lastLoginAt: toIsoString(user.lastLoginAt) };
}

function toTokenView(token: Token): TokenView {
  return { ...token, createdAt: toIsoString(token.createdAt), expiresAt: toIsoString(token.expiresAt) };
}

async function requireUser(store: Store, name: string): Promise<UserView> {
  const user = (await store.users.list()).find((known) => known.name === name);
  if (!user) throw createNotFoundError('user', name);
  return toUserView(user);
}

/** Only a submitter is restricted by `profiles`; on another role the list would be ignored. */
function checkRights({ role, profiles }: Omit<Principal, 'name'>): void {
  if (role !== 'submitter' && profiles.length > 0) {
    throw new RequestError(400, `only a submitter is limited to profiles, and this role is ${role}`);
  }
}

function describeRights({ role, profiles }: Omit<Principal, 'name'>): string {
  return role === 'submitter' ? `submitter to ${profiles.join(', ') || 'no profile'}` : role;
}

export const accessRoutes = {
  'GET /users': async ({ store, query }) => paginateByName((await store.users.list()).map(toUserView), query),

  async 'POST /users'({ store, leader, body, audit }) {
    checkRights(body);
    await store.users.create(leader.writer, body, body.password);
    await audit('user.create', body.name, describeRights(body));
    return requireUser(store, body.name);
  },

  async 'PATCH /users/:name'({ store, leader, caller, params: { name }, body, audit }) {
    const before = await requireUser(store, name);
    const role = body.role ?? before.role;
    const rights = { role, profiles: body.profiles ?? (role === 'submitter' ? before.profiles : []) };
    checkRights(rights);
    // Fields that the body omits default to `before`, which must be unchanged at the commit.
    const change = body.role || body.profiles ? { expected: before, ...body, ...rights } : body;
    await store.users.update(leader.writer, name, change, caller.session);
    await audit('user.change', name, describeRights(rights) + (body.password === undefined ? '' : ', new password'));
    return requireUser(store, name);
  },

  async 'DELETE /users/:name'({ store, leader, params: { name }, audit }) {
    await store.users.remove(leader.writer, name);
    await audit('user.delete', name);
  },

  'GET /tokens': async ({ store, query }) => paginateByName((await store.tokens.list()).map(toTokenView), query),

  async 'POST /tokens'({ store, leader, caller, body, audit }) {
    checkRights(body);
    const token = await store.tokens.create(leader.writer, body, { author: caller.actor, lifeMs: body.expiresIn });
    await audit('token.create', body.name, describeRights(body));
    const created = await store.tokens.find(token);
    if (!created) throw createNotFoundError('token', body.name);
    return { ...toTokenView(created), token };
  },

  async 'DELETE /tokens/:name'({ store, leader, params: { name }, audit }) {
    const revision = await store.tokens.revoke(leader.writer, name);
    await audit('token.revoke', name);
    await publishRevision(leader, revision);
  },

  async 'GET /audit'({ store, query }) {
    const entries = await store.audit.list(query, query.limit + 1, query.cursor);
    const views = entries.map((entry) => ({ ...entry, at: toIsoString(entry.at) }));
    return createPage(views, query.limit, ({ id }) => id);
  },
} satisfies Partial<Routes>;
