import { createPage } from '../../http/paging.ts';
import type { Routes } from '../../http/route.ts';
import { toIsoString } from '../../http/times.ts';

export const alertRoutes = {
  async 'GET /incidents'({ store, query }) {
    const incidents = await store.incidents.list(query.open !== undefined, query.limit + 1, query.cursor);
    const views = incidents.map(({ id, kind, subject, message, watcher, ...row }) => ({
      id,
      kind,
      subject,
      message,
      watcher,
      openedAt: toIsoString(row.opened_at),
      closedAt: toIsoString(row.closed_at),
      alertJob: row.alert_job?.toString() ?? null,
      recoveryJob: row.recovery_job?.toString() ?? null,
    }));
    return createPage(views, query.limit, ({ id }) => id);
  },
} satisfies Partial<Routes>;
