import { parseJson } from '@yardmaster/formats';
import { compileExpression, type Expression, ProfileError, type Values } from '@yardmaster/profile';
import {
  isForEach,
  BALANCED_QUEUE,
  getConnectorOptions,
  isProfileResponse,
  type Options,
  type ProfileResponseSpec,
  getResponseIds,
  findResponseConnector,
  type ResponseSpec,
} from '../definitions/connector-options.ts';
import { CONDITION_NAMES } from '../definitions/option-text.ts';
import { createResponseProfile, type ProfileSpec } from '../definitions/profile-schema.ts';
import { hasStepCapability } from '../definitions/step-schema.ts';
import { isWaitResponse, WAIT_TEMPLATES, type WaitResponseSpec } from '../definitions/wait-options.ts';
import { collectChildInputs } from './children.ts';
import {
  type ChildInput,
  type Children,
  type Converted,
  type DeliveryState,
  type FailedConversion,
  type JobContext,
  type Library,
  type PlannedResponse,
  REMOVED_RESPONSE,
} from './conversion.ts';
import { DestinationCheck } from './destination-check.ts';
import { toJobError, withErrorContext } from './job-error.ts';
import { ChildJobOptions } from './child-job-options.ts';
import { mergeConnectionOptions } from './options.ts';
import { ResponseOutput } from './response-output.ts';
import { readRecords } from './record-spool.ts';
import { ResultScope } from './result-scope.ts';
import { type CompiledOptions, compileOptions } from './templates.ts';
import { getArchiveEntries } from './unpacking.ts';
import { applyStepVars } from './vars.ts';
import { readOutputValue, createWaitChild } from './waits.ts';
import { OutputFormat } from './output-format.ts';

const NO_VALUES: Values = {};
const NOTHING_DELIVERED: DeliveryState = { outcomes: [] };
const WHEN_IS_FALSE: PlannedResponse = { kind: 'skip', reason: '"when" is false' };
const NO_RECORDS: PlannedResponse = { kind: 'skip', reason: 'there are no records' };

/** Plans one response of a profile for each job. */
export class ResponsePlanner {
  /** The response needs the records of the profile's conversion. */
  readonly needsRecords: boolean;
  /** The response needs the records of the output that it delivers. */
  readonly #readsRecords: boolean;
  readonly #usesCount: boolean;
  readonly #name: string;
  readonly #childJobOptions: ChildJobOptions | undefined;
  readonly #responseOutput: ResponseOutput | undefined;
  /** The ids of the preceding responses, if its expressions reference `responses`. */
  readonly #earlierResponseIds: string[] | undefined;
  private readonly response: ResponseSpec;
  readonly #when: Expression | undefined;
  readonly #whenScope: ResultScope | undefined;
  /** `when` references results of the response's own steps, so these must run first. */
  readonly #whenFollowsSteps: boolean = false;
  readonly #options: CompiledOptions | undefined;
  readonly #destinationCheck: DestinationCheck | undefined;
  readonly #allowsMultipleRecipients: boolean;
  /** Absent if no option has an expression. */
  readonly #scope: ResultScope | undefined;
  readonly #index: number;
  private readonly outputFormat: OutputFormat;

