import { getRootId, RequestError } from '@yardmaster/protocol';
import { createPage } from '../../http/paging.ts';
import { canViewData, type Call, type Routes } from '../../http/route.ts';
import { ConfirmationRequiredError } from '../jobs/confirmation.ts';
import { requireJob } from '../jobs/lookup.ts';
import { toKeyView } from '../waits/views.ts';
import { skipKey } from './keys.ts';

const MAX_RETRIED_JOBS = 10_000;

/** A key filter would let a caller without data access probe for keys. */
export function checkKeyFilter({ caller, query }: Call<{ key?: string | undefined }>): void {
  if (query.key !== undefined && !canViewData(caller))
    throw new RequestError(403, 'to search by key takes an operator');
}

function createNotStuckError(id: string): RequestError {
  return new RequestError(409, `job ${id} holds up no key`);
}

export const orderingRoutes = {
  async 'GET /keys'(call) {
    const { limit, cursor, status, profile, key } = call.query;
    checkKeyFilter(call);
    if (key !== undefined && profile === undefined)
      throw new RequestError(400, 'a key belongs to a profile; name that too');
    const state = status === 'held' ? 'holds' : status;
    const held = await call.store.ordering.listAcquiredKeys({ profile, key, state, after: cursor }, limit + 1);
    const { items, next } = createPage(held, limit, ({ place }) => place);
    return { items: items.map((one) => toKeyView(one, canViewData(call.caller))), next };
  },

  async 'POST /keys/:id/retry'(call) {
    const { id, seq } = await requireJob(call, call.params.id);
    if ((await call.store.ordering.findEntries([seq])).get(seq)?.state !== 'stuck') throw createNotStuckError(id);
    const failed = await call.store.waits.listUnsuccessful(id, ['failed'], MAX_RETRIED_JOBS);
    // The replay of a superseded job has failed in its place, unless the key is still waiting for that replay.
    const superseded = new Set((await call.store.replays.findSuperseded([getRootId(id)])).map((job) => job.id));
    const current = failed.filter((job) => !superseded.has(job.id));
    const ids = (current.length > 0 ? current : failed).map((job) => job.id);
    const { force } = call.query;
    const [reason] = (await call.leader.retry(ids, { force, dryRun: true })).reasons;
    if (reason !== undefined) throw new ConfirmationRequiredError(reason);
    const { retriedIds } = await call.leader.retry(ids, { force });
    if (retriedIds.length === 0) throw createNotStuckError(id);
    await call.audit('key.retry', id, force ? 'forced' : undefined);
  },

  async 'POST /keys/:id/skip'(call) {
    const { id, seq } = await requireJob(call, call.params.id);
    if (!(await skipKey(call.leader, seq))) throw createNotStuckError(id);
    await call.audit('key.skip', id);
  },
} satisfies Partial<Routes>;
