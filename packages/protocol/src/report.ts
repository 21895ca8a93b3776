import type { BusinessKey, InputInfo, JobDetail, JobError } from './job.ts';
import { getInlineSize, type Payload } from './payload.ts';
import type { SentMessage, WaitCondition } from './waits.ts';

/** What a worker needs to run a job. Fields that are zero for a new job are omitted. */
export interface Work {
  id: string;
  profile: string;
  input: Payload;
  info?: InputInfo;
  /** Completed attempts since the job was created or manually retried. */
  attempts?: number;
  checkpoint?: Checkpoint;
}

/** The `step` of a checkpoint whose job is to be converted again. Only the identity of its responses is used then. */
export const RESTART_STEP = 0;

/** A job's output and delivery progress. Only the engine reads `state`. */
export interface Checkpoint {
  /** Increases with each checkpoint, so that a resent one is recorded once. */
  step: number;
  /** The job has side effects (something is staged or may be delivered), so it must never be converted again. */
  binding: boolean;
  state: Uint8Array;
}

/** The result of running a job on a worker. A report is recorded atomically. */
export interface Report {
  /** After `progress` the worker continues the job. */
  status: 'succeeded' | 'failed' | 'retry' | 'progress';
  version: number;
  startedAt: number;
  endedAt: number;
  output?: Payload;
  error?: JobError;
  detail?: JobDetail;
  children?: Child[];
  checkpoint?: Checkpoint;
  /** A target name to reserve until the job ends. If another job has reserved it, the report is not recorded. */
  reserve?: string;
  retryInMs?: number;
  keys?: BusinessKey[];
  /** With `retry`: the block key that the job waits for, without using an attempt. */
  gate?: string;
}

export interface Child {
  step: string;
  profile: string;
  input: Payload;
  info?: InputInfo;
  /** The dispatch mode. `balanced` may run on any worker. `scheduled` is dispatched by the leader to this one. */
  via?: 'balanced' | 'scheduled';
  delayMs?: number;
  /** The step of the fan-in that waits for it. */
  joins?: string;
  /** The job is created once this condition is met, and never if `profile` is empty. */
  wait?: WaitCondition;
  /** If set, this is not a job but a message whose body is `input`. */
  message?: SentMessage;
  /** Set if the child already ran together with its parent. */
  report?: Report;
}

export function countDescendants(report: Report): number {
  let count = 0;
  for (const child of report.children ?? []) count += 1 + (child.report ? countDescendants(child.report) : 0);
  return count;
}

/** Estimates the bytes that a report adds to a frame or a commit. */
export function estimateReportBytes({ output, checkpoint, keys, children = [] }: Report): number {
  let bytes = 100 + getInlineSize(output) + (checkpoint?.state.length ?? 0) + (keys?.length ?? 0) * 250;
  for (const { input, report } of children)
    bytes += 100 + getInlineSize(input) + (report ? estimateReportBytes(report) : 0);
  return bytes;
}