  constructor(spec: ProfileSpec, index: number, outputFormat: OutputFormat, library: Library) {
    this.#index = index;
    this.outputFormat = outputFormat;
    const name = (this.#name = `responses[${index}]`);
    const response = (this.response = spec.responses[index]!);
    const { when } = response;
    const connector = findResponseConnector(response.type);
    const each = isForEach(response);
    if (when !== undefined) {
      this.#when = withErrorContext(`${name}.when`, () => compileExpression(when, CONDITION_NAMES, library));
      this.#whenScope = new ResultScope([this.#when.uses], each);
    }
    if (connector) {
      this.#options = compileConnectorOptions(response, connector.templates, name, library);
    } else if (isWaitResponse(response)) {
      this.#options = compileOptions(getConnectorOptions(response) as Options, WAIT_TEMPLATES, name, library);
    }
    this.#allowsMultipleRecipients = (response.write ?? spec.write)?.multipleRecipients === true;
    if (connector && this.#options?.uses.length && !this.#allowsMultipleRecipients) {
      this.#destinationCheck = new DestinationCheck(
        connector,
        mergeConnectionOptions(getConnectorOptions(response), library),
        name,
        library,
      );
    }
    if (isProfileResponse(response)) this.#childJobOptions = new ChildJobOptions(response, name, library);
    const uses = [
      ...(this.#options?.uses ?? []),
      ...(this.#childJobOptions?.uses ?? []),
      ...(this.#when ? [this.#when.uses] : []),
    ];
    // Only with `each` is `when` evaluated on the same values as the options.
    const optionUses = each ? uses : uses.filter((use) => use !== this.#when?.uses);
    if (optionUses.length > 0) this.#scope = new ResultScope(optionUses, each);
    const allUses = new ResultScope(uses, each);
    this.#usesCount = allUses.usesRecords;
    if (uses.some((use) => use.has('responses')))
      this.#earlierResponseIds = getResponseIds(spec.responses.slice(0, index));
    this.#readsRecords =
      each || isWaitResponse(response) || connector?.readsRecords === true || allUses.requiredRecordCount > 0;
    const own = createResponseProfile(spec, response);
    this.needsRecords = this.#readsRecords || own !== undefined;
    if (!own) return;
    this.outputFormat = new OutputFormat(own);
    this.#responseOutput = withErrorContext(
      name,
      () => new ResponseOutput(own, this.outputFormat, this.#readsRecords, library),
    );
    const setsVars = hasStepCapability(own.steps, 'setsVars');
    const stepResults = own.steps.length === 0 ? [] : ['record', 'records', ...(setsVars ? ['vars'] : [])];
    this.#whenFollowsSteps = stepResults.some((result) => this.#when?.uses.has(result));
  }

  lacksRecords({ records, count }: Converted): boolean {
    return this.needsRecords ? records === undefined : count === undefined && this.#usesCount;
  }

  /** A skipped response writes nothing and renders no option, so it can neither fail nor increment a counter. */
  async plan(job: JobContext, converted: Converted, deliveryState = NOTHING_DELIVERED): Promise<PlannedResponse> {
    if (getArchiveEntries(converted)) return { kind: 'skip', reason: 'each entry of the archive is a job of its own' };
    const replayedResponse = job.info?.replay?.response;
    if (replayedResponse && replayedResponse !== this.#index + 1) {
      const selected =
        replayedResponse === REMOVED_RESPONSE
          ? 'a response that has been removed'
          : `response ${replayedResponse} alone`;
      return { kind: 'skip', reason: `the replay is for ${selected}` };
    }
    if (this.#earlierResponseIds && deliveryState.outcomes.length !== this.#index) return { kind: 'later' };
    const updatedJob = applyStepVars(job, converted);
    try {
      if (this.#responseOutput)
        return await this.#planWithResponseOutput(this.#responseOutput, updatedJob, converted, deliveryState);
      if (this.#isEmpty(converted)) return NO_RECORDS;
      if (await this.#isExcluded(updatedJob, converted, deliveryState)) return WHEN_IS_FALSE;
      return await this.#createPlan(updatedJob, converted, deliveryState);
    } catch (error) {
      return { kind: 'failed', error: toJobError(error, job.info) };
    }
  }

  async #planWithResponseOutput(
    responseOutput: ResponseOutput,
    updatedJob: JobContext,
    converted: Converted,
    deliveryState: DeliveryState,
  ): Promise<PlannedResponse> {
    const each = isForEach(this.response);
    const hasSteps = (this.response.steps?.length ?? 0) > 0;
    if (!hasSteps && this.#isEmpty(converted)) return NO_RECORDS;
    if (!this.#whenFollowsSteps && (await this.#isExcluded(updatedJob, converted, deliveryState))) return WHEN_IS_FALSE;

    // A separate scope keeps its control numbers stable, regardless of which other outputs are written again.
    const job = {
      ...updatedJob,
      counters: updatedJob.counters.createScope?.(`r${this.#getSlot(deliveryState)}`) ?? updatedJob.counters,
    };
    const committed = deliveryState.own;
    let own =
      committed ??
      (await (each || this.#whenFollowsSteps
        ? responseOutput.runSteps(job, converted)
        : responseOutput.convert(job, converted)));
    if (committed && !committed.records && this.#readsRecords) {
      const selected = await responseOutput.runSteps(job, converted);
      own = selected.error ? selected : { ...committed, records: selected.records };
    }
    if (own.error) return this.#createFailedPlan(own);
    if (this.#isEmpty(own)) return NO_RECORDS;
    if (this.#whenFollowsSteps && !each) {
      if (await this.#isExcluded(applyStepVars(job, own), own, deliveryState)) return WHEN_IS_FALSE;
      if (!committed) own = await responseOutput.write(job, own);
      if (own.error) return this.#createFailedPlan(own);
    }
    const plan = await this.#createPlan(applyStepVars(job, own), own, deliveryState);
    return plan.kind === 'outside' || plan.kind === 'children' ? { ...plan, own } : plan;
  }

  #createFailedPlan({ error }: FailedConversion): PlannedResponse {
    return { kind: 'failed', error: { ...error, message: `${this.#name}: ${error.message}` } };
  }

  #getSlot({ slot }: DeliveryState): number {
    return slot ?? this.#index + 1;
  }

  #isEmpty({ count }: Converted): boolean {
    return count === 0 && this.response.empty === 'skip';
  }

  /** Whether `when` is false for the job. With `each`, it is evaluated for each record instead. */
  async #isExcluded(job: JobContext, converted: Converted, deliveryState: DeliveryState): Promise<boolean> {
    if (!this.#when || isForEach(this.response)) return false;
    const { conditionInput } = deliveryState;
    const context = conditionInput ? applyStepVars(job, conditionInput) : job;
    return !this.#evaluateWhen(
      await this.#loadValues(this.#whenScope, context, conditionInput ?? converted, deliveryState),
    );
  }

  async #loadValues(
    scope: ResultScope | undefined,
    job: JobContext,
    converted: Converted,
    deliveryState: DeliveryState,
  ): Promise<Values> {
    const values = scope ? await scope.loadValues(job, converted) : NO_VALUES;
    return this.#earlierResponseIds
      ? { ...values, responses: createResponsesScope(this.#earlierResponseIds, deliveryState) }
      : values;
  }

  async #createPlan(job: JobContext, converted: Converted, deliveryState: DeliveryState): Promise<PlannedResponse> {
    const { response, outputFormat } = this;
    const slot = this.#getSlot(deliveryState);
    const values = await this.#loadValues(this.#scope, job, converted, deliveryState);
    if (isForEach(response)) {
      const inputs = await collectChildInputs(this.#createChildPerRecord(job, converted, values), job.payloads);
      if (Array.isArray(inputs) && inputs.length === 0 && !response.afterAll)
        return { kind: 'skip', reason: 'no record qualifies' };
      return this.#createChildrenPlan(job, slot, inputs);
    }
    if (isProfileResponse(response)) {
      const child = { input: converted.output, info: outputFormat.createChildInfo(job) };
      if (this.#allowsMultipleRecipients) delete child.info.alternativeVars;
      return this.#createChildrenPlan(job, slot, [this.#childJobOptions!.applyTo(child, values)]);
    }
    if (isWaitResponse(response)) {
      return this.#createChildrenPlan(job, slot, [
        this.#createWaitChild(job, values, await readOutputValue(converted, job.payloads)),
      ]);
    }
    const options = this.#options!.render(values);
    if (this.#destinationCheck?.isNeeded(job, converted))
      await this.#destinationCheck.assertUnique(job, converted, values);
    return { kind: 'outside', type: response.type, options, fileName: outputFormat.getFileName(job) };
  }

  #evaluateWhen(values: Values): boolean {
    const when = this.#when;
    return !when || withErrorContext(`${this.#name}.when`, () => when.test(values));
  }

  async *#createChildPerRecord(job: JobContext, { records }: Converted, values: Values): AsyncIterable<ChildInput> {
    let position = 0;
    for await (const batch of readRecords(records!, job.payloads)) {
      for (const record of batch) {
        const suffix = `-${++position}`;
        const own = this.#scope ? { ...values, record } : values;
        if (!this.#evaluateWhen(own)) continue;
        if (!this.#childJobOptions) {
          yield this.#createWaitChild(job, own, record, suffix);
          continue;
        }
        const output = this.outputFormat.open(job, true, suffix);
        try {
          const child = {
            input: await output.finishWith([record]),
            info: this.outputFormat.createChildInfo(job, suffix),
          };
          yield this.#childJobOptions.applyTo(child, own);
        } catch (error) {
          await output.discard();
          throw error;
        }
      }
    }
  }

  #createWaitChild(job: JobContext, values: Values, value: unknown, suffix = ''): ChildInput {
    const options = this.#options!.render(values) as unknown as WaitResponseSpec;
    return withErrorContext(this.#name, () =>
      createWaitChild(options, value, this.outputFormat.createSummaryInfo(job, suffix)),
    );
  }

  #createChildrenPlan(job: JobContext, slot: number, inputs: Children['inputs']): PlannedResponse {
    const { type, profile = '', queue, each, afterAll } = this.response as Partial<ProfileResponseSpec>;
    const children: Children = { step: String(slot), profile, inputs };
    if (each) children.numbered = true;
    if (queue === BALANCED_QUEUE) children.balanced = true;
    if (afterAll) children.afterAll = { profile: afterAll, info: this.outputFormat.createSummaryInfo(job) };
    if (type !== 'profile') children.type = type;
    return { kind: 'children', children };
  }
}

/** A missing secret or connection fails only the jobs for which the response is not skipped, if it has a `when`. */
function compileConnectorOptions(
  response: ResponseSpec,
  templates: Parameters<typeof compileOptions>[1],
  name: string,
  library: Library,
): CompiledOptions {
  try {
    const options = withErrorContext(name, () => mergeConnectionOptions(getConnectorOptions(response), library));
    return compileOptions(options, templates, name, library);
  } catch (error) {
    if (response.when === undefined || !(error instanceof ProfileError)) throw error;
    return {
      uses: [],
      render() {
        throw error;
      },
    };
  }
}

/** Returns the value of `responses` in expressions. */
function createResponsesScope(ids: string[], { outcomes, replies }: DeliveryState): Values {
  return Object.fromEntries(
    ids.map((id, index) => {
      const { type, status, note = null } = outcomes[index]!;
      const reply = replies?.[index];
      if (reply || status !== 'delivered' || !findResponseConnector(type)) {
        return [id, { status, note, reply: parseJson(reply ?? 'null') }];
      }
      // Release 0.1.0 stored only the replies that its version of the profile referred to.
      const withoutReply = {
        status,
        note,
        get reply(): never {
          throw new ProfileError(`the reply of the response "${id}" was not stored, since nothing referred to it then`);
        },
      };
      return [id, withoutReply];
    }),
  );
}
