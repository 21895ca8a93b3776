import { TargetError, type Delivery } from '@yardmaster/connectors';
import { DataError, redactText } from '@yardmaster/formats';
import {
  getInlineSize,
  getErrorMessage,
  pack,
  getRootId,
  getPayloadSize,
  type Child,
  type JobError,
  type Payloads,
  type Report,
  type ResponseOutcome,
  type WorkerCapabilities,
  type Work,
} from '@yardmaster/protocol';
import ms from 'ms';
import { getAgentsUpstreamOfResponse } from '../agents/file-loops.ts';
import type { Catalog } from '../definitions/catalog.ts';
import { readChildren } from '../conversion/children.ts';
import type { Children, PlannedResponse } from '../conversion/conversion.ts';
import { readRecords } from '../conversion/record-spool.ts';
import { redactJson } from '../redact-json.ts';
import { findResponseConnector } from '../definitions/connector-options.ts';
import type { JobServices } from '../threads/job-services.ts';
import type { Attempt } from '../threads/thread-messages.ts';
import { createChildJob, createFanInJobs, describeChildJobs } from './chain.ts';
import {
  hasSideEffects,
  NOT_STARTED,
  decryptStagingRecord,
  encryptStagingRecord,
  type Progress,
  type Encryptor,
} from './progress.ts';
import { DeliveryGuard } from './delivery-guard.ts';
import type { SharedValues } from './shared-values.ts';
import type { CircuitBreakerCache } from './circuit-breaker-cache.ts';
import { DeliveryBlockedError, OutdatedPlanError, PlanningError, setReportError } from './errors.ts';

const MAX_CHILDREN_PER_REPORT = 1000;
const MAX_CHILD_BYTES_PER_REPORT = 2 * 1024 * 1024;

export interface DeliveryHost {
  clusterId: string;
  filesRoot: string;
  services: JobServices;
  shared: SharedValues;
  circuitBreakers: CircuitBreakerCache;
  catalog: Catalog;
  /** The last revision that changed a connection, a secret, a code table or a module. */
  libraryRevision: number;
  traits: WorkerCapabilities;
  now(): number;
  hasCheckpoint(job: string): Promise<boolean>;
  getJobCreatedAt(job: string): Promise<number>;
  /** Whether `job` still exists and has not succeeded. */
  mayRunAgain(job: string): Promise<boolean>;
  encryptor: Encryptor;
}

/**
 * Resolves once `report` is durable, with false if the name that it reserves is in use. Rejects if the job was revoked.
 */
export type RecordProgress = (report: Report) => Promise<boolean>;

/** Whether `cause` shows that the target has not applied the delivery. */
function isDefinitelyNotApplied(cause: unknown): boolean {
  if (!(cause instanceof TargetError)) return cause instanceof DataError;
  const { permanent, down, inDoubt = !permanent && !down } = cause.advice;
  return !inDoubt;
}

/**
 * Delivers one job's responses in order. Before each effect outside the cluster, it commits the output and the progress
 * so far, so a later attempt delivers the same bytes and resumes at the same response.
 */
export class ResponseExecutor {
  #abortController = new AbortController();
  #plan: NonNullable<Attempt['delivery']>;
  #progress: Progress;
  #step: number;
  #children: Child[] = [];
  #pendingCommit: Promise<unknown> = Promise.resolve();
  #payloads: Payloads;
  private readonly host: DeliveryHost;
  private readonly work: Work;
  readonly #attempt: Attempt;
  readonly #recordProgress: RecordProgress;

