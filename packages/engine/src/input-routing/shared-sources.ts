import { isDeepStrictEqual } from 'node:util';
import { AGENT_PART, isSharedSource } from '@yardmaster/protocol';
import { type Catalog, isPartDisabled, type LoadedProfile, loadProfile } from '../definitions/catalog.ts';
import { type AgentSpec, canReply, findListeningAgent } from '../definitions/connector-options.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import { getSharedSourceName } from '../definitions/source-name.ts';

/** The agent options that may differ between profiles that share a source. `directory` has equivalent notations. */
const PER_PROFILE_OPTIONS = new Set(['pattern', 'reply', 'directory']);

export function getFilePatterns(agent: AgentSpec | undefined): string[] {
  return [(agent?.pattern ?? []) as string | string[]].flat();
}

/**
 * Adds a profile for each directory and HTTP path whose input is claimed. Its one agent serves all candidate profiles,
 * and its jobs only route. So polling, storing, dispatch and recovery treat a source as they do any profile.
 */
export function addSharedSources(catalog: Catalog): Catalog {
  const profiles = new Map([...catalog.profiles].filter(([name]) => !isSharedSource(name)));
  const candidateProfiles = new Map<string, string[]>();
  for (const [name, { spec }] of profiles) {
    const source = spec?.claim && getSharedSourceName(spec.agent);
    if (source) candidateProfiles.set(source, [...(candidateProfiles.get(source) ?? []), name]);
  }
  for (const [source, names] of candidateProfiles)
    profiles.set(source, createSourceProfile(catalog, source, names.sort()));
  return { ...catalog, profiles };
}

function createSourceProfile(catalog: Catalog, name: string, candidateProfiles: string[]): LoadedProfile {
  const loadedProfiles = candidateProfiles.map((candidate) => catalog.profiles.get(candidate)!);
  const enabledProfiles = loadedProfiles.filter(
    ({ policy }, index) => policy.enabled && !isPartDisabled(catalog, candidateProfiles[index]!, AGENT_PART),
  );
  const specs = (enabledProfiles.length > 0 ? enabledProfiles : loadedProfiles).map(({ spec }) => spec!);
  const agent = { ...specs[0]!.agent! };
  if (canReply(agent)) agent.reply = specs.every((spec) => spec.agent!.reply === 'accepted') ? 'accepted' : 'output';
  if (findListeningAgent(agent)?.claimBy !== 'headers')
    agent.pattern = [...new Set(specs.flatMap((spec) => getFilePatterns(spec.agent)))];

  const emptyProfile = loadProfile('source', 0, '{}', enabledProfiles.length > 0);
  return {
    ...emptyProfile,
    spec: { ...emptyProfile.spec!, name, agent },
    policy: {
      ...emptyProfile.policy,
      priority: Math.max(...loadedProfiles.map(({ policy }) => policy.priority)),
      // Concurrent routing jobs could reorder the input.
      concurrency: loadedProfiles.some(({ spec }) => spec!.orderBy !== undefined) ? 1 : undefined,
    },
    runsCode: loadedProfiles.some(({ runsCode }) => runsCode),
    isSideEffectFree: false,
    candidateProfiles,
  };
}

/** Returns a key that is equal for agents that receive the same input. */
export function getEndpointKey({ agent }: ProfileSpec): string | undefined {
  return findListeningAgent(agent)?.getEndpointKey(agent!) ?? getSharedSourceName(agent);
}

/** Returns an error message if the agents of two enabled profiles with the same endpoint conflict. */
export function findAgentConflict(spec: ProfileSpec, other: ProfileSpec): string | undefined {
  const [agent, otherAgent] = [spec.agent!, other.agent!];
  if (spec.claim && other.claim) {
    const differing = Object.keys({ ...agent, ...otherAgent }).find(
      (option) => !PER_PROFILE_OPTIONS.has(option) && !isDeepStrictEqual(agent[option], otherAgent[option]),
    );
    return differing && `shares its agent with the profile "${other.name}", so both need the same "${differing}"`;
  }
  const hint = 'give both a "claim", change one, or disable it';
  const listeningAgent = findListeningAgent(agent);
  if (listeningAgent)
    return `would serve the same ${listeningAgent.endpointLabel} as the profile "${other.name}"; ${hint}`;
  const overlaps = getFilePatterns(agent).some((a) =>
    getFilePatterns(otherAgent).some((b) => a === '*' || b === '*' || a.toLowerCase() === b.toLowerCase()),
  );
  return overlaps && (spec.claim ?? other.claim)
    ? `would take the same files as the profile "${other.name}"; ${hint}`
    : undefined;
}
