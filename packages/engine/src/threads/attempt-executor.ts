import { TargetError } from '@yardmaster/connectors';
import { redactText } from '@yardmaster/formats';
import {
  getChildId,
  isSharedSource,
  isStored,
  getErrorMessage,
  getMonotonicMs,
  findClosestMatch,
  isFirstConversion,
  RESTART_STEP,
  type Child,
  type JobError,
  type Report,
  type ResponseOutcome,
  type WorkerCapabilities,
} from '@yardmaster/protocol';
import { type Catalog, isPartDisabled } from '../definitions/catalog.ts';
import { compileProfile } from '../conversion/compile-profile.ts';
import type {
  ChildInput,
  Children,
  CompiledProfile,
  Converted,
  FailedConversion,
  JobContext,
  PlannedResponse,
} from '../conversion/conversion.ts';
import { acknowledgeFailedInput } from '../conversion/failed-input.ts';
import { hasNewCondition, readCurrentRecords, recoverRecords } from '../conversion/record-recovery.ts';
import { getArchiveEntries } from '../conversion/unpacking.ts';
import { createChildJob, createFanInJobs, describeChildJobs, detectEndlessChain } from '../delivery/chain.ts';
import { type Edits, type Progress, decodeProgress } from '../delivery/progress.ts';
import { getPinnedTraits, getPinnedVersion, renumberReplay } from '../delivery/replay-version.ts';
import { type ProfileVersions, restartOnVersion, resumeOnVersion } from '../delivery/resumption.ts';
import { getResponseTraits } from '../delivery/response-traits.ts';
import { setReportError } from '../delivery/errors.ts';
import { InputRouter } from '../input-routing/input-router.ts';
import { canReply } from '../definitions/connector-options.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import type { StartCondition } from './shared-task-table.ts';
import type { ThreadRpc } from './thread-rpc.ts';
import { RpcJobServices, JobCounters, type ServiceCalls } from './job-services.ts';
import type { Attempt, ThreadWork } from './thread-messages.ts';

/** Beyond this, children are recorded first and run as separate jobs, so that one report stays small. */
const MAX_INLINE_CHILDREN_BYTES = 1024 * 1024;
const BYTES_PER_CHILD = 1024;

interface ThreadContext {
  node: string;
  filesRoot: string;
  rpc: ThreadRpc<ServiceCalls>;
  startCondition: StartCondition;
  helpers: JobContext['helpers'];
  /** Database time minus monotonic time, in milliseconds. */
  clockOffset: number;
}

/** The data from which a job's responses are planned. */
interface PlanInput {
  spec: ProfileSpec;
  converted: Converted;
  resumed?: Progress;
  edits?: Edits | undefined;
  /** `DeliveryState.conditionInput`, by the index of the response. */
  conditionInputs?: (Converted | undefined)[];
}

/**
 * Converts jobs and plans their responses in a job thread. Children without side effects run inline with their parent.
 */
export class AttemptExecutor {
  #compiled = new WeakMap<ProfileSpec, CompiledProfile>();
  #inputRouter: InputRouter;
  readonly catalog: Catalog;
  readonly #traits: WorkerCapabilities;
  readonly #context: ThreadContext;

  constructor(catalog: Catalog, traits: WorkerCapabilities, context: ThreadContext) {
    this.catalog = catalog;
    this.#traits = traits;
    this.#context = context;
    this.#inputRouter = new InputRouter(catalog, traits, (...check) => context.rpc.call('findOriginalJob', ...check));
  }