  constructor(host: DeliveryHost, work: Work, attempt: Attempt, recordProgress: RecordProgress) {
    this.host = host;
    this.work = work;
    this.#attempt = attempt;
    this.#recordProgress = recordProgress;
    const { version, detail = {} } = attempt;
    this.#plan = attempt.delivery!;
    const { converted, resumed, edits } = this.#plan;
    this.#progress = resumed
      ? { ...resumed, converted }
      : { version, converted, done: 0, ...NOT_STARTED, detail, edits };
    this.#step = work.checkpoint?.step ?? 0;
    this.#payloads = {
      read: (payload) => host.services.read(payload),
      write: (chunks) => host.services.write(chunks, getRootId(work.id)),
    };
  }

  abort(): void {
    this.#abortController.abort(new Error('the job was cancelled or given to another worker'));
  }

  /** Resolves with the attempt's last report, or with a recorded `progress` if the next response must be planned first. */
  async run(): Promise<Report> {
    const { plans, timeout } = this.#plan;
    const progress = this.#progress;
    const responses = (progress.detail.responses ??= []);
    const childPlanCount = progress.converted.children?.length ?? 0;
    const timer = setTimeout(
      () => this.#abortController.abort(new TargetError(`no answer within the timeout of ${ms(timeout)}`)),
      timeout - (this.#attempt.endedAt - this.#attempt.startedAt),
    );
    try {
      while (progress.done < plans.length) {
        const plan = plans[progress.done]!;
        const index = progress.done - childPlanCount;
        if (plan.kind === 'later' || (index >= 0 && this.#isOutdated())) return await this.#checkpointForReplanning();
        const outcome = await this.#executePlan(plan, index).catch((cause: unknown) =>
          cause instanceof OutdatedPlanError ? undefined : this.#recordIgnoredFailure(cause, index),
        );
        if (!outcome) return await this.#checkpointForReplanning();
        if (index >= 0) responses.push(outcome);
        Object.assign(
          progress,
          { done: progress.done + 1 },
          NOT_STARTED,
          progress.edits?.responses[index + 1]?.progress,
        );
      }
      return { ...this.#createReport('succeeded'), output: progress.converted.output };
    } catch (cause) {
      this.#abortController.abort(cause);
      // Reports must be recorded in order.
      await this.#pendingCommit.catch(() => {});
      if (cause instanceof DeliveryBlockedError)
        return { ...this.#createCheckpointReport(), status: 'retry', gate: cause.blockKey };
      return this.#createFailureReport(cause, progress.done - childPlanCount);
    } finally {
      clearTimeout(timer);
    }
  }

  #isOutdated(): boolean {
    const { catalog, libraryRevision } = this.host;
    const { revision, currentVersion } = this.#plan;
    if (catalog.revision <= revision) return false;
    return libraryRevision > revision || catalog.profiles.get(this.work.profile)?.version !== currentVersion;
  }

  async #checkpointForReplanning(): Promise<Report> {
    const report = this.#createCheckpointReport();
    await (this.#pendingCommit = this.#recordProgress(report));
    return report;
  }

  #createFailureReport(cause: unknown, index: number): Report {
    const { detail, converted } = this.#progress;
    const type = this.#plan.responses[index]?.type ?? 'profile';
    const note = redactText(getErrorMessage(cause));
    const message = `${this.work.info?.name ?? 'input'}: ${index < 0 ? '' : `responses[${index}] (${type}): `}${note}`;
    const error: JobError =
      cause instanceof PlanningError ? cause.error : { kind: cause instanceof DataError ? 'data' : 'target', message };
    const report = this.#createCheckpointReport();
    report.detail = { ...detail, responses: [...detail.responses!, { type, status: 'failed', note }] };
    report.output = converted.output;
    const afterMs = cause instanceof TargetError ? cause.advice.retryAfterMs : undefined;
    const retry = { rule: this.#plan.retry, attempt: (this.work.attempts ?? 0) + 1, afterMs };
    return setReportError(report, error, this.#isFinal(cause) ? undefined : retry);
  }

  #isFinal(cause: unknown): boolean {
    if (cause instanceof DataError || cause instanceof PlanningError) return true;
    if (cause instanceof TargetError && cause.advice.permanent) return true;
    return (this.work.attempts ?? 0) + 1 >= this.#plan.retry.attempts;
  }

  /** Returns the outcome of a final failure under `onFailure: continue`. Rethrows any other `cause`. */
  #recordIgnoredFailure(cause: unknown, index: number): ResponseOutcome {
    const response = this.#plan.responses[index];
    if (
      !response?.continueOnFailure ||
      cause instanceof DeliveryBlockedError ||
      this.#abortController.signal.aborted ||
      !this.#isFinal(cause)
    )
      throw cause;
    return { type: response.type, status: 'failed', note: redactText(getErrorMessage(cause)) };
  }

  async #executePlan(plan: Exclude<PlannedResponse, { kind: 'later' }>, index: number): Promise<ResponseOutcome> {
    if (plan.kind === 'done') return plan.outcome;
    if (plan.kind === 'failed') throw new PlanningError(plan.error);
    if (plan.kind === 'skip') return { type: this.#plan.responses[index]!.type, status: 'skipped', note: plan.reason };
    this.#progress.own = plan.own;
    if (plan.kind === 'outside') return this.#deliverGuarded(plan, index);
    if (index >= 0) this.#createGuard(index).assertEnabled();
    return this.#createChildJobs(plan.children);
  }

  #createGuard(index: number, getTargetHost = (): string => ''): DeliveryGuard {
    const { id: job, profile } = this.work;
    const { id: part, breakerId } = this.#plan.responses[index]!;
    return new DeliveryGuard(this.host, { job, profile, part, breakerId }, getTargetHost);
  }

  /** Delivers unless the target's circuit breaker is open, and reports the result to that breaker. */
  async #deliverGuarded(plan: PlannedResponse & { kind: 'outside' }, index: number): Promise<ResponseOutcome> {
    const guard = this.#createGuard(index, () => findResponseConnector(plan.type)!.host?.(plan.options) ?? '');
    const progress = this.#progress;
    const { transmission = 'inDoubt' } = progress;
    try {
      guard.assertNotBlocked();
      const outcome = await this.#deliver(plan, index, guard);
      // After a save, the circuit breaker of this name may belong to another target.
      if (!this.#isOutdated()) guard.recordReachable();
      return outcome;
    } catch (cause) {
      const isAborted = this.#abortController.signal.aborted;
      if (cause instanceof DeliveryBlockedError || cause instanceof OutdatedPlanError)
        progress.transmission = transmission;
      else if (
        transmission !== 'inDoubt' &&
        (findResponseConnector(plan.type)!.stages || (!isAborted && isDefinitelyNotApplied(cause)))
      )
        progress.transmission = 'refused';
      if (isDefinitelyNotApplied(cause) && !findResponseConnector(plan.type)!.stages)
        progress.refusal = cause instanceof TargetError && !cause.advice.permanent ? 'temporary' : 'permanent';
      if (cause instanceof TargetError && !isAborted && !this.#isOutdated())
        guard.recordError(cause, this.#isFinal(cause));
      throw cause;
    }
  }

  async #createChildJobs(children: Children): Promise<ResponseOutcome> {
    let position = 0;
    let bytes = 0;
    for await (const input of readChildren(children.inputs, this.#payloads)) {
      if (++position <= this.#progress.made) continue;
      this.#children.push(
        createChildJob(children, input, position, this.host.catalog, this.host.traits, this.host.now()),
      );
      this.#progress.made = position;
      bytes += getInlineSize(input.input);
      if (this.#children.length < MAX_CHILDREN_PER_REPORT && bytes < MAX_CHILD_BYTES_PER_REPORT) continue;
      await this.#commit();
      bytes = 0;
    }
    this.#children.push(...createFanInJobs(children, position));
    return describeChildJobs(children, position);
  }

  async #deliver(
    { type, options, fileName }: PlannedResponse & { kind: 'outside' },
    index: number,
    guard: DeliveryGuard,
  ): Promise<ResponseOutcome> {
    const { host, work } = this;
    const { output, mediaType, records } = this.#progress.own ?? this.#progress.converted;
    const { signal } = this.#abortController;
    const response = findResponseConnector(type)!;
    const releases: (() => void)[] = [];
    let isConfirmed = false;
    // The state of another cluster's deliveries is unknown, so they count as active.
    const isForeign = (key: string): boolean => !key.startsWith(`${host.clusterId}-`);
    const parseJobId = (key: string): string => key.slice(host.clusterId.length + 1).replace(/-r\d+$/, '');
    const delivery: Delivery = {
      key: `${host.clusterId}-${work.id}-r${this.#progress.edits?.responses[index]!.slot ?? index + 1}`,
      jobId: work.id,
      trace: work.info?.trace,
      fileName,
      output: { size: getPayloadSize(output), mediaType, chunks: () => host.services.read(output) },
      records: () => readRecords(records!, this.#payloads),
      filesRoot: host.filesRoot,
      signal,
      staged: decryptStagingRecord(this.#progress.staged, host.encryptor),
      stage: async (note, reserve) => {
        signal.throwIfAborted();
        const recorded = await this.#commit({
          note: host.catalog.secrets.size > 0 ? encryptStagingRecord(note, host.encryptor) : note,
          reserve,
        });
        signal.throwIfAborted();
        if (recorded) delivery.staged = note;
        return recorded;
      },
      isReplyUsed: this.#plan.responses[index]!.isReplyReferenced,
      confirm: () => void (isConfirmed = true),
      assertOwnership: async () => {
        // An earlier call that timed out may still await its commit, and a job has one report in flight at most.
        await (this.#pendingCommit = this.#pendingCommit.then(() => (signal.throwIfAborted(), this.#commit())));
        signal.throwIfAborted();
      },
      getUpstreamAgents: () =>
        getAgentsUpstreamOfResponse(host.catalog, work, { ...this.#plan.responses[index]!, options }),
      getJobCreatedAt: () => host.getJobCreatedAt(work.id),
      isStaged: async (key) => isForeign(key) || host.hasCheckpoint(parseJobId(key)),
      mayRepeat: async (key) => isForeign(key) || host.mayRunAgain(parseJobId(key)),
      shared: (name, open, close) => host.shared.use(name, open, close, releases),
    };
    if (!response.stages) {
      this.#progress.transmission = 'inDoubt';
      await this.#commit();
    }
    signal.throwIfAborted();
    if (this.#isOutdated()) throw new OutdatedPlanError();
    guard.assertNotBlocked();
    const delivering = response.deliver(options, delivery).finally(() => {
      releases.forEach((release) => release());
      return this.#pendingCommit;
    });
    // A connector that hangs must not block the job beyond its timeout.
    const stopped = new Promise<never>((_, reject) =>
      signal.addEventListener('abort', () => isConfirmed || reject(signal.reason), { once: true }),
    );
    const { note, reply = null } = await Promise.race([delivering, stopped]);
    if (index < this.#plan.responses.length - 1) {
      // An edit may add a reference to it while a later response waits.
      const isRedacted = !delivery.isReplyUsed && host.catalog.secrets.size > 0;
      (this.#progress.replies ??= [])[index] = JSON.stringify(isRedacted ? redactJson(reply) : reply);
    }
    return { type, status: 'delivered', note: redactText(note) };
  }

  #commit(staging?: { note: Progress['staged']; reserve: string | undefined }): Promise<boolean> {
    const progress = this.#progress;
    const previousStaged = progress.staged;
    if (staging) progress.staged = staging.note;
    const report = this.#createCheckpointReport();
    if (staging?.reserve !== undefined) report.reserve = staging.reserve;
    const pendingCommit = this.#recordProgress(report).then((recorded) => {
      if (recorded) this.#children = [];
      else progress.staged = previousStaged;
      if (recorded) this.#attempt.keys = undefined;
      return recorded;
    });
    return (this.#pendingCommit = pendingCommit);
  }

  #createCheckpointReport(): Report {
    const checkpoint = { step: ++this.#step, binding: hasSideEffects(this.#progress), state: pack(this.#progress) };
    return { ...this.#createReport('progress'), checkpoint };
  }

  #createReport(status: Report['status']): Report {
    const { version, startedAt } = this.#attempt;
    const report: Report = { status, version, startedAt, endedAt: this.host.now() };
    if (status !== 'progress') report.detail = this.#progress.detail;
    if (this.#attempt.keys) report.keys = this.#attempt.keys;
    if (this.#children.length > 0) report.children = this.#children;
    return report;
  }
}
