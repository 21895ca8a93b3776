import { validateJsonBody } from '@yardmaster/engine';
import { getRootId, MAX_KEY_LENGTH, RequestError } from '@yardmaster/protocol';
import { createPage } from '../../http/paging.ts';
import { canViewData, type Routes } from '../../http/route.ts';
import { toIsoString } from '../../http/times.ts';
import { requireJob } from '../jobs/lookup.ts';
import { checkKeyFilter } from '../ordering/routes.ts';
import { cancelRequestedWait } from './cancel.ts';
import { postMessage } from './tasks.ts';
import { requireWait, toWaitView } from './views.ts';

export const waitRoutes = {
  async 'GET /waits'(call) {
    const { limit, root, ...filter } = call.query;
    checkKeyFilter(call);
    const waits = await call.store.waits.list(
      { ...filter, root: root === undefined ? root : getRootId(root) },
      limit + 1,
    );
    const { items, next } = createPage(waits, limit, ({ n }) => n);
    return { items: items.map((wait) => toWaitView(wait, canViewData(call.caller))), next };
  },

  async 'POST /waits/:id/cancel'(call) {
    await cancelRequestedWait(call, 'wait');
    return toWaitView(await requireWait(call, call.params.id, 'wait'), true);
  },

  async 'GET /messages'({ store, query: { limit, cursor = 0 } }) {
    const { items, next } = createPage(await store.messages.list(cursor, limit + 1), limit, ({ n }) => n);
    return {
      items: items.map(({ key, sender, createdAt, expiresAt }) => ({
        key,
        sender,
        createdAt: toIsoString(createdAt),
        expiresAt: toIsoString(expiresAt),
      })),
      next,
    };
  },

  async 'POST /messages/:key'({ leader, caller, params: { key }, query, body, audit }) {
    if (key.length > MAX_KEY_LENGTH) throw new RequestError(400, `the key is longer than ${MAX_KEY_LENGTH} characters`);
    await postMessage(leader, { key, keepMs: query.keep }, validateJsonBody(body), caller.actor);
    await audit('message.send', key);
  },

  async 'POST /jobs/:id/chain/cancel'(call) {
    const root = getRootId((await requireJob(call, call.params.id)).id);
    const cancelled = await call.leader.cancelChain(root, call.caller.actor);
    await call.audit('chain.cancel', String(root), `${cancelled.jobs} jobs, ${cancelled.waits} tasks and waits`);
    return cancelled;
  },
} satisfies Partial<Routes>;
