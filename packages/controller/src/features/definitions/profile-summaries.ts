import type { ProfileLink, ProfileSummary } from '@yardmaster/api';
import { listDeferredProfiles, isProfileResponse, getSharedSourceName, type ProfileSpec } from '@yardmaster/engine';
import type { FailureCounts, StoredDefinition } from '@yardmaster/store';
import { countJobsByProfile, sumJobCounts, type ProfileCounts } from '../jobs/lookup.ts';
import type { Services } from '../../http/services.ts';
import { toIsoString } from '../../http/times.ts';

const RECENT_MS = 3_600_000;

export interface Activity {
  counts: Map<string, ProfileCounts>;
  /** Of the last hour. */
  failures: FailureCounts;
}

export async function loadActivity(services: Services): Promise<Activity> {
  const [counts, failures] = await Promise.all([
    countJobsByProfile(services),
    services.store.activity.countFailuresAfter(services.now() - RECENT_MS),
  ]);
  return { counts, failures };
}

function getProfileLinks({ responses, rejects, onError, acknowledge }: ProfileSpec): ProfileLink[] {
  const links: ProfileLink[] = responses
    .filter(isProfileResponse)
    .map(({ profile, queue }) => ({ profile, via: queue ? 'balanced' : 'chain' }));
  for (const response of responses)
    for (const profile of listDeferredProfiles(response))
      links.push({ profile, via: response.type === 'task' ? 'task' : 'wait' });
  if (rejects) links.push({ profile: rejects.profile, via: 'rejects' });
  if (onError) links.push({ profile: onError.profile, via: 'error' });
  if (acknowledge) links.push({ profile: acknowledge.profile, via: 'acknowledgement' });
  return [...new Map(links.map((link) => [`${link.via} ${link.profile}`, link])).values()];
}

/** `includeData` is true if the caller may view job data, which an agent's error may quote. */
export function toProfileSummary(
  { leader, catalog }: Services,
  { name, version, author, savedAt, enabled }: StoredDefinition,
  { counts, failures }: Activity,
  includeData: boolean,
): ProfileSummary {
  const { spec, loadError } = catalog().profiles.get(name) ?? {};
  const jobs = sumJobCounts(counts, name);
  const ended = jobs.succeeded + jobs.failed;
  const agentError =
    loadError ?? leader.agents.errors.get((spec?.claim && getSharedSourceName(spec.agent)) ?? name)?.message;
  const broken = agentError && (includeData ? agentError : 'it cannot take input; an operator can see the details');
  const blocked = jobs.queued > 0 ? leader.scheduler.getBlockReason(name) : undefined;
  const paused = jobs.waiting > 0 ? leader.blockedJobs.getBlockReason(name, includeData) : undefined;
  const working = blocked || paused ? 'blocked' : failures.counts.has(name) ? 'failing' : 'ok';
  return {
    name,
    version,
    author,
    savedAt: toIsoString(savedAt),
    enabled,
    description: spec?.description ?? null,
    agent: spec?.agent?.type ?? null,
    read: spec?.read?.format ?? null,
    write: spec?.write?.format ?? null,
    responses: spec?.responses.map(({ type }) => type) ?? [],
    next: spec ? getProfileLinks(spec) : [],
    health: !enabled ? 'disabled' : broken ? 'broken' : working,
    problem: broken ?? blocked ?? paused ?? null,
    jobs,
    runMs: ended === 0 ? null : Math.round((counts.get(name)!.runMs / ended) * 100) / 100,
  };
}
