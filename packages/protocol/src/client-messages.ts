import type { EndStatus, JobError } from './job.ts';
import type { TraceContext } from './trace.ts';

export const CLIENT_PATH = '/api/client';
export const CLIENT_FRAME_BYTES = 8 * 1024 * 1024;

/** A reference to a large payload, which is transferred over HTTP at `/api/payloads`. */
export type PayloadTicket = string;

export interface Submission {
  /** The submission number. Together with the session id it identifies a resent submission. */
  n: number;
  profile: string;
  body: Uint8Array | PayloadTicket;
  name?: string;
  key?: string;
  delayMs?: number;
  trace?: TraceContext;
  /** Requests the completed job as well. */
  wait?: boolean;
}

export type ClientMessage =
  /** `resumeFrom` is the lowest pending submission number that may have reached a leader. */
  | { type: 'hello'; session: string; resumeFrom?: number }
  /** No submission with a number below `settled` will be resent. */
  | { type: 'submit'; settled: number; submissions: Submission[] };

export interface CompletedClientJob {
  id: string;
  profile: string;
  version: number | null;
  status: EndStatus;
  node: string | null;
  attempts: number;
  error: JobError | null;
  createdAt: number;
  startedAt: number | null;
  endedAt: number;
  output?: Uint8Array | PayloadTicket;
}

export interface SubmissionResults {
  type: 'answers';
  /** Flattened pairs of a submission number and its job's sequence number. */
  stored: number[];
  refused: { n: number; status: number; message: string }[];
  ended: { n: number; job: CompletedClientJob }[];
}

export type ServerMessage = { type: 'welcome' } | SubmissionResults;
