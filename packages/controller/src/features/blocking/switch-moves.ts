import {
  listDisabledResponseIds,
  listSwitchVersions,
  parseProfile,
  renameSwitches,
  type ProfileSpec,
  type ProfileVersions,
} from '@yardmaster/engine';
import { formatBlockKey } from '@yardmaster/protocol';
import type { MoveSwitches } from '@yardmaster/store';

/** Keeps the switches of the responses of `profile` with their targets when `source` is saved. */
export function createSwitchMover(profile: string, source: string): MoveSwitches {
  function parseSpec(text = ''): ProfileSpec | undefined {
    const parsed = parseProfile(text, { name: profile });
    return parsed.problems ? undefined : parsed.spec;
  }
  return async (gates, version, readSource) => {
    const newNames = new Map<string, string | undefined>();
    const offIds = listDisabledResponseIds(gates, profile);
    if (offIds.length === 0) return newNames;
    const versions: ProfileVersions = {};
    for (const earlier of new Set([version, ...listSwitchVersions(offIds)])) {
      const spec = parseSpec(await readSource(earlier));
      if (spec) versions[earlier] = spec;
    }
    const [spec, next] = [versions[version], parseSpec(source)];
    if (!spec || !next) return newNames;
    for (const [index, part] of renameSwitches({ version, spec }, offIds, versions, next).entries()) {
      if (part !== offIds[index])
        newNames.set(formatBlockKey({ profile, part: offIds[index]! }), part && formatBlockKey({ profile, part }));
    }
    return newNames;
  };
}
