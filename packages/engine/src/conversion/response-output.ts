import { NumberReader, type Reader, type RecordBatch } from '@yardmaster/formats';
import { findFormat } from '../definitions/format-options.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import type { Converted, FailedConversion, JobContext, Library } from './conversion.ts';
import { Pipeline, type Stages } from './pipeline.ts';
import { readRecords } from './record-spool.ts';
import { compileLibrarySteps } from './steps.ts';
import { OutputFormat } from './output-format.ts';

const NO_BYTES = new Uint8Array();

type ResponseStages = Omit<Stages, 'reader'>;
type Result = Promise<Converted | FailedConversion>;

/** Produces the output of a response that has its own `steps` or `write`, from the records that the profile wrote. */
export class ResponseOutput {
  readonly #stages: ResponseStages;
  readonly #stepsOnly: ResponseStages;
  readonly #writeOnly: ResponseStages;
  /** Unconverted text may have any decimal mark that the input format allows. */
  readonly #isDecimalMarkUnknown: boolean;

  constructor(spec: ProfileSpec, outputFormat: OutputFormat, keepsRecords: boolean, library: Library) {
    const steps = compileLibrarySteps(library, spec.steps, true);
    const skipsEmpty = spec.responses[0]!.empty === 'skip';
    this.#stages = { spec, fields: steps.fields, steps, outputFormat, keepsRecords, skipsEmpty, observer: undefined };
    this.#stepsOnly = {
      ...this.#stages,
      outputFormat: new OutputFormat({ ...spec, write: undefined }),
      keepsRecords: true,
    };
    this.#writeOnly = { ...this.#stages, steps: compileLibrarySteps(library, [], true), keepsRecords: false };
    this.#isDecimalMarkUnknown =
      spec.read?.decimal !== '.' && 'decimal' in (findFormat(spec.read?.format)?.readOptions.shape ?? {});
  }

  /** Runs the steps and writes their records, in one pass. */
  convert(job: JobContext, converted: Converted): Result {
    return this.#run(this.#stages, job, converted);
  }

  /** Runs only the steps. The result has records, and no output. */
  runSteps(job: JobContext, converted: Converted): Result {
    return this.#run(this.#stepsOnly, job, converted);
  }

  /** Adds the output to a result of `runSteps`. */
  async write(job: JobContext, selected: Converted): Result {
    const written = await this.#run(this.#writeOnly, job, selected);
    return written.error ? written : { ...selected, output: written.output, mediaType: written.mediaType };
  }

  async #run(stages: ResponseStages, job: JobContext, { records, single }: Converted): Result {
    let batch: unknown[] = [];
    let recordCount = 0;
    const takeBatch = (): RecordBatch => {
      const first = recordCount + 1;
      recordCount += batch.length;
      return { records: batch, placeOf: (index) => ({ text: `record ${first + index}` }) };
    };
    const numbers = this.#isDecimalMarkUnknown ? new NumberReader() : undefined;
    const reader = (): Reader => ({ shape: { single, numbers }, push: takeBatch });
    const pipeline = new Pipeline({ ...stages, reader }, job);
    try {
      for await (batch of readRecords(records ?? NO_BYTES, job.payloads)) await pipeline.push(NO_BYTES, false);
      batch = [];
      await pipeline.push(NO_BYTES, true);
      return await pipeline.finish(NO_BYTES);
    } catch (error) {
      return pipeline.fail(error);
    }
  }
}
