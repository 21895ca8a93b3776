import type { ReplayOptions } from '@yardmaster/api';
import { loadProfile, type Catalog } from '@yardmaster/engine';
import { isSharedSource, RequestError, getRootId, type Payload, type Replay } from '@yardmaster/protocol';
import type { NewJob, Store, StoredJob } from '@yardmaster/store';
import { validateProfileName } from '../../dispatch/intake.ts';
import { requirePayload } from './lookup.ts';

/** The id of the first job that had the input of `job`. An archive's entries inherit the `replay` of their archive. */
export function getInputOrigin({ id, info }: StoredJob): string {
  const inputOf = info?.replay?.inputOf;
  const steps = id.slice(String(getRootId(id)).length);
  return inputOf !== undefined && /^(\.entry-\d+)*$/.test(steps) ? inputOf + steps : id;
}

export interface ReplayDependencies {
  store: Store;
  catalog: () => Catalog;
}

/** Creates replay inputs, and rejects options that the profile version does not support. */
export class ReplayFactory {
  /** How many responses each version has. */
  #responseCounts = new Map<number, number>();
  private readonly dependencies: ReplayDependencies;
  private readonly profile: string;
  private readonly options: ReplayOptions & { force?: boolean | undefined };
  readonly #bulk?: string;

  constructor(
    dependencies: ReplayDependencies,
    profile: string,
    options: ReplayOptions & { force?: boolean | undefined },
    bulk?: string,
  ) {
    this.dependencies = dependencies;
    this.profile = profile;
    this.options = options;
    this.#bulk = bulk;
  }

  /** Returns the version to pin the replay to, if any. `originalVersion` is the one that the job ran on. */
  async version(originalVersion?: number): Promise<number | undefined> {
    const { profile, options, dependencies } = this;
    const { version: requestedVersion = 'current', response } = options;
    const rejection = validateProfileName(dependencies.catalog(), profile);
    if (rejection) throw rejection;
    // A response's number is valid only within one version.
    if (requestedVersion === 'current' && response === undefined) return undefined;
    const version =
      requestedVersion === 'current'
        ? dependencies.catalog().profiles.get(profile)!.version
        : requestedVersion === 'original'
          ? originalVersion
          : requestedVersion;
    if (!version) throw new RequestError(409, 'the job has not run, so it has no original version');
    const count = await this.#countResponses(version);
    if (response !== undefined && response > count) {
      const has = `${count} ${count === 1 ? 'response' : 'responses'}`;
      throw new RequestError(422, `there is no response ${response}: version ${version} of "${profile}" has ${has}`);
    }
    return version;
  }

  async createInput(job: StoredJob, edited?: Payload): Promise<NewJob> {
    const { payloads, acknowledgements } = this.dependencies.store;
    const version = await this.version(job.outcome?.version);
    const replay: Replay = { of: job.id, version, response: this.options.response, bulk: this.#bulk };
    if (version && (this.options.version ?? 'current') === 'current') replay.followsCurrent = true;
    if (!edited) replay.inputOf = getInputOrigin(job);
    if (this.#checksDuplicates(job)) replay.checksDuplicates = true;
    return {
      profile: job.profile,
      info: { ...job.info, replay, acknowledgement: (await acknowledgements.getStatuses([job])).get(job.id) },
      // A stored payload is deleted with its chain, so the replay needs a copy.
      input: edited ?? (await payloads.write(payloads.read(requirePayload(job, 'input')))),
    };
  }

  /** A job that delivered nothing does not count as an original, so its sender may resend the input. */
  #checksDuplicates({ outcome, checkpoint, profile }: StoredJob): boolean {
    const { force, response } = this.options;
    if (force || response !== undefined || outcome?.status === 'succeeded' || checkpoint?.binding) return false;
    return isSharedSource(profile) || this.dependencies.catalog().profiles.get(profile)?.spec?.duplicates !== undefined;
  }

  async #countResponses(version: number): Promise<number> {
    const { profile, dependencies } = this;
    if (!this.#responseCounts.has(version)) {
      const saved = await dependencies.store.definitions.findVersion('profile', profile, version);
      if (!saved) throw new RequestError(404, `the profile "${profile}" has no version ${version}`);
      const { spec, loadError } = loadProfile(profile, version, saved.source, true);
      if (!spec) throw new RequestError(422, loadError!);
      this.#responseCounts.set(version, spec.responses.length);
    }
    return this.#responseCounts.get(version)!;
  }
}