  /** Never rejects. */
  async run(work: ThreadWork, budget = { bytes: MAX_INLINE_CHILDREN_BYTES }): Promise<Attempt> {
    const { id, checkpoint, versions } = work;
    const current = this.catalog.profiles.get(work.profile);
    const pinned = getPinnedVersion(work.info);
    // A spec that arrives with `work` is a new object each time, and would be compiled again.
    const loaded = pinned && pinned !== current?.version ? { version: pinned, spec: versions![pinned] } : current;
    const startedAt = this.#now();
    const report: Attempt = { status: 'succeeded', version: loaded?.version ?? 0, startedAt, endedAt: startedAt };
    const spec = loaded?.spec;
    if (!spec) return setReportError(report, { kind: 'profile', message: this.#describeMissingProfile(work.profile) });
    const endlessChainError = detectEndlessChain(id, work.profile, this.catalog);
    if (endlessChainError) return setReportError(report, { kind: 'profile', message: endlessChainError });

    const { node, filesRoot, rpc, startCondition, helpers } = this.#context;
    const services = new RpcJobServices(rpc, id);
    const attempt = (work.attempts ?? 0) + 1;
    const job: JobContext = {
      id,
      attempt,
      node,
      input: work.input,
      info: versions ? renumberReplay(work.info, versions, { version: report.version, spec }) : work.info,
      payloads: services,
      counters: new JobCounters(rpc, id, report.version),
      state: services,
      filesRoot,
      helpers,
    };
    if (spec.acknowledge) job.isAcknowledged = () => rpc.call('isAcknowledged', id);
    if (work.failedReport) return this.#addAcknowledgements(work.failedReport, job, spec);
    if (spec.keys) job.onKeys = (keys) => (report.keys = keys);
    try {
      const isResumed = checkpoint !== undefined && checkpoint.step !== RESTART_STEP;
      if (
        !isResumed &&
        (spec.duplicates || isSharedSource(spec.name)) &&
        (await this.#inputRouter.tryCompleteAttempt(report, job, spec))
      ) {
        report.endedAt = this.#now();
        return report;
      }
      const target = { version: report.version, spec };
      const resumption = isResumed ? resumeOnVersion(decodeProgress(checkpoint), versions!, target) : undefined;
      const converted = resumption
        ? await this.#completeOutput(resumption.progress, resumption.spec, job, versions!, spec)
        : await this.#compile(spec).convert(job);
      if (converted.logs) report.detail = { logs: converted.logs };
      if (converted.error) {
        setReportError(report, converted.error);
      } else if (spec.responses.length > 0 || converted.children || spec.agent || resumption) {
        const input: PlanInput = resumption
          ? { spec: resumption.spec, converted, resumed: resumption.progress, edits: resumption.progress.edits }
          : { spec, converted, edits: checkpoint && restartOnVersion(decodeProgress(checkpoint), versions!, target) };
        if (resumption)
          input.conditionInputs = await this.#loadConditionInputs(resumption.progress, job, versions!, spec);
        const error = await this.#planResponses(report, work, job, input);
        if (error) setReportError(report, error);
      } else {
        report.output = converted.output;
      }
    } catch (error) {
      const message = `${work.info?.name ?? 'input'}: ${getErrorMessage(error)}`;
      const advice = error instanceof TargetError ? error.advice : undefined;
      const retry = { rule: spec.retry, attempt, afterMs: advice?.retryAfterMs };
      setReportError(report, { kind: advice ? 'target' : 'system', message }, retry);
    }
    report.endedAt = this.#now();

    for (const child of report.children ?? []) {
      const { profile, input, info } = child;
      if (child.via || child.delayMs || isStored(input) || !this.catalog.profiles.get(profile)?.isSideEffectFree)
        continue;
      if (child.wait || info?.replay?.version) continue;
      // After a save while the parent ran, the child must wait for the new version.
      if ((budget.bytes -= input.length + BYTES_PER_CHILD) < 0 || !startCondition.allowsStart(this.catalog.revision))
        break;
      const result = await this.run({ id: getChildId(id, child.step), profile, input, info }, budget);
      // A child that needs delivery on the main thread runs again as a separate job.
      if (!result.delivery) child.report = result;
    }
    return report;
  }

  /** The stored output of a job that resumes, with its records if a response that an edit has changed needs them. */
  async #completeOutput(
    { converted, edits }: Progress,
    planned: ProfileSpec,
    job: JobContext,
    versions: ProfileVersions,
    current: ProfileSpec,
  ): Promise<Converted | FailedConversion> {
    if (!edits || getArchiveEntries(converted)) return converted;
    const profile = this.#compile(planned);
    if (!edits.responses.some(({ outcome }, index) => !outcome && profile.lacksRecords(index, converted)))
      return converted;
    return recoverRecords([versions[edits.convertedVersion]!, current], this.catalog, job, converted);
  }

  /** A `when` that an edit has added was written for the current `read` and `steps`, so it must see their result. */
  async #loadConditionInputs(
    { converted, edits }: Progress,
    job: JobContext,
    versions: ProfileVersions,
    current: ProfileSpec,
  ): Promise<(Converted | undefined)[]> {
    if (!edits || getArchiveEntries(converted)) return [];
    const original = versions[edits.convertedVersion]!;
    const isNew = current.responses.map(
      (response, index) => !edits.responses[index]!.outcome && hasNewCondition(response, original),
    );
    const records = isNew.includes(true) ? await readCurrentRecords(original, current, this.catalog, job) : undefined;
    return isNew.map((isRequired) => (isRequired ? records : undefined));
  }

  /**
   * Plans all responses before any is delivered, so that an error in the last one does not leave a partial delivery.
   * Planning stops at a response that depends on an earlier one, and resumes from the checkpoint once that has
   * completed.
   */
  async #planResponses(
    report: Attempt,
    work: ThreadWork,
    job: JobContext,
    { spec, converted, resumed, edits, conditionInputs }: PlanInput,
  ): Promise<JobError | undefined> {
    const profile = this.#compile(spec);
    const own = converted.children ?? [];
    const plans: PlannedResponse[] = own.map((children) => ({ kind: 'children', children }));
    const outcomes = resumed?.detail.responses ?? [];
    for (let index = 0; index < spec.responses.length; index++) {
      const state = edits?.responses[index];
      const outcome = outcomes[index] ?? state?.outcome;
      const startedProgress = plans.length === resumed?.done ? resumed : state?.progress;
      const deliveryState = {
        outcomes,
        replies: resumed?.replies,
        own: startedProgress?.own,
        slot: state?.slot,
        conditionInput: conditionInputs?.[index],
      };
      const plan: PlannedResponse = outcome
        ? { kind: 'done', outcome }
        : await profile.plan(index, job, converted, deliveryState);
      if (plan.kind === 'failed' && !resumed && spec.responses[index]!.onFailure !== 'continue') return plan.error;
      plans.push(plan);
      if (plan.kind === 'later' || (plan.kind === 'failed' && spec.responses[index]!.onFailure !== 'continue')) break;
      if ('own' in plan && plan.own?.logs) {
        report.detail = { ...report.detail, logs: [...(report.detail?.logs ?? []), ...plan.own.logs] };
      }
    }
    if (!resumed && canReply(spec.agent) && typeof spec.agent.reply === 'object' && isFirstConversion(work.id)) {
      const reply = await profile.reply(job, converted);
      if ('error' in reply) return reply.error;
      const body = reply.body && Buffer.from(reply.body).toString('base64');
      const own = { status: reply.status, headers: reply.headers, body };
      if (reply.isSecret) report.secretReply = own;
      else report.detail = { ...report.detail, reply: own };
    }

    const needsMainThread = (plan: PlannedResponse): boolean =>
      plan.kind === 'children' ? !Array.isArray(plan.children.inputs) : plan.kind !== 'skip';
    const { revision, profiles } = this.catalog;
    const currentVersion = profiles.get(work.profile)?.version;
    const traits =
      report.version === currentVersion
        ? getResponseTraits(spec)
        : getPinnedTraits(this.catalog, { version: report.version, spec }, work.versions!);
    if (
      resumed ||
      plans.some(needsMainThread) ||
      traits.some(({ id }) => isPartDisabled(this.catalog, work.profile, id))
    ) {
      const { timeout, retry } = spec;
      report.status = 'progress';
      report.delivery = {
        converted,
        resumed,
        edits,
        revision,
        currentVersion,
        plans,
        responses: traits,
        timeout,
        retry,
      };
      return undefined;
    }

    report.output = converted.output;
    const responses: ResponseOutcome[] = [];
    for (const [planIndex, plan] of plans.entries()) {
      if (plan.kind === 'skip')
        responses.push({ type: spec.responses[planIndex - own.length]!.type, status: 'skipped', note: plan.reason });
      if (plan.kind !== 'children') continue;
      const children = this.#createChildJobs(plan.children);
      (report.children ??= []).push(...children, ...createFanInJobs(plan.children, children.length));
      if (planIndex >= own.length) responses.push(describeChildJobs(plan.children, children.length));
    }
    if (responses.length > 0) report.detail = { ...report.detail, responses };
    return undefined;
  }

