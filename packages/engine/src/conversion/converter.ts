import { DataError, type Reader } from '@yardmaster/formats';
import { type Chunks, INLINE_PAYLOAD_BYTES, isStored, getPayloadSize } from '@yardmaster/protocol';
import { findListeningAgent } from '../definitions/connector-options.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import type { Converted, FailedConversion, JobContext, Library } from './conversion.ts';
import { toJobError } from './job-error.ts';
import { ParallelConverter } from './parallel/parallel-converter.ts';
import { andThen } from './maybe-promise.ts';
import { Pipeline, type Stages } from './pipeline.ts';
import { Spool } from './spool.ts';
import { unwrapContent, unpackArchive, detectWrapper } from './unpacking.ts';
import type { OutputFormat } from './output-format.ts';

type Result = Converted | FailedConversion;

const NO_BYTES = new Uint8Array();

/** Converts the inputs of one profile. Without `stages`, it reads no records and passes the bytes through. */
export class Converter {
  private readonly spec: ProfileSpec;
  private readonly outputFormat: OutputFormat;
  private readonly stages: Stages | undefined;
  readonly #library: Library;

  constructor(spec: ProfileSpec, outputFormat: OutputFormat, stages: Stages | undefined, library: Library) {
    this.spec = spec;
    this.outputFormat = outputFormat;
    this.stages = stages;
    this.#library = library;
  }

  convert(job: JobContext): Promise<Result> {
    const { input } = job;
    const { spec, outputFormat, stages } = this;
    const hasOutputWrapper = spec.write?.wrapper !== undefined;
    if (!stages && !hasOutputWrapper && !spec.read?.wrapper) {
      return Promise.resolve({ output: input, mediaType: outputFormat.getMediaType(job) });
    }
    const isSmall = !isStored(input) && input.length > 0 && input.length <= INLINE_PAYLOAD_BYTES;
    if (
      !stages ||
      !isSmall ||
      (hasOutputWrapper && outputFormat.passesThrough) ||
      detectWrapper(spec.read, job, input)
    ) {
      return this.#convertStream(job);
    }
    let pipeline: Pipeline | undefined;
    try {
      const started = (pipeline = new Pipeline(stages, job));
      const converted = andThen(started.push(input, true), () => started.finish(input));
      return converted instanceof Promise
        ? converted.catch((error) => started.fail(error))
        : Promise.resolve(converted);
    } catch (error) {
      return failConversion(error, job, pipeline);
    }
  }

  async #convertStream(job: JobContext): Promise<Result> {
    const { spec, outputFormat, stages } = this;
    let pipeline: Pipeline | undefined;
    let copy: Spool | undefined;
    const source = splitChunks(job.payloads.read(job.input));
    try {
      const { value: head = NO_BYTES } = await source.next();
      const wrapper = detectWrapper(spec.read, job, head);
      const chunks = prependChunk(head, source);
      if (wrapper?.name === 'zip') return await unpackArchive(wrapper, chunks, job, spec.name);

      const isBodiless = getPayloadSize(job.input) === 0 && isBodilessAgent(spec);
      pipeline = stages && new Pipeline(stages, job, isBodiless ? createBodilessReader : undefined);
      const pack = outputFormat.createPacker(job);
      if (outputFormat.passesThrough && (wrapper || pack)) copy = new Spool(job.payloads, pack);

      let size = 0;
      async function* readContent(): AsyncIterable<Uint8Array> {
        for await (const chunk of wrapper ? unwrapContent(wrapper, chunks, job) : chunks) {
          size += chunk.length;
          await copy?.add(chunk);
          yield chunk;
        }
      }
      if (pipeline && stages?.findSplitOffset)
        await new ParallelConverter(pipeline, stages, job, this.#library).run(readContent());
      else for await (const chunk of readContent()) await pipeline?.push(chunk, false);
      if (pipeline && size === 0 && !isBodiless) throw new DataError('the input is empty (zero bytes)');
      await pipeline?.push(NO_BYTES, true);
      const output = (await copy?.finish()) ?? job.input;
      return pipeline ? await pipeline.finish(output) : { output, mediaType: outputFormat.getMediaType(job) };
    } catch (error) {
      await copy?.discard();
      return await failConversion(error, job, pipeline);
    } finally {
      await source.return(undefined);
    }
  }
}

function isBodilessAgent({ agent }: ProfileSpec): boolean {
  return findListeningAgent(agent)?.isBodiless?.(agent!) === true;
}

async function failConversion(
  error: unknown,
  job: JobContext,
  pipeline: Pipeline | undefined,
): Promise<FailedConversion> {
  return pipeline ? pipeline.fail(error) : { error: toJobError(error, job.info) };
}

/** Creates a reader that yields one empty record, for a request without a body. */
function createBodilessReader(): Reader {
  return {
    shape: { single: true },
    push: (_chunk, last) => ({ records: last ? [{}] : [], placeOf: () => ({ text: '(no body)' }) }),
  };
}

/** Splits `chunks` to at most 64 KiB, so that each batch of records is collected in the young generation. */
export async function* splitChunks(chunks: Chunks): AsyncGenerator<Uint8Array, undefined, undefined> {
  const maxChunkBytes = 64 * 1024;
  for await (const chunk of chunks) {
    for (let offset = 0; offset < chunk.length; offset += maxChunkBytes)
      yield chunk.subarray(offset, offset + maxChunkBytes);
  }
}

export async function* prependChunk(head: Uint8Array, rest: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
  if (head.length > 0) yield head;
  yield* rest;
}
