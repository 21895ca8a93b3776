import {
  type FindSplitOffset,
  type ReadContext,
  type Reader,
  type RecordBatch,
  type InvalidRecord,
  type SplitPoint,
  redactText,
} from '@yardmaster/formats';
import type { CompiledSteps, Run, StepScope } from '@yardmaster/profile';
import { isStored, type Payload } from '@yardmaster/protocol';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import { createAcknowledgementJobs, getReaderCounters, isAcknowledgementDue } from './acknowledgements.ts';
import type { Converted, FailedConversion, JobContext } from './conversion.ts';
import { toJobError } from './job-error.ts';
import { andThen, forwardBatches, isStreamed, type MaybePromise } from './maybe-promise.ts';
import type { PipelineSplitPoint } from './parallel/helper-contract.ts';
import { createListSpool, type RecordSpool } from './record-spool.ts';
import { RejectCollector } from './rejects.ts';
import { createInputScope, createJobScope } from './scope.ts';
import type { Sink } from './spool.ts';
import { collectAlternativeVars, type Vars, parseVars, stringifyVars } from './vars.ts';
import type { OutputFormat } from './output-format.ts';

const MAX_LOG_LINES = 100;
const MAX_LOG_LINE_LENGTH = 1000;

const NO_RECORDS: RecordBatch = { records: [], placeOf: () => ({ text: 'at its end' }) };

/** Lets a preview or a test observe the records at each stage. The records may be mutated after the call. */
export interface PipelineObserver {
  read?(records: unknown[]): void;
  step?: (step: number, records: unknown[]) => void;
  written?(records: unknown[]): void;
}

/** The compiled stages that all jobs of a profile share. */
export interface Stages {
  spec: ProfileSpec;
  reader: (context: ReadContext) => Reader;
  /** Present if a large input may be converted in parallel. */
  findSplitOffset?: FindSplitOffset | undefined;
  fields: ReadContext['fields'];
  steps: CompiledSteps;
  outputFormat: OutputFormat;
  /** A response needs `Converted.records`. */
  keepsRecords: boolean;
  /** Stores `Converted.records` of an inline input even if unused, because the steps are not repeatable. */
  keepsRecordsOfSmallInput?: boolean;
  /** A result of zero records is not delivered, so no output is written for it. */
  skipsEmpty?: boolean;
  observer: PipelineObserver | undefined;
}

/** Receives the output and the rejected records of a helper's pipeline. */
export interface PipelineOutputs {
  sink: Sink;
  reject: (rejected: InvalidRecord) => void;
}

/** Streams one input from its reader through the steps to its writer. */
export class Pipeline {
  readonly #reader: Reader;
  readonly #run: Run;
  readonly #scope: StepScope;
  readonly #initialVars: Vars;
  readonly #rejects: RejectCollector | undefined;
  readonly #reject: PipelineOutputs['reject'] | undefined;
  #output: RecordSpool | undefined;
  #records: RecordSpool | undefined;
  #logs: string[] | undefined;
  #count = 0;
  #single = false;
  readonly #stages: Stages;
  readonly #job: JobContext;
  readonly #outputs?: PipelineOutputs;

