// A switch is stored under the id of its response, and default ids are positional. These keep it attached to its
// target.
import { AGENT_PART, parseBlockKey } from '@yardmaster/protocol';
import { getResponseIds } from '../definitions/connector-options.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import { matchResponses } from './response-matching.ts';
import type { ProfileVersion, ProfileVersions } from './resumption.ts';

/** Names a response that only an earlier version has: `file_2@7`. */
export function formatVersionedId(id: string, version: number): string {
  return `${id}@${version}`;
}

export function parseVersionedId(part: string): { id: string; version: number | undefined } {
  const [id = '', version] = part.split('@');
  return { id, version: version === undefined ? undefined : Number(version) };
}

/** Returns the ids of the responses of `profile` that are in `blockKeys`. */
export function listDisabledResponseIds(blockKeys: Iterable<string>, profile: string): string[] {
  return Array.from(blockKeys, parseBlockKey)
    .filter((blockKey) => blockKey.profile === profile && blockKey.part !== AGENT_PART)
    .map(({ part }) => part);
}

/** Returns the earlier versions that `disabledIds` refer to. */
export function listSwitchVersions(disabledIds: string[]): number[] {
  return disabledIds.flatMap((part) => parseVersionedId(part).version ?? []);
}

/**
 * For each response of `other`, returns the id of the switch that applies to it while `saved` is the current version,
 * if any. `versions` must contain those of `listSwitchVersions(disabledIds)`.
 */
export function findSwitchIds(
  saved: ProfileSpec,
  disabledIds: string[],
  versions: ProfileVersions,
  other: ProfileSpec,
): (string | undefined)[] {
  const listed = getResponseIds(saved.responses).map((part, index) => ({
    part,
    spec: saved.responses[index]!,
    isPreferred: disabledIds.includes(part),
  }));
  const removed = disabledIds.flatMap((part) => {
    const { id, version } = parseVersionedId(part);
    const responses = (version !== undefined && versions[version]?.responses) || [];
    const spec = responses[getResponseIds(responses).indexOf(id)];
    return spec ? [{ part, spec, isPreferred: true, isRemoved: true }] : [];
  });
  const previous = [...listed, ...removed];
  return matchResponses(previous, other.responses).map((match) =>
    match === undefined ? undefined : previous[match]!.part,
  );
}

/**
 * Returns the new id for each of `disabledIds` when `next` replaces `saved`, or `undefined` for one to delete. The
 * switch of a removed response is kept under a versioned id, so that it is still disabled after a rollback.
 */
export function renameSwitches(
  saved: ProfileVersion,
  disabledIds: string[],
  versions: ProfileVersions,
  next: ProfileSpec,
): (string | undefined)[] {
  const governing = findSwitchIds(saved.spec, disabledIds, versions, next);
  const [savedIds, nextIds] = [getResponseIds(saved.spec.responses), getResponseIds(next.responses)];
  return disabledIds.map((part) => {
    if (governing.includes(part)) return nextIds[governing.indexOf(part)];
    if (savedIds.includes(part)) return formatVersionedId(part, saved.version);
    // Release 0.1.0 kept the switch of a removed response under its plain id, which another response may take now.
    return governing[nextIds.indexOf(part)] === undefined ? part : undefined;
  });
}
