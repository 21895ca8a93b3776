import { type InputShape, type WriteContext, type Writer, wrappers } from '@yardmaster/formats';
import type { InputInfo } from '@yardmaster/protocol';
import { isForEach, canReply, findResponseConnector, type ResponseSpec } from '../definitions/connector-options.ts';
import { findFormat } from '../definitions/format-options.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import type { JobContext } from './conversion.ts';
import { createLocalCounters } from './local-counters.ts';
import { RecordSpool } from './record-spool.ts';
import { getInheritedInfo, getFileStem } from './scope.ts';
import { type Pack, type Sink, Spool } from './spool.ts';
import { ARCHIVES } from './unpacking.ts';

/** Whether `response` delivers the job's output, rather than its records or an output of its own. */
export function deliversJobOutput(response: ResponseSpec): boolean {
  return !isForEach(response) && !response.write && !findResponseConnector(response.type)?.readsRecords;
}

export function isOutputUndelivered({ agent, responses }: Pick<ProfileSpec, 'agent' | 'responses'>): boolean {
  return responses.length > 0 && !canReply(agent) && !responses.some(deliversJobOutput);
}

/** A profile's compiled `write`: the writer, media type and file name of its output. */
export class OutputFormat {
  readonly #writer: ((context: WriteContext) => Writer) | undefined;
  readonly #extension: string | undefined;
  readonly #mediaType: string | undefined;
  readonly #wrapper;
  readonly #unzips: boolean;
  readonly #inputMediaType: string | undefined;
  readonly #onlyEachIsDelivered: boolean;
  readonly #wholeOutputIsUndelivered: boolean;

  constructor({ agent, read, write, responses }: ProfileSpec) {
    const { format: name, wrapper, ...options } = write ?? {};
    const format = findFormat(name);
    const { encoding } = options as { encoding?: string };
    this.#writer = format?.writer(options);
    this.#extension = format && `.${format.extension}`;
    this.#mediaType = format?.mediaType;
    if (format && encoding && !/^utf-?8$/i.test(encoding)) {
      this.#mediaType = `${format.mediaType.split(';')[0]}; charset=${encoding}`;
    }
    this.#wrapper = wrappers.find((candidate) => candidate.name === wrapper);
    this.#inputMediaType = findFormat(read?.format)?.mediaType;
    this.#unzips = read?.wrapper === 'gzip' || this.#inputMediaType !== undefined;
    this.#onlyEachIsDelivered = responses.length === 1 && responses.every(isForEach);
    this.#wholeOutputIsUndelivered = isOutputUndelivered({ agent, responses });
  }

  /** Without a format, the input's bytes are the output. */
  get passesThrough(): boolean {
    return !this.#writer;
  }

  /** `inputShape` is given if the records still have the fields of the input. */
  open(job: JobContext, single: boolean, suffix: string, inputShape?: InputShape, sink?: Sink): RecordSpool {
    const { filesRoot, payloads } = job;
    // An output that is not delivered must not leave a gap in a partner's control numbers.
    const counters = this.#onlyEachIsDelivered && !suffix ? createLocalCounters() : job.counters;
    const undelivered = this.#wholeOutputIsUndelivered && !suffix;
    const writer = this.#writer!({
      single,
      columns: inputShape?.columns,
      elements: inputShape?.elements,
      counters,
      filesRoot,
      undelivered,
    });
    return new RecordSpool(writer, sink ?? new Spool(payloads, this.createPacker(job, suffix)));
  }

  createPacker(job: JobContext, suffix = ''): Pack | undefined {
    const wrapper = this.#wrapper;
    return wrapper && ((chunks) => wrapper.wrap({ name: this.#getContentName(job, suffix), chunks }));
  }

  getMediaType({ info }: Pick<JobContext, 'info'>): string {
    if (this.#wrapper) return ARCHIVES[this.#wrapper.name]!.mediaType;
    if (this.#mediaType) return this.#mediaType;
    const inputContentType = this.#unzips && info?.contentType?.includes('gzip') ? undefined : info?.contentType;
    return inputContentType ?? this.#inputMediaType ?? 'application/octet-stream';
  }

  /**
   * Returns the input's name with the extension of the output format. `suffix` distinguishes the outputs of one job.
   */
  getFileName(job: JobContext, suffix = ''): string {
    return this.#getContentName(job, suffix) + (this.#wrapper ? ARCHIVES[this.#wrapper.name]!.extension : '');
  }

  /** Returns the `InputInfo` of a child job. The headers describe the parent's input, so they are omitted. */
  createChildInfo(job: JobContext, suffix = ''): InputInfo {
    const info = getInheritedInfo(job.info);
    if (job.info?.name !== undefined) info.name = this.getFileName(job, suffix);
    info.contentType = this.getMediaType(job);
    return info;
  }

  /** Like `createChildInfo`, for a job whose input is JSON that the cluster generates, such as a task's result. */
  createSummaryInfo(job: JobContext, suffix = ''): InputInfo {
    const info = { ...this.createChildInfo(job), contentType: 'application/json' };
    if (job.info?.name !== undefined) info.name = `${getFileStem(job.info.name)}${suffix}.json`;
    return info;
  }

  #getContentName({ id, info }: JobContext, suffix: string): string {
    const name = info?.name;
    if (this.#extension) return (name === undefined ? id : getFileStem(name)) + suffix + this.#extension;
    return (this.#unzips ? name?.replace(/\.gz$/i, '') : name) ?? id;
  }
}
