import { DataError, type SourceLocation, type RecordBatch, type InvalidRecord } from '@yardmaster/formats';
import type { EvaluationContext } from '../library.ts';
import { ExpressionError } from '../values/errors.ts';
import { DROP, type BufferedRecord, type RecordBuffer, type Stage } from './step.ts';

export interface RunOptions {
  /**
   * Receives each record that fails in a step. Without it, the first failure throws. An error that it throws aborts the
   * run.
   */
  reject?: (rejected: InvalidRecord) => void;
  /** Receives the output of `steps[step]` in batches. Must not mutate `records`. */
  trace?: (step: number, records: unknown[]) => void;
}

export interface Run {
  /** A returned iterable must be exhausted before the next push. The caller handles `batch.rejected`. */
  push(batch: RecordBatch, isLast: boolean): unknown[] | AsyncIterable<unknown[]>;
  /** The decimal mark that `number()` has detected, if the input format defines none. */
  readonly decimalMark: string | undefined;
  /** Releases the temporary files of an aborted run. */
  close(): void;
}

interface Plan {
  stages: Stage[];
  names: string[];
  hasScript: boolean;
  hasBufferStage: boolean;
  /** Each record passes all later steps before the next record enters the current one. */
  isSequential: boolean;
}

/** The source of a record in the pipeline: an input record, an item of a split, or a buffered record. */
interface Origin {
  raw: unknown;
  source: Pick<RecordBatch, 'placeOf'>;
  index: number;
}

/** Approximate batch size for flushing buffered records, in characters of JSON. */
const FLUSH_BATCH_CHARS = 64 * 1024;
const UNKNOWN_LOCATION: SourceLocation = { text: '' };

/** Runs each record through as many steps as possible before starting the next, so failures occur in input order. */
export class StepRun implements Run {
  private output: unknown[] = [];
  /** These three arrays are sparse and indexed by step. */
  private readonly buffers: (RecordBuffer | undefined)[] = [];
  private readonly scripts: (((record: unknown) => Promise<unknown>) | undefined)[] = [];
  private readonly pendingRecords: ({ record: unknown; origin: Origin }[] | undefined)[] = [];
  private readonly traces: unknown[][] | undefined;
  readonly #plan: Plan;
  readonly #context: EvaluationContext;
  readonly #options: RunOptions | undefined;

  constructor(plan: Plan, context: EvaluationContext, options: RunOptions | undefined) {
    this.#plan = plan;
    this.#context = context;
    this.#options = options;
    this.traces = options?.trace && plan.stages.map(() => []);
  }

