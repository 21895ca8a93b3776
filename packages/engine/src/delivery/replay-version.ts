// Decides which version a replay runs on, and which switches it obeys.
import type { InputInfo } from '@yardmaster/protocol';
import type { Catalog } from '../definitions/catalog.ts';
import { REMOVED_RESPONSE } from '../conversion/conversion.ts';
import { matchResponses } from './response-matching.ts';
import { getResponseTraits, type ResponseTraits } from './response-traits.ts';
import type { ProfileVersion, ProfileVersions } from './resumption.ts';
import { findSwitchIds, formatVersionedId, listDisabledResponseIds } from './switch-ids.ts';

/** Returns the version that an operator chose for a replay. Later saves do not change it. */
export function getPinnedVersion(info: InputInfo | undefined): number | undefined {
  return info?.replay?.followsCurrent ? undefined : info?.replay?.version;
}

/** Translates the number of a replay's only response to `target`, from the version in which it was chosen. */
export function renumberReplay(
  info: InputInfo | undefined,
  versions: ProfileVersions,
  target: ProfileVersion,
): InputInfo | undefined {
  const replay = info?.replay;
  if (!replay?.response || !replay.version || replay.version === target.version) return info;
  const selected = replay.response - 1;
  const previous = versions[replay.version]!.responses.map((spec, index) => ({
    spec,
    isPreferred: index === selected,
  }));
  const index = matchResponses(previous, target.spec.responses).indexOf(selected);
  return {
    ...info,
    replay: { ...replay, version: target.version, response: index < 0 ? REMOVED_RESPONSE : index + 1 },
  };
}

/** The responses of a version that is not current use the current switches, and have their own circuit breakers. */
export function getPinnedTraits(
  { profiles, switchedOff = new Set() }: Catalog,
  { version, spec }: ProfileVersion,
  versions: ProfileVersions,
): ResponseTraits[] {
  const current = profiles.get(spec.name)?.spec;
  const switchIds = current && findSwitchIds(current, listDisabledResponseIds(switchedOff, spec.name), versions, spec);
  return getResponseTraits(spec).map((traits, index) => {
    const breakerId = formatVersionedId(traits.id, version);
    return { ...traits, breakerId, id: switchIds ? (switchIds[index] ?? breakerId) : traits.id };
  });
}
