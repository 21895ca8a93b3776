import type { Retention, RetentionPeriods } from '@yardmaster/api';
import { REMOVED_JOBS_WRITER } from '@yardmaster/store';
import type { Routes } from '../../http/route.ts';
import type { Services } from '../../http/services.ts';
import { toIsoString } from '../../http/times.ts';
import { resolveRetentionPolicy, toDurationMs, type RetentionPolicy } from './policies.ts';

const toFiniteOrNull = (ms: number): number | null => (ms === Infinity ? null : ms);
const toPeriodsView = ({ jobs, payloads }: RetentionPolicy): RetentionPeriods => ({
  jobs: toFiniteOrNull(jobs),
  payloads: toFiniteOrNull(payloads),
});

async function loadRetentionView({ store, leader, node, catalog }: Services): Promise<Retention> {
  const { retention: cleaner } = leader;
  const cleaning = cleaner.isCleaning;
  const [tallies, unresolved, databaseBytes] = await Promise.all([
    store.activity.listCountsByWriter(),
    store.failures.countUnresolved(),
    store.retentionWriter.getDatabaseBytes(),
  ]);
  const profiles: Retention['profiles'] = [];
  for (const name of [...new Set([...catalog().profiles.keys(), ...tallies.map(({ profile }) => profile)])].sort()) {
    const { spec, ...keep } = await cleaner.policies.getPolicy(name);
    let [stored, removed] = [0, 0];
    for (const { profile, writer, open, waiting, succeeded, failed, cancelled } of tallies) {
      if (profile !== name) continue;
      stored += open + waiting + succeeded + failed + cancelled;
      if (writer === REMOVED_JOBS_WRITER) removed -= succeeded + failed + cancelled;
    }
    if (stored === 0 && !catalog().profiles.has(name)) continue;
    const own = spec?.keep !== undefined;
    profiles.push({ name, ...toPeriodsView(keep), own, stored, removed, unresolved: unresolved.get(name) ?? 0 });
  }
  return {
    defaults: {
      ...toPeriodsView(resolveRetentionPolicy(node.settings, undefined)),
      audit: toFiniteOrNull(toDurationMs(node.settings.keepAudit)),
    },
    profiles,
    cleaning,
    cleanedAt: toIsoString(cleaner.cleanedAt ?? null),
    problem: cleaner.problem ?? null,
    databaseBytes,
  };
}

export const retentionRoutes = {
  'GET /retention': loadRetentionView,

  async 'POST /retention/clean'(call) {
    await call.audit('retention.clean', 'cluster');
    call.leader.retention.triggerRun();
    return loadRetentionView(call);
  },
} satisfies Partial<Routes>;