  push(batch: RecordBatch, isLast: boolean): unknown[] | AsyncIterable<unknown[]> {
    const { records } = batch;
    if (this.#plan.stages.length === 0) return records;
    try {
      for (let index = 0; index < records.length; index++) {
        this.processRecord(records[index], { raw: records[index], source: batch, index }, 0);
      }
    } catch (error) {
      this.close();
      throw error;
    }
    return this.#plan.hasScript || (isLast && this.#plan.hasBufferStage) ? this.drain(isLast) : this.takeOutput();
  }

  get decimalMark(): string | undefined {
    return this.#context.numbers?.state;
  }

  close(): void {
    for (const buffer of this.buffers) buffer?.close();
    this.flushTraces();
  }

  private processRecord(start: unknown, origin: Origin, from: number): void {
    const { stages } = this.#plan;
    let record = start;
    for (let step = from; step < stages.length; step++) {
      const stage = stages[step]!;
      if (stage.kind !== 'each') return this.applyIndirectStage(stage, step, record, origin);
      try {
        record = stage.apply(record, this.#context);
      } catch (error) {
        return this.rejectRecord(error, step, origin);
      }
      if (record === DROP) return;
      this.traces?.[step]!.push(record);
    }
    this.output.push(record);
  }

  private applyIndirectStage(
    stage: Exclude<Stage, { kind: 'each' }>,
    step: number,
    record: unknown,
    origin: Origin,
  ): void {
    if (stage.kind === 'await') return void (this.pendingRecords[step] ??= []).push({ record, origin });
    let items: unknown[] = [];
    let ready: BufferedRecord | undefined;
    try {
      if (stage.kind === 'split') items = stage.apply(record, this.#context);
      else {
        // Computing the location can be slow, and only a later step needs it.
        const location =
          step + 1 < this.#plan.stages.length ? toSerializableLocation(getOriginLocation(origin)) : UNKNOWN_LOCATION;
        ready = (this.buffers[step] ??= stage.start(this.#context)).add(record, location);
      }
    } catch (error) {
      return this.rejectRecord(error, step, origin);
    }
    if (ready) this.forwardBuffered(ready, step);
    const source = { placeOf: (index: number) => getItemLocation(getOriginLocation(origin), index) };
    for (const [index, item] of items.entries()) this.forwardRecord(item, { raw: item, source, index }, step);
  }

  private forwardRecord(record: unknown, origin: Origin, step: number): void {
    this.traces?.[step]!.push(record);
    this.processRecord(record, origin, step + 1);
  }

  private forwardBuffered({ record, place: location }: BufferedRecord, step: number): void {
    this.forwardRecord(record, { raw: record, source: { placeOf: () => location }, index: 0 }, step);
  }

  private async *drain(isLast: boolean): AsyncGenerator<unknown[]> {
    let expectsMoreBatches = false;
    try {
      yield await this.runScripts();
      // Flushing one buffer may create a later one, so `buffers` can grow during the loop.
      for (let step = 0; isLast && step < this.buffers.length; step++) {
        let size = 0;
        for (const buffered of this.buffers[step]?.finish() ?? []) {
          this.forwardBuffered(buffered, step);
          size += buffered.size;
          if (size < FLUSH_BATCH_CHARS) continue;
          size = 0;
          yield await this.runScripts();
        }
        this.buffers[step]?.close();
        this.buffers[step] = undefined;
        if (size > 0) yield await this.runScripts();
      }
      expectsMoreBatches = !isLast;
    } finally {
      if (!expectsMoreBatches) this.close();
    }
  }

  /** Runs the pending records through their scripts, sequentially and in order, and returns the output so far. */
  private async runScripts(): Promise<unknown[]> {
    await this.runPendingRecords(0);
    return this.takeOutput();
  }

  private async runPendingRecords(from: number): Promise<void> {
    for (const [step, stage] of this.#plan.stages.entries()) {
      if (step < from || stage.kind !== 'await') continue;
      for (const { record, origin } of this.pendingRecords[step]?.splice(0) ?? []) {
        let result: unknown = DROP;
        try {
          result = await (this.scripts[step] ??= stage.start(this.#context))(record);
        } catch (error) {
          this.rejectRecord(error, step, origin);
        }
        if (result !== DROP) this.forwardRecord(result, origin, step);
        if (this.#plan.isSequential) await this.runPendingRecords(step + 1);
      }
    }
  }

  private takeOutput(): unknown[] {
    this.flushTraces();
    const { output } = this;
    this.output = [];
    return output;
  }

  private flushTraces(): void {
    if (!this.traces) return;
    for (const [step, records] of this.traces.entries()) {
      if (records.length > 0) this.#options!.trace!(step, records.splice(0));
    }
  }

  /**
   * Rejects the record for an `ExpressionError`. Any other `cause`, such as a full disk or a missing code table, aborts
   * the run.
   */
  private rejectRecord(cause: unknown, step: number, origin: Origin): void {
    if (!(cause instanceof ExpressionError)) throw cause;
    const field = cause.field ? `, field "${cause.field}"` : '';
    const error = new DataError(
      `step ${step + 1} (${this.#plan.names[step]})${field}: ${cause.message}`,
      getOriginLocation(origin),
    );
    if (!this.#options?.reject) throw error;
    this.#options.reject({ error, raw: origin.raw });
  }
}

function getOriginLocation({ source, index }: Origin): SourceLocation {
  return source.placeOf(index);
}

function getItemLocation(location: SourceLocation, index: number): SourceLocation {
  return { ...location, text: `${location.text}, item ${index + 1}` };
}

/** Omits `line: undefined`, which JSON cannot represent. */
function toSerializableLocation(location: SourceLocation): SourceLocation {
  return location.line === undefined ? { text: location.text } : location;
}