  constructor(stages: Stages, job: JobContext, createReader = stages.reader, outputs?: PipelineOutputs) {
    this.#stages = stages;
    this.#job = job;
    this.#outputs = outputs;
    const { spec, steps, fields, observer } = stages;
    const { info, filesRoot } = job;
    const counters = spec.acknowledge ? getReaderCounters(job) : job.counters;
    this.#reader = createReader({ charset: parseCharset(info?.contentType), fields, counters, filesRoot });
    this.#rejects = spec.rejects && !outputs ? new RejectCollector(spec.rejects, job) : undefined;
    this.#reject = outputs?.reject ?? this.#rejects?.add;
    this.#initialVars = parseVars(info);
    this.#scope = {
      input: createInputScope(job),
      job: createJobScope(job),
      vars: this.#initialVars,
      state: job.state,
      filesRoot,
      shape: this.#reader.shape,
      log: (line) => this.#log(line),
    };
    this.#run = steps.start(
      this.#scope,
      this.#reject || observer ? { reject: this.#reject, trace: observer?.step } : undefined,
    );
  }

  push(chunk: Uint8Array, last: boolean): MaybePromise {
    const read = this.#reader.push(chunk, last);
    if (!isStreamed(read)) return this.#transform(read, last);
    return forwardBatches(read, (batch, end) => this.#transform(batch, end), last ? NO_RECORDS : undefined);
  }

  /** Returns `undefined` unless every stage is at a record boundary. */
  getSplitPoint(): PipelineSplitPoint | undefined {
    const read = this.#reader.seam?.();
    const written: SplitPoint | undefined = this.#output ? this.#output.writer.seam?.() : { state: '', counts: [] };
    if (!read || !written) return undefined;
    const state = JSON.stringify([read.state, this.#run.decimalMark, this.#count > 0, written.state]);
    return { state, counts: [read.counts, written.counts, [this.#count]] };
  }

  /** At a split point, appends the result of the next part from another pipeline that had the same state. */
  async appendPart([read, written, [count]]: PipelineSplitPoint['counts'], output: Uint8Array[]): Promise<void> {
    this.#reader.skip!(read);
    this.#output?.writer.skip!(written);
    this.#count += count!;
    for (const chunk of output) await this.#output?.sink.add(chunk);
  }

  #transform(batch: RecordBatch, last: boolean): MaybePromise {
    const rejects = this.#rejects;
    this.#job.onRead?.(batch.records);
    if (batch.rejected) {
      for (const rejected of batch.rejected) {
        if (!this.#reject) throw rejected.error;
        this.#reject(rejected);
      }
    }
    this.#stages.observer?.read?.(batch.records);
    const result = this.#run.push(batch, last);
    const written = Array.isArray(result)
      ? this.#write(result, last)
      : forwardBatches(result, (records, end) => this.#write(records, end), last ? [] : undefined);
    return rejects ? andThen(written, () => rejects.flush()) : written;
  }

  #write(records: unknown[], last: boolean): MaybePromise {
    // A reader knows the shape of its input only after the first record.
    if (records.length === 0 && !last) return;
    const { steps, outputFormat, keepsRecords, keepsRecordsOfSmallInput, skipsEmpty, observer } = this.#stages;
    if (this.#count === 0) {
      this.#single = this.#reader.shape.single === true && !steps.splits;
      // If the steps dropped the only document, nothing is written, not even an empty list.
      if (!outputFormat.passesThrough && !((this.#single || skipsEmpty) && records.length === 0)) {
        const inputShape = steps.keepsFields ? this.#reader.shape : undefined;
        this.#output = outputFormat.open(this.#job, this.#single, '', inputShape, this.#outputs?.sink);
      }
      if (keepsRecords || (keepsRecordsOfSmallInput && !isStored(this.#job.input))) {
        this.#records = createListSpool('jsonl', this.#job.payloads);
      }
    }
    this.#count += records.length;
    observer?.written?.(records);
    const written = this.#output?.add(records, last);
    return this.#records ? andThen(written, () => this.#records?.add(records, last)) : written;
  }

  /** `passThroughOutput` is the output if the profile writes no format. */
  finish(passThroughOutput: Payload): MaybePromise<Converted> {
    const { spec, outputFormat } = this.#stages;
    const output = this.#output?.finish() ?? (outputFormat.passesThrough ? passThroughOutput : new Uint8Array());
    if (output instanceof Promise || this.#records || this.#rejects || spec.acknowledge)
      return this.#finishAsync(output);
    return this.#createResult(output);
  }

  #createResult(output: Payload): Converted {
    const converted: Converted = {
      output,
      mediaType: this.#stages.outputFormat.getMediaType(this.#job),
      count: this.#count,
    };
    if (this.#single) converted.single = true;
    if (this.#scope.vars !== this.#initialVars) {
      converted.vars = stringifyVars(this.#scope.vars!);
      const alternativeVars = collectAlternativeVars(this.#scope, this.#job.info);
      if (alternativeVars) converted.alternativeVars = alternativeVars;
    }
    if (this.#logs) converted.logs = this.#logs;
    return converted;
  }

  async #finishAsync(output: MaybePromise<Payload>): Promise<Converted> {
    const converted = this.#createResult(await output);
    if (this.#records) converted.records = await this.#records.finish();
    if (this.#reader.shape.elements && this.#stages.steps.keepsText) converted.isXml = true;
    const children = (await this.#rejects?.finish()) ?? [];
    const { spec } = this.#stages;
    if (await isAcknowledgementDue(spec, this.#job))
      children.push(...(await createAcknowledgementJobs(spec, this.#job, this.#reader)));
    if (children.length > 0 && !this.#job.info?.replay?.response) converted.children = children;
    return converted;
  }

  async fail(error: unknown): Promise<FailedConversion> {
    this.#run.close();
    await Promise.all([this.#output?.discard(), this.#records?.discard(), this.#rejects?.discard()]);
    const failed: FailedConversion = { error: toJobError(error, this.#job.info) };
    if (this.#logs) failed.logs = this.#logs;
    return failed;
  }

  #log(line: string): void {
    const logs = (this.#logs ??= []);
    if (logs.length === MAX_LOG_LINES) logs.push(`Lines after the first ${MAX_LOG_LINES} were left out.`);
    if (logs.length > MAX_LOG_LINES) return;
    logs.push(redactText(line, MAX_LOG_LINE_LENGTH));
  }
}

export function parseCharset(contentType: string | undefined): string | undefined {
  return contentType?.includes(';') ? /;\s*charset="?([^";\s]+)/i.exec(contentType)?.[1] : undefined;
}
