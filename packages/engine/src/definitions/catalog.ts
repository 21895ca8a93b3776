import { formatBlockKey, type SchedulingPolicy } from '@yardmaster/protocol';
import type { Library } from '../conversion/conversion.ts';
import { isSideEffectFree, runsCode } from './capabilities.ts';
import { findResponseConnector } from './connector-options.ts';
import { parseProfile } from './parse-profile.ts';
import type { ProfileSpec } from './profile-schema.ts';

export interface LoadedProfile {
  version: number;
  /** Absent if this node cannot parse the profile. Its jobs then fail with `loadError`. */
  spec: ProfileSpec | undefined;
  loadError?: string;
  policy: SchedulingPolicy;
  runsCode: boolean;
  /** A child job of this profile can be converted in its parent's attempt. */
  isSideEffectFree: boolean;
  /** Set for a shared source: the profiles that share its directory or HTTP path. */
  candidateProfiles?: string[];
}

/** All saved definitions at one revision. Plain data, which is copied to job threads. */
export interface Catalog extends Library {
  revision: number;
  profiles: ReadonlyMap<string, LoadedProfile>;
  /** The block keys of the disabled agents and responses. */
  switchedOff?: ReadonlySet<string>;
}

/** The policy of an unknown profile: any worker may run its jobs, which fail with the cause. */
export const DEFAULT_POLICY: SchedulingPolicy = { enabled: true, labels: [], needsFiles: false, priority: 0 };

export function isPartDisabled({ switchedOff }: Catalog, profile: string, part: string): boolean {
  return switchedOff !== undefined && switchedOff.size > 0 && switchedOff.has(formatBlockKey({ profile, part }));
}

export function isOrdered({ profiles }: Catalog, name: string): boolean {
  return profiles.get(name)?.policy.ordered === true;
}

export function loadProfile(name: string, version: number, source: string, enabled: boolean): LoadedProfile {
  const parsed = parseProfile(source, { name });
  if (parsed.problems) {
    const { line, message } = parsed.problems[0]!;
    const loadError = `this node cannot read version ${version} of the profile "${name}": line ${line}: ${message}`;
    return {
      version,
      spec: undefined,
      loadError,
      policy: { ...DEFAULT_POLICY, enabled },
      runsCode: false,
      isSideEffectFree: false,
    };
  }
  const { spec } = parsed;
  const { route, priority, concurrency, rate } = spec;
  const needsFiles = spec.responses.some((response) => findResponseConnector(response.type)?.usesFilesRoot?.(response));
  return {
    version,
    spec,
    policy: {
      enabled,
      labels: route.labels,
      needsFiles,
      priority,
      concurrency,
      rate,
      ordered: spec.orderBy !== undefined,
    },
    runsCode: runsCode(spec),
    isSideEffectFree: isSideEffectFree(spec),
  };
}
