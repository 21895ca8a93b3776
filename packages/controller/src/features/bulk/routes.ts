import type { Routes } from '../../http/route.ts';
import { countBulk } from './query.ts';

export const bulkRoutes = {
  'POST /bulk/count': (call) => countBulk(call, call.body),

  async 'POST /bulk'(call) {
    const bulk = await call.bulk.startAction({ ...call.body, ...call.query }, call.caller.actor);
    await call.audit(
      `bulk.${bulk.action}`,
      bulk.id,
      `${bulk.total.count} jobs, ${JSON.stringify(bulk.filter)}${bulk.force ? ', forced' : ''}`,
    );
    return bulk;
  },

  'GET /bulk': async ({ bulk, query }) => ({ items: (await bulk.list()).slice(0, query.limit), next: null }),

  'GET /bulk/:id': ({ bulk, params }) => bulk.find(params.id),

  async 'POST /bulk/:id/stop'(call) {
    const stopped = await call.bulk.stopAction(call.params.id);
    await call.audit('bulk.stop', stopped.id);
    return stopped;
  },
} satisfies Partial<Routes>;
