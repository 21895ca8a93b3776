import type { Counters } from '@yardmaster/formats';
import type { Step } from '@yardmaster/profile';
import type {
  BusinessKey,
  Child,
  InputInfo,
  JobError,
  Json,
  LibrarySources,
  Payload,
  Payloads,
  ResponseOutcome,
  SharedState,
  StoredPayload,
} from '@yardmaster/protocol';
import type { Delay } from '../definitions/delay.ts';
import type { HelperFactory } from './parallel/helper-contract.ts';

/** The definitions that all profiles share. Any change invalidates the compiled profiles. */
export interface Library extends LibrarySources {
  /** The profiles that a `call` step can name. */
  profiles?: ReadonlyMap<string, { spec: { steps: Step[] } | undefined }>;
}

/** One attempt of one job, and the services that it may use. */
export interface JobContext {
  id: string;
  attempt: number;
  node: string;
  input: Payload;
  info: InputInfo | undefined;
  payloads: Payloads;
  /**
   * `createScope` returns counters whose values are recorded apart from the job's others, so each scope repeats its own
   * on a retry.
   */
  counters: Counters & { createScope?(name: string): Counters };
  state?: SharedState;
  /** Resolves with true if an earlier attempt has stored the acknowledgements of the input. */
  isAcknowledged?: () => Promise<boolean>;
  /** The base directory of relative paths in a format's options, such as that of an XML schema. */
  filesRoot?: string;
  /** Called with the business keys, if the profile has any, once the conversion has succeeded or failed. */
  onKeys?: (keys: BusinessKey[]) => void;
  /** Starts helper threads, which convert parts of a large input. */
  helpers?: HelperFactory | undefined;
  /** Called with each batch of records that is read. */
  onRead?: (records: unknown[]) => void;
}

export interface ChildInput extends Pick<Child, 'wait' | 'message'> {
  input: Payload;
  info?: InputInfo;
  delay?: Delay;
}

/**
 * Child jobs to create. A long list is spooled to the payload store; `readChildren` reads both forms. Stored in
 * checkpoints.
 */
export interface Children {
  /** The step in the children's ids. With `numbered`, the position is appended: `2-1`, `2-2`. */
  step: string;
  numbered?: boolean;
  profile: string;
  inputs: ChildInput[] | StoredPayload;
  /** The controller selects their workers. */
  balanced?: boolean;
  /** The fan-in job that runs once all of them have completed. */
  afterAll?: { profile: string; info: InputInfo };
  /** The response type, if the children are tasks, waits or messages. */
  type?: string;
}

/** The result of a conversion. It is stored in checkpoints, so its keys are fixed and it contains no secret. */
export interface Converted {
  output: Payload;
  mediaType: string;
  /** The number of records written. Absent if the bytes passed through. */
  count?: number;
  /** The input was one document and the steps do not split, so options may reference `record`. */
  single?: boolean;
  /** The records have the structure of an XML input, in which a single element could also have been a list. */
  isXml?: boolean;
  /** The written records at full precision, if a response needs them. Read them with `readRecords`. */
  records?: Payload;
  /** Jobs that the conversion itself creates: rejects, acknowledgements and archive entries. */
  children?: Children[];
  /** The chain's variables, if the steps changed them. */
  vars?: string;
  /** With `vars`, the new `InputInfo.alternativeVars`. */
  alternativeVars?: string;
  logs?: string[];
  error?: undefined;
}

export interface FailedConversion {
  error: JobError;
  logs?: string[];
}

/** The delivery state of a job's responses. */
export interface DeliveryState {
  /** The outcomes of the completed responses, in order. */
  outcomes: readonly ResponseOutcome[];
  /** The replies of their targets as JSON text, which later responses may reference. */
  replies?: readonly (string | null)[] | undefined;
  /** The response output of the response to plan, if it has been committed. */
  own?: Converted | undefined;
  /** The response's number in child ids and counter scopes. Defaults to its 1-based position. */
  slot?: number | undefined;
  /** The input of its `when`, if the job was converted with different `read` or `steps`. */
  conditionInput?: Converted | undefined;
}

/** The value of `Replay.response` once the profile no longer has that response. */
export const REMOVED_RESPONSE = -1;

/**
 * `own` is the output of a response that has its own `steps` or `write`. The kind `outside` is a delivery by a
 * connector.
 */
export type PlannedResponse =
  | { kind: 'skip'; reason: string }
  /** The response completed in an earlier attempt. */
  | { kind: 'done'; outcome: ResponseOutcome }
  | { kind: 'children'; children: Children; own?: Converted }
  | { kind: 'outside'; type: string; options: Record<string, Json>; fileName: string; own?: Converted }
  /** It depends on a response that has yet to be delivered. */
  | { kind: 'later' }
  | { kind: 'failed'; error: JobError };

export interface HttpReply {
  /** A template of the reply references a secret. */
  isSecret?: true;
  status: number;
  headers: Record<string, string>;
  /** Absent if the body is the job's output. */
  body?: Uint8Array;
}

/** A compiled profile. Its methods run user code: never call them on a node's main thread. */
export interface CompiledProfile {
  /** Errors in the input or the profile are returned. Rejects only if the payload store or a counter does. */
  convert(job: JobContext): Promise<Converted | FailedConversion>;
  /** Evaluates `when` and `empty` for `responses[index]`, and renders its options. */
  plan(index: number, job: JobContext, converted: Converted, delivered?: DeliveryState): Promise<PlannedResponse>;
  /** Whether `responses[index]` needs records, or their count, that `converted` lacks. */
  lacksRecords(index: number, converted: Converted): boolean;
  /** Renders an HTTP agent's `reply: { status, headers, body }`. */
  reply(job: JobContext, converted: Converted): Promise<HttpReply | FailedConversion>;
}
