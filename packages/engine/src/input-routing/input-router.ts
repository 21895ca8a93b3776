import { AGENT_PART, CLAIMED_STEP, formatBlockKey, type Report, type WorkerCapabilities } from '@yardmaster/protocol';
import { type Catalog, isPartDisabled } from '../definitions/catalog.ts';
import type { JobContext } from '../conversion/conversion.ts';
import { toJobError, withErrorContext } from '../conversion/job-error.ts';
import { createChildJob } from '../delivery/chain.ts';
import { setReportError } from '../delivery/errors.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import type { JobServices } from '../threads/job-services.ts';
import { compileClaim, type ClaimMatcher } from './claim.ts';
import { compileFingerprint, type ComputeFingerprint } from '../deduplication/fingerprint.ts';

/** Runs in a job thread before conversion. Routes input from a shared source to a profile, and drops duplicates. */
export class InputRouter {
  #claims = new WeakMap<ProfileSpec, ClaimMatcher>();
  #fingerprints = new WeakMap<ProfileSpec, ComputeFingerprint>();
  private readonly catalog: Catalog;
  readonly #traits: WorkerCapabilities;
  readonly #findOriginalJob: JobServices['findOriginalJob'];

  constructor(catalog: Catalog, traits: WorkerCapabilities, findOriginalJob: JobServices['findOriginalJob']) {
    this.catalog = catalog;
    this.#traits = traits;
    this.#findOriginalJob = findOriginalJob;
  }

  /** Resolves with true if `report` now has the attempt's result, or with false if the input is to be converted. */
  async tryCompleteAttempt(report: Report, job: JobContext, spec: ProfileSpec): Promise<boolean> {
    const claimants = this.catalog.profiles.get(spec.name)?.candidateProfiles;
    try {
      if (!claimants) return await this.#dropIfDuplicate(report, job, spec);
      await this.#routeInput(report, job, claimants);
    } catch (error) {
      setReportError(report, toJobError(error, job.info));
    }
    return true;
  }

  async #dropIfDuplicate(report: Report, job: JobContext, spec: ProfileSpec): Promise<boolean> {
    if (job.info?.replay && !job.info.replay.checksDuplicates) return false;
    if (!this.#fingerprints.has(spec)) this.#fingerprints.set(spec, compileFingerprint(spec, this.catalog));
    const fingerprint = await this.#fingerprints.get(spec)!(job);
    const duplicateOf = fingerprint && (await this.#findOriginalJob(job.id, fingerprint, spec.duplicates!.within));
    if (!duplicateOf) return false;
    const note = `a duplicate of job ${duplicateOf}`;
    const responses = spec.responses.map(({ type }) => ({ type, status: 'skipped' as const, note }));
    report.detail = { duplicateOf, logs: [`dropped as ${note}`], responses };
    return true;
  }

  async #routeInput(report: Report, job: JobContext, allCandidates: string[]): Promise<void> {
    const { catalog } = this;
    const { claimants = allCandidates, replay, ...inputInfo } = job.info ?? {};
    const info = replay
      ? {
          ...inputInfo,
          replay: { of: replay.of, ...(replay.checksDuplicates && { checksDuplicates: replay.checksDuplicates }) },
        }
      : inputInfo;
    const mismatches: string[] = [];
    let best: { score: number; names: string[] } = { score: -Infinity, names: [] };
    for (const name of allCandidates.filter((candidate) => claimants.includes(candidate))) {
      const { spec, policy } = catalog.profiles.get(name)!;
      // A disabled profile still matches, so that its input waits for it, but loses to an enabled one of equal rank.
      const score = spec!.claim!.rank * 2 + Number(policy.enabled);
      if (score < best.score) continue;
      const mismatch = await this.#getClaimMatcher(spec!)(job);
      if (mismatch !== undefined) mismatches.push(`${name}: ${mismatch}`);
      else best = { score, names: score > best.score ? [name] : [...best.names, name] };
    }

    const [profile, tiedProfile] = best.names;
    if (profile === undefined || tiedProfile !== undefined) {
      const message = tiedProfile
        ? `it is claimed by ${best.names.join(' and ')}; narrow a claim, or give one a higher rank`
        : `no profile claims it (${mismatches.join('; ')})`;
      setReportError(report, { kind: 'data', message });
    } else if (isPartDisabled(catalog, profile, AGENT_PART)) {
      report.status = 'retry';
      report.gate = formatBlockKey({ profile, part: AGENT_PART });
    } else {
      const children = { profile, step: CLAIMED_STEP, inputs: [] };
      report.children = [
        createChildJob(children, { input: job.input, info }, 1, catalog, this.#traits, report.startedAt),
      ];
      report.detail = { logs: [`claimed by ${profile}`] };
    }
  }

  #getClaimMatcher(spec: ProfileSpec): ClaimMatcher {
    let claim = this.#claims.get(spec);
    claim ??= withErrorContext(`the claim of ${spec.name}`, () => compileClaim(spec, this.catalog));
    this.#claims.set(spec, claim);
    return claim;
  }
}
