import type { NodeView, Overview } from '@yardmaster/api';
import { findRestoreBlockKey } from '@yardmaster/protocol';
import { loadActivity, toProfileSummary } from '../definitions/profile-summaries.ts';
import { sumJobCounts } from '../jobs/lookup.ts';
import type { Services } from '../../http/services.ts';
import { toIsoString } from '../../http/times.ts';
import { listAttentionItems } from './attention.ts';

export async function listNodeViews({ node, store, leader }: Services): Promise<NodeView[]> {
  return (await store.nodes.list()).map((member) => {
    const { incarnation, messageAddress: _address, linked: _linked, expiresAt: _expiry, ...shown } = member;
    const workerState = leader.scheduler.workers.get(member.name);
    return {
      ...shown,
      leader: incarnation === node.membership.incarnation,
      startedAt: toIsoString(member.startedAt),
      heartbeatAt: toIsoString(member.heartbeatAt),
      load: workerState ? { jobs: workerState.jobs, capacity: workerState.concurrency } : null,
    };
  });
}

/** `includeData` is true if the caller may view job data. */
export async function getOverview(services: Services, includeData: boolean): Promise<Overview> {
  const { node, store, sampler } = services;
  const [nodes, activity] = await Promise.all([listNodeViews(services), loadActivity(services)]);
  const profiles = node.catalog
    .listDefinitions('profile')
    .map((profile) => toProfileSummary(services, profile, activity, includeData));
  return {
    now: toIsoString(services.now()),
    revision: services.catalog().revision,
    jobs: sumJobCounts(activity.counts),
    nodes,
    flows: sampler.flows,
    attention: listAttentionItems(
      nodes,
      profiles,
      activity.failures,
      await store.ordering.countStuckKeys(),
      await store.unresolved.countBySource(),
      node.admissionControl.rejection,
      findRestoreBlockKey(services.catalog().switchedOff, 0),
    ),
  };
}
