import type { UnresolvedView } from '@yardmaster/api';
import { CLAIMED_STEP, getChildId, getPayloadSize, isJobId } from '@yardmaster/protocol';
import { validateProfileName } from '../../dispatch/intake.ts';
import { createPage } from '../../http/paging.ts';
import { createNotFoundError } from '../../http/problems.ts';
import type { Routes } from '../../http/route.ts';
import { toIsoString } from '../../http/times.ts';
import { assignInput, dismissInput } from './unresolved.ts';

function validateInputId(id: string): string {
  if (!isJobId(id)) throw createNotFoundError('unresolved input', id);
  return id;
}

export const inputRoutingRoutes = {
  async 'GET /unresolved'({ store, catalog, query: { source, limit, cursor } }) {
    const numbers = await store.unresolved.list(source, limit + 1, cursor);
    const jobs = (await store.jobs.findAll(numbers.map(String))).sort((a, b) => b.seq - a.seq);
    const views = jobs.map(({ id, profile, info, input, createdAt, outcome }): UnresolvedView => ({
      id,
      source: profile,
      name: info?.name ?? null,
      size: getPayloadSize(input),
      arrivedAt: toIsoString(createdAt),
      reason: outcome?.error?.message ?? '',
      claimants: catalog().profiles.get(profile)?.candidateProfiles ?? [],
    }));
    return createPage(views, limit, ({ id }) => id);
  },

  async 'POST /unresolved/:id/assign'({ leader, catalog, caller, audit, params: { id }, body: { profile } }) {
    const rejection = validateProfileName(catalog(), profile);
    if (rejection) throw rejection;
    await assignInput(leader, validateInputId(id), profile, caller.actor);
    await audit('unresolved.assign', id, `to ${profile}`);
    return { id: getChildId(id, CLAIMED_STEP) };
  },

  async 'POST /unresolved/:id/dismiss'({ leader, audit, params: { id } }) {
    await dismissInput(leader, validateInputId(id));
    await audit('unresolved.dismiss', id);
  },

  async 'GET /duplicates'({ store, query: { profile, limit, cursor } }) {
    const { items, next } = createPage(
      await store.duplicates.list(profile, limit + 1, cursor),
      limit,
      ({ seq }) => seq,
    );
    return { items: items.map(({ seq: _seq, ...row }) => ({ ...row, arrivedAt: toIsoString(row.arrivedAt) })), next };
  },

  'GET /intake': ({ node }) => node.admissionControl.view,
} satisfies Partial<Routes>;
