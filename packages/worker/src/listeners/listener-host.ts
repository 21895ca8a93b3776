import { setTimeout as sleep } from 'node:timers/promises';
import { isPartDisabled, type LoadedProfile } from '@yardmaster/engine';
import { assertSameSubmission, type Node } from '@yardmaster/node';
import {
  AGENT_PART,
  canRunLocally,
  getMonotonicMs,
  RequestError,
  type Checkpoint,
  type InputInfo,
  type JobDetail,
  type JobError,
  type Payload,
  type WorkerCapabilities,
} from '@yardmaster/protocol';
import type { LocalJobs, StoredInput } from '../local-jobs/local-jobs.ts';

const MAX_LOCAL_JOBS = 4096;
const MAX_QUEUED_BYTES = 64 * 1024 * 1024;
/** After this timeout the sender learns only that its input is stored, and can repeat it with its idempotency key. */
const RESULT_TIMEOUT_MS = 55_000;

interface Submission {
  profile: string;
  info: InputInfo;
  input: Payload;
}

/** The data for a reply: a report, or a job's stored checkpoint or outcome. */
export interface ConversionOutcome {
  status?: string;
  output?: Payload | undefined;
  error?: JobError | undefined;
  detail?: JobDetail | undefined;
  checkpoint?: Checkpoint | undefined;
}

/** Returns the result that was committed with the input. If there is none, call `ListenerHost.waitForResult`. */
export function getCommittedResult({ report, repeated }: StoredInput): ConversionOutcome | undefined {
  return report && !repeated && (report.checkpoint || report.status !== 'progress') ? report : undefined;
}

/**
 * The protocol-independent steps of a `Listener`, in the order of their use. A rejection is a `RequestError`, whose
 * status the listener translates to its protocol. The steps of every input avoid `async`, which would add a promise.
 */
export class ListenerHost {
  /** Set once the node has been draining for `drainGrace`, the time that load balancers need to remove it. */
  isClosed = false;
  readonly node: Node;
  readonly #jobs: LocalJobs;
  readonly #getCapabilities: () => WorkerCapabilities;

  constructor(node: Node, jobs: LocalJobs, getCapabilities: () => WorkerCapabilities) {
    this.node = node;
    this.#jobs = jobs;
    this.#getCapabilities = getCapabilities;
  }

  /** Returns the principal of an API token. A protocol with its own credentials verifies those itself. */
  authenticate(token: string): ReturnType<Node['authenticator']['authenticate']> {
    return this.node.authenticator.authenticate(token);
  }

  /** Throws 503 if the profile or this worker accepts no input, and 429 if this worker is full. */
  assertAccepting(profile: string, { policy }: LoadedProfile): void {
    if (!policy.enabled) throw new RequestError(503, `the profile "${profile}" is disabled`);
    if (isPartDisabled(this.node.catalog.current, profile, AGENT_PART))
      throw new RequestError(503, `the agent of "${profile}" is switched off`);
    if (this.isClosed) throw new RequestError(503, 'this worker is drained');
    if (!this.node.membership.holdsLease) throw new RequestError(503, 'this worker cannot reach the database');
    if (this.#jobs.runs.size >= MAX_LOCAL_JOBS || this.#jobs.queuedBytes > MAX_QUEUED_BYTES)
      throw new RequestError(429, 'this worker has all the requests that it can hold');
  }

  /** While a cluster limit is exceeded, returns a promise that rejects unless `uniqueKey` already has a job. */
  checkAdmission(uniqueKey: string | undefined): Promise<void> | undefined {
    const { admissionControl } = this.node;
    return admissionControl.rejection ? admissionControl.assertAdmissible(uniqueKey) : undefined;
  }

  /**
   * Resolves once `job` is committed. `uniqueKey` comes from `hashIdempotencyKey`. With `needsResult`, the job is
   * converted first where possible, so that one commit stores both the input and the result.
   */
  submit(
    loaded: LoadedProfile,
    job: Submission,
    uniqueKey: string | undefined,
    needsResult: boolean,
  ): Promise<StoredInput> {
    return uniqueKey === undefined
      ? this.#commitJob(loaded, job, undefined, needsResult)
      : this.#submitOnce(loaded, job, uniqueKey, needsResult);
  }

  /** Polls until job `id` has been converted. Resolves with an empty result on timeout, or if `connection` closes. */
  async waitForResult(id: string, connection: { readonly destroyed: boolean }): Promise<ConversionOutcome> {
    const deadline = getMonotonicMs() + RESULT_TIMEOUT_MS;
    for (
      let delayMs = 2;
      getMonotonicMs() < deadline && !connection.destroyed;
      delayMs = Math.min(delayMs * 1.5, 250)
    ) {
      const job = await this.node.store.jobs.find(id);
      // Retention has removed the job or its payloads, but not yet its idempotency key.
      if (!job || job.payloadsPurged) break;
      if (job.checkpoint) return { checkpoint: job.checkpoint };
      if (job.outcome) return job.outcome;
      await sleep(delayMs);
    }
    return {};
  }

  async #submitOnce(
    loaded: LoadedProfile,
    job: Submission,
    uniqueKey: string,
    needsResult: boolean,
  ): Promise<StoredInput> {
    const { store } = this.node;
    const existingSeq = (await store.jobs.findUniqueKeyOwners([uniqueKey])).get(uniqueKey);
    const stored =
      existingSeq === undefined
        ? await this.#commitJob(loaded, job, uniqueKey, needsResult)
        : { id: String(existingSeq), repeated: true };
    if (stored.repeated)
      await assertSameSubmission(store, stored.id, job).finally(() => store.payloads.discard(job.input));
    return stored;
  }

  #commitJob(
    { policy, spec }: LoadedProfile,
    job: Submission,
    uniqueKey: string | undefined,
    needsResult: boolean,
  ): Promise<StoredInput> {
    const runsLocally = canRunLocally(policy, this.#getCapabilities());
    // With duplicate detection, a job must be committed before later input can be dropped as its duplicate.
    return runsLocally && needsResult && !spec?.duplicates
      ? this.#jobs.convert(job, uniqueKey)
      : this.#jobs.store(job, uniqueKey, !runsLocally);
  }
}