  #createChildJobs(children: Children): Child[] {
    return (children.inputs as ChildInput[]).map((input, planIndex) =>
      createChildJob(children, input, planIndex + 1, this.catalog, this.#traits, this.#now()),
    );
  }

  /** If this fails too, `failedReport` is unchanged except for a log line, and the next attempt acknowledges. */
  async #addAcknowledgements(failedReport: Report, job: JobContext, spec: ProfileSpec): Promise<Report> {
    const { children, logs } = await acknowledgeFailedInput(spec, job).catch((error: unknown) => ({
      children: [],
      logs: [`No acknowledgement could be made. ${redactText(getErrorMessage(error))}`],
    }));
    const { detail } = failedReport;
    if (logs.length > 0) failedReport.detail = { ...detail, logs: [...(detail?.logs ?? []), ...logs] };
    if (children.length > 0) failedReport.children = children.flatMap((group) => this.#createChildJobs(group));
    return failedReport;
  }

  #compile(spec: ProfileSpec): CompiledProfile {
    let profile = this.#compiled.get(spec);
    if (!profile) this.#compiled.set(spec, (profile = compileProfile(spec, this.catalog)));
    return profile;
  }

  #describeMissingProfile(name: string): string {
    const { profiles } = this.catalog;
    const closestMatch = findClosestMatch(name, profiles.keys());
    return (
      profiles.get(name)?.loadError ??
      `there is no profile "${name}"${closestMatch ? `; did you mean "${closestMatch}"?` : ''}`
    );
  }

  #now(): number {
    return Math.round(getMonotonicMs() + this.#context.clockOffset);
  }
}
