import type { ProfileCounts } from '../jobs/lookup.ts';

/** No profile can have this name. */
const OTHER = '(other)';

const countJobs = (counts: ProfileCounts | undefined): number =>
  Object.values(counts?.jobs ?? {}).reduce((sum, count) => sum + count, 0);

/** Bounds the values of the label `profile`. A profile keeps its value, so series are stable. */
export class ProfileLabels {
  #labelledProfiles = new Set<string>();
  readonly #maxLabels: number;

  constructor(maxLabels: number) {
    this.#maxLabels = maxLabels;
  }

  get all(): string[] {
    return [...this.#labelledProfiles, OTHER];
  }

  getLabel(profile: string): string {
    return this.#labelledProfiles.has(profile) ? profile : OTHER;
  }

  /**
   * Releases the labels of deleted profiles. If not all profiles fit, those with the most jobs get labels, and
   * idle ones get none.
   */
  updateProfiles(profiles: ReadonlyMap<string, unknown>, counts: Map<string, ProfileCounts>): void {
    for (const name of this.#labelledProfiles) if (!profiles.has(name)) this.#labelledProfiles.delete(name);
    const candidates = [...profiles.keys()]
      .filter((name) => !this.#labelledProfiles.has(name))
      .map((name) => ({ name, jobs: countJobs(counts.get(name)) }))
      .filter(({ jobs }) => jobs > 0 || profiles.size <= this.#maxLabels)
      .sort((a, b) => b.jobs - a.jobs);
    for (const { name } of candidates.slice(0, this.#maxLabels - this.#labelledProfiles.size))
      this.#labelledProfiles.add(name);
  }
}
