import type { TraceContext } from './trace.ts';

export type Json = string | number | boolean | null | Json[] | { [key: string]: Json };

export const JOB_STATUSES = ['queued', 'running', 'waiting', 'succeeded', 'failed', 'cancelled'] as const;
export type JobStatus = (typeof JOB_STATUSES)[number];
export type EndStatus = Extract<JobStatus, 'succeeded' | 'failed' | 'cancelled'>;

/** An input's metadata, available to expressions as `input`. */
export interface InputInfo {
  name?: string;
  contentType?: string;
  headers?: Record<string, string>;
  query?: Record<string, string>;
  params?: Record<string, string>;
  scheduledAt?: string;
  /** The chain's variables as JSON text, which preserves the precision of numbers. */
  vars?: string;
  /** As `vars`. For each variable that a step set from several records, another record's value. */
  alternativeVars?: string;
  replay?: Replay;
  /** Set in the chain of a replay whose original was acknowledged, so that no acknowledgement is repeated. */
  acknowledgement?: AcknowledgementStatus;
  /** The candidate profiles, if the sender may not submit to all profiles that share the path. */
  claimants?: string[];
  /** The name of the token or user that sent it. Set only with an idempotency key. */
  submitter?: string;
  /** Set only while tracing is on. */
  trace?: TraceContext;
}

/** `rejected`: at least one acknowledgement rejected a part of the input. Otherwise `sent`. */
export type AcknowledgementStatus = 'sent' | 'rejected';

/** The steps in the ids of acknowledgement jobs, each followed by `-1`, `-2` and so on. */
export const ACKNOWLEDGEMENT_STEP = 'ack';
export const REJECTION_STEP = 'ack-rejected';

/** Marks a job as a replay of the job `of`. */
export interface Replay {
  of: string;
  /** The profile version to run, regardless of the current one. */
  version?: number;
  /** The only response to deliver, counted from 1. */
  response?: number;
  /** Runs on the current version. `version` then only identifies the response that `response` refers to. */
  followsCurrent?: boolean;
  /** The bulk action that created the replay. */
  bulk?: string;
  /** The first job that had the same input. Absent if the input was edited. */
  inputOf?: string;
  /** The original delivered nothing, so the replay is checked for duplicates like new input. */
  checksDuplicates?: true;
}

export type BusinessKey = [name: string, value: string];

export interface JobError {
  /** States the location and the cause. */
  message: string;
  /** The line of the input that caused it, counted from 1. */
  line?: number;
  /** `data` is an error in the input and `profile` one in the profile. Neither is retried. */
  kind: 'data' | 'profile' | 'target' | 'timeout' | 'system';
}

export interface ResponseOutcome {
  type: string;
  status: 'delivered' | 'skipped' | 'failed';
  /** The destination, or the reason why nothing was delivered. */
  note?: string;
}

/** The attempt data that only the job detail view shows. */
export interface JobDetail {
  logs?: string[];
  responses?: ResponseOutcome[];
  /** The id of the original job, if this one was dropped as a duplicate. */
  duplicateOf?: string;
  /** An HTTP agent's custom reply, stored for repeated requests. It is encrypted (`sealed`) if it uses a secret. */
  reply?: CustomReply | { sealed: string };
}

/** A job id is the root's sequence number followed by one step per level: `4711`, `4711.2`, `4711.2.1-17`. */
export function getChildId(parent: string, step: string): string {
  return `${parent}.${step}`;
}

export function getParentId(id: string): string | null {
  const dotIndex = id.lastIndexOf('.');
  return dotIndex < 0 ? null : id.slice(0, dotIndex);
}

export function getRootId(id: string): number {
  return Number.parseInt(id, 10);
}

export function getChainDepth(id: string): number {
  return id.split('.').length - 1;
}

export function isJobId(text: string): boolean {
  return /^[1-9]\d{0,14}(\.[a-z\d-]+)*$/.test(text);
}

export interface CustomReply {
  status: number;
  headers: Record<string, string>;
  /** In base64. */
  body?: string;
}
