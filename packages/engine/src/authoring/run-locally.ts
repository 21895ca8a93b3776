import { createLocalState } from '@yardmaster/profile';
import {
  ACKNOWLEDGEMENT_STEP,
  getChildId,
  REJECTION_STEP,
  type InputInfo,
  type JobError,
  type Payload,
  type Payloads,
} from '@yardmaster/protocol';
import { readChildren } from '../conversion/children.ts';
import { compileProfile } from '../conversion/compile-profile.ts';
import type { ChildInput, Converted, JobContext, Library } from '../conversion/conversion.ts';
import { acknowledgeFailedInput } from '../conversion/failed-input.ts';
import { createLocalCounters } from '../conversion/local-counters.ts';
import type { PipelineObserver } from '../conversion/pipeline.ts';
import { readList } from '../conversion/record-spool.ts';
import { type RejectedRecord, REJECTS_STEP } from '../conversion/rejects.ts';
import { Spool } from '../conversion/spool.ts';
import { getArchiveEntries } from '../conversion/unpacking.ts';
import { canReply } from '../definitions/connector-options.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import { toPlainValue } from './plain-values.ts';

const MAX_LISTED_ITEMS = 20;
const MAX_LOG_LINES = 1000;

export interface LocalInput {
  input: Payload;
  info?: InputInfo;
  payloads: Payloads;
  filesRoot?: string;
  watch?: PipelineObserver;
  helpers?: JobContext['helpers'];
  /** The initial content of the in-memory shared state. */
  state?: Record<string, unknown>;
}

export interface LocalResult {
  /** Absent after a failure. The outputs of an archive's entries are concatenated. */
  output?: Payload;
  mediaType?: string;
  error?: JobError;
  /** `count` includes all rejected records; `first` has at most `MAX_LISTED_ITEMS`. */
  rejected: { count: number; first: (RejectedRecord & { input: string })[] };
  acknowledgements: ChildInput[];
  logs: string[];
}

/** Runs one conversion without a cluster. Nothing is delivered, and control numbers start at 1. */
export async function runLocally(spec: ProfileSpec, library: Library, local: LocalInput): Promise<LocalResult> {
  const { payloads, filesRoot, watch, helpers } = local;
  // Responses and replies may name secrets and connections, which only a cluster has.
  const agent = canReply(spec.agent) ? { ...spec.agent, reply: 'output' } : undefined;
  const profile = compileProfile({ ...spec, agent, responses: [] }, library, watch);
  const counters = createLocalCounters();
  const state = createLocalState(local.state);
  const result: LocalResult = { rejected: { count: 0, first: [] }, acknowledgements: [], logs: [] };

  async function convertInput(id: string, { input, info }: ChildInput): Promise<Payload | undefined> {
    const job: JobContext = {
      id,
      attempt: 1,
      node: 'local',
      input,
      info,
      payloads,
      counters,
      state,
      filesRoot,
      helpers,
    };
    const converted = await profile.convert(job);
    if (result.logs.length < MAX_LOG_LINES) result.logs.push(...(converted.logs ?? []));
    const name = info?.name ?? 'input';
    if (converted.error) {
      const acknowledged = await acknowledgeFailedInput(spec, job);
      result.logs.push(...acknowledged.logs);
      await collectChildren(result, acknowledged, name, payloads);
      return void (result.error = converted.error);
    }
    await collectChildren(result, converted, name, payloads);
    const entries = getArchiveEntries(converted);
    if (!entries) {
      result.mediaType = converted.mediaType;
      return converted.output;
    }
    const joined = new Spool(payloads);
    let position = 0;
    for await (const entry of readChildren(entries.inputs, payloads)) {
      const output = await convertInput(getChildId(id, `${entries.step}-${++position}`), entry);
      if (!output) return joined.discard().then(() => undefined);
      for await (const chunk of payloads.read(output)) await joined.add(chunk);
    }
    return joined.finish();
  }

  result.output = await convertInput('1', local);
  return result;
}

async function collectChildren(
  { rejected, acknowledgements }: LocalResult,
  { children = [] }: Pick<Converted, 'children'>,
  input: string,
  payloads: Payloads,
): Promise<void> {
  for (const { step, inputs } of children) {
    const isAcknowledgement = step === ACKNOWLEDGEMENT_STEP || step === REJECTION_STEP;
    if (step !== REJECTS_STEP && !isAcknowledgement) continue;
    for await (const child of readChildren(inputs, payloads)) {
      if (isAcknowledgement) {
        if (acknowledgements.length < MAX_LISTED_ITEMS) acknowledgements.push(child);
        continue;
      }
      for await (const batch of readList('json', child.input, payloads)) {
        rejected.count += batch.length;
        const listed = batch.slice(0, MAX_LISTED_ITEMS - rejected.first.length) as RejectedRecord[];
        rejected.first.push(
          ...listed.map((record) => ({ ...record, record: toPlainValue(record.record, { remaining: 4096 }), input })),
        );
      }
    }
  }
}
