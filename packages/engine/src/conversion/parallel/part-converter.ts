import { compileSteps } from '@yardmaster/profile';
import type { JobContext } from '../conversion.ts';
import { createLocalCounters } from '../local-counters.ts';
import { memoryPayloads } from '../memory-payloads.ts';
import { type PipelineOutputs, Pipeline, type Stages } from '../pipeline.ts';
import { compileStages } from '../stages.ts';
import { OutputFormat } from '../output-format.ts';
import type { HelperConfig, ConvertedPart, Part, PipelineSplitPoint } from './helper-contract.ts';

/** A part with more output than this is left to the job's own pipeline, which streams it. */
const MAX_OUTPUT_BYTES = 4 * 1024 * 1024;
const NO_BYTES = new Uint8Array();

export function compileHelperStages({ spec, tables }: HelperConfig): Stages {
  return compileStages(spec, compileSteps(spec.steps, { tables, modules: new Map() }), new OutputFormat(spec))!;
}

/**
 * Converts parts of an input in any order, with a pipeline that has read the init chunks and so has the state of the
 * job's own. Returns no result for a part that has an error, changes that state, or does not end at a record boundary.
 */
export class PartConverter {
  readonly #job: JobContext;
  #initChunks: Part = [];
  #pipeline: Pipeline | undefined;
  /** Absent while the init chunks are read, whose output and rejects the job already has. */
  #output: Part | undefined;
  #outputBytes = 0;
  readonly #stages: Stages;

  constructor(stages: Stages, job: HelperConfig['job']) {
    this.#stages = stages;
    this.#job = { ...job, input: NO_BYTES, payloads: memoryPayloads, counters: createLocalCounters() };
  }

  initialize(initChunks: Part): void {
    this.#initChunks = initChunks;
    this.#pipeline = undefined;
  }

  convert(part: Part): ConvertedPart | undefined {
    try {
      const pipeline = (this.#pipeline ??= this.#createPipeline());
      const before = pipeline.getSplitPoint();
      const output: Part = (this.#output = []);
      this.#outputBytes = 0;
      for (const inputChunk of part) void pipeline.push(inputChunk, false);
      const after = pipeline.getSplitPoint();
      if (before && after?.state === before.state) {
        const added = after.counts.map((counts, stage) =>
          counts.map((count, index) => count - before.counts[stage]![index]!),
        );
        return { state: before.state, counts: added as PipelineSplitPoint['counts'], output };
      }
    } catch {
      // The job's own pipeline will raise the same error, with its correct location.
    } finally {
      this.#output = undefined;
    }
    this.#pipeline = undefined;
    return undefined;
  }

  #createPipeline(): Pipeline {
    const addOutput = (chunk: Uint8Array): void => {
      if (this.#output?.push(chunk) && (this.#outputBytes += chunk.length) > MAX_OUTPUT_BYTES) {
        throw new RangeError('the output of the part exceeds MAX_OUTPUT_BYTES');
      }
    };
    const outputs: PipelineOutputs = {
      sink: { add: addOutput, finish: () => NO_BYTES, discard: async () => {} },
      reject: ({ error }) => {
        if (this.#output) throw error;
      },
    };
    const pipeline = new Pipeline(this.#stages, this.#job, undefined, outputs);
    for (const inputChunk of this.#initChunks) void pipeline.push(inputChunk, false);
    return pipeline;
  }
}
