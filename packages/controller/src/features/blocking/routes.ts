import type { SwitchView } from '@yardmaster/api';
import { getResponseIds, listDisabledResponseIds, parseVersionedId, type ProfileSpec } from '@yardmaster/engine';
import { AGENT_PART, formatBlockKey, parseBlockKey, RequestError, type BlockKey } from '@yardmaster/protocol';
import { paginateByName } from '../../http/paging.ts';
import { createNotFoundError } from '../../http/problems.ts';
import { canViewData, expandRoutes, type Call, type Routes } from '../../http/route.ts';
import { toIsoString } from '../../http/times.ts';
import { publishRevision } from '../definitions/revisions.ts';

type SwitchCall = Call<unknown, unknown, never>;

/** The type of each part that can be switched. */
function getSwitchableParts(spec: ProfileSpec | undefined): Map<string, string> {
  if (!spec) return new Map();
  const responses = getResponseIds(spec.responses).map((id, at) => [id, spec.responses[at]!.type] as const);
  return new Map([...(spec.agent ? [[AGENT_PART, spec.agent.type] as const] : []), ...responses]);
}

/** Returns the views by block key. Includes a removed part while it still blocks jobs. */
async function loadSwitchViews({ store, leader, catalog, caller }: SwitchCall): Promise<Map<string, SwitchView>> {
  const [off, counts] = await Promise.all([store.blocking.listSwitchedOff(), store.blocking.countBlockedJobs()]);
  const views = new Map<string, SwitchView>();
  function getOrCreateView({ profile, part }: BlockKey): SwitchView {
    const name = formatBlockKey({ profile, part });
    if (!views.has(name)) views.set(name, { profile, part, type: null, off: null, outages: [], waiting: 0 });
    return views.get(name)!;
  }
  for (const [profile, { spec }] of catalog().profiles) {
    for (const [part, type] of getSwitchableParts(spec)) getOrCreateView({ profile, part }).type = type;
  }
  for (const [blockKey, count] of counts) getOrCreateView(parseBlockKey(blockKey)).waiting += count;
  for (const { gate: blockKey, author, at } of off) {
    const isRemoved = parseVersionedId(parseBlockKey(blockKey).part).version !== undefined;
    if (!isRemoved || views.has(blockKey))
      getOrCreateView(parseBlockKey(blockKey)).off = { author, at: toIsoString(at) };
  }
  const includeData = canViewData(caller);
  for (const [name, { since, message }] of leader.blockedJobs.circuitBreakers.byBlockKey) {
    const blockKey = parseBlockKey(name);
    getOrCreateView(blockKey).outages.push({
      host: (includeData && blockKey.host) || null,
      since: toIsoString(since),
      message: (includeData && message) || null,
    });
  }
  return views;
}

async function setSwitch(call: SwitchCall, profile: string, part: string, on: boolean): Promise<void> {
  const { store, leader, caller } = call;
  const { profiles, switchedOff } = call.catalog();
  const parts = getSwitchableParts(profiles.get(profile)?.spec);
  // A response that was removed while it was off can still be switched on by its last id.
  const removedId = listDisabledResponseIds(switchedOff ?? [], profile).find((id) => parseVersionedId(id).id === part);
  const blockKey = formatBlockKey({ profile, part: parts.has(part) ? part : (removedId ?? part) });
  if (!parts.has(part) && !switchedOff?.has(blockKey)) {
    if (!profiles.has(profile)) throw createNotFoundError('profile', profile, [...profiles.keys()]);
    if (part === AGENT_PART) throw new RequestError(404, `the profile "${profile}" has no agent`);
    const ids = [...parts.keys()].filter((id) => id !== AGENT_PART).join(', ') || 'none';
    throw new RequestError(404, `the profile "${profile}" has no response "${part}"; it has ${ids}`);
  }
  const action = `${part === AGENT_PART ? 'agent' : 'response'}.${on ? 'enable' : 'disable'}`;
  const audit = { actor: caller.actor, address: caller.address, action, subject: profile, detail: part };
  await publishRevision(leader, await store.blocking.setSwitch(leader.writer, blockKey, on, audit));
}

export const blockingRoutes = {
  async 'GET /switches'(call) {
    const { profile } = call.query;
    const all = [...(await loadSwitchViews(call))].map(([name, view]) => ({ name, view }));
    const { items, next } = paginateByName(
      all.filter(({ view }) => view.profile === (profile ?? view.profile)),
      call.query,
    );
    return { items: items.map(({ view }) => view), next };
  },

  ...expandRoutes(['enable', 'disable'], (action) => ({
    async 'POST /profiles/:name/agent/{action}'(call) {
      await setSwitch(call, call.params.name, AGENT_PART, action === 'enable');
      await call.leader.agents.waitUntilStopped();
    },

    'POST /profiles/:name/responses/:id/{action}': (call) =>
      setSwitch(call, call.params.name, call.params.id, action === 'enable'),
  })),
} satisfies Partial<Routes>;
