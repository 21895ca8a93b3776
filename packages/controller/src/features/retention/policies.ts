import { loadProfile, type LoadedProfile, type ProfileSpec } from '@yardmaster/engine';
import type { Node, Settings } from '@yardmaster/node';
import { isSharedSource } from '@yardmaster/protocol';
import type { ChainPart } from '@yardmaster/store';

/** In milliseconds, with `Infinity` for no limit. `payloads` is never the longer period. */
export interface RetentionPolicy {
  jobs: number;
  payloads: number;
}

export function toDurationMs(period: number | 'forever'): number {
  return period === 'forever' ? Infinity : period;
}

export function resolveRetentionPolicy(
  { keepJobs, keepPayloads }: Settings,
  profileKeep: ProfileSpec['keep'],
): RetentionPolicy {
  const jobs = toDurationMs(
    profileKeep?.jobs ?? Math.max(toDurationMs(keepJobs), toDurationMs(profileKeep?.payloads ?? 0)),
  );
  return { jobs, payloads: Math.min(jobs, toDurationMs(profileKeep?.payloads ?? keepPayloads ?? jobs)) };
}

/** Returns what may be deleted of a chain. Its jobs share payloads, so the longest retention period applies to all. */
export function getRetentionAction(
  parts: (ChainPart & { keep: RetentionPolicy })[],
  now: number,
): 'everything' | 'payloads' | 'nothing' {
  // A source has no `keep`, and follows the profile that got its input.
  const deciding = parts.length > 1 ? parts.filter(({ profile }) => !isSharedSource(profile)) : parts;
  const isExpired = (field: keyof RetentionPolicy) =>
    deciding.every(({ endedAt, keep }) => endedAt + keep[field] <= now);
  if (parts.some(({ holding }) => holding > 0)) return 'nothing';
  if (isExpired('jobs')) return 'everything';
  return isExpired('payloads') && parts.some(({ hasPayloads }) => hasPayloads) ? 'payloads' : 'nothing';
}

/** How long each profile's jobs are kept. A deleted profile's last version still applies. */
export class RetentionPolicies {
  #deleted = new Map<string, LoadedProfile | undefined>();
  #revision = 0;
  readonly #node: Node;

  constructor(node: Node) {
    this.#node = node;
  }

  async getPolicy(name: string): Promise<RetentionPolicy & { spec: ProfileSpec | undefined }> {
    const loaded = this.#node.catalog.current.profiles.get(name) ?? (await this.#loadLastVersion(name));
    // A profile that this release cannot parse may specify any retention period.
    if (loaded?.loadError) return { jobs: Infinity, payloads: Infinity, spec: undefined };
    return { ...resolveRetentionPolicy(this.#node.settings, loaded?.spec?.keep), spec: loaded?.spec };
  }

  async #loadLastVersion(name: string): Promise<LoadedProfile | undefined> {
    const { catalog, store } = this.#node;
    if (this.#revision !== catalog.current.revision) this.#deleted.clear();
    this.#revision = catalog.current.revision;
    if (!this.#deleted.has(name)) {
      const [last] = await store.definitions.listVersions('profile', name, 1);
      this.#deleted.set(name, last && loadProfile(name, last.version, last.source, false));
    }
    return this.#deleted.get(name);
  }
}
