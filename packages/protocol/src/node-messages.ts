import type { OpenCircuits, TargetStatus } from './blocking.ts';
import type { Report, Work } from './report.ts';

/** Nodes of different releases interoperate while this number is equal. Unknown messages are ignored. */
export const NODE_PROTOCOL = 1;

export interface Assignment extends Work {
  /** The job's position in the dispatch sequence. A job gets a new one after waiting. */
  position: number;
  /** The job continues a chain on this worker, and is never returned to the leader. */
  pinned?: boolean;
}

/** Identifies an assignment. `token` encodes the epoch and a counter; only the current token can end the job. */
export interface AssignmentRef {
  position: number;
  token: number;
  id: string;
}

export interface Hello {
  type: 'hello';
  protocol: number;
  name: string;
  incarnation: string;
  /** The maximum number of side-effect-free jobs assigned at a time. */
  credits: number;
  /** The maximum number of other jobs assigned at a time. */
  concurrency: number;
  /** The marker in the worker's files root. */
  filesMarker: string;
  draining: boolean;
  holds: AssignmentRef[];
}

export type WorkerMessage =
  | Hello
  | { type: 'reports'; positions: number[]; tokens: number[]; reports: Report[] }
  /** Unstarted jobs that the worker gives back. */
  | { type: 'returned'; positions: number[] }
  | { type: 'draining'; draining: boolean }
  | { type: 'target'; news: TargetStatus }
  /** The worker changed the shared state, and awaits `stateNoted` from the leader. */
  | { type: 'stateChanged'; revision: number }
  | { type: 'stateNoted'; revision: number }
  /** The worker stored jobs in the state `inbox`, which need a position. */
  | { type: 'inbox' }
  /** The worker committed a change to an ordering key, a fan-in, a task or a message. */
  | { type: 'waits' };

/** A backup controller keeps a connection open only to detect the leader's failure immediately. */
export type BackupMessage = { type: 'watch'; name: string };

export type LeaderMessage =
  | { type: 'welcome'; epoch: number; revision: number; sharesFiles: boolean; revoked: number[] }
  | { type: 'refused'; reason: string }
  /** The leader's allow list rejects this node, which then exits. */
  | { type: 'banned'; reason: string }
  | { type: 'assign'; token: number; jobs: Assignment[] }
  | { type: 'recorded'; positions: number[]; nameTaken: number[] }
  | { type: 'revoke'; positions: number[] }
  | { type: 'outages'; outages: OpenCircuits }
  /** Reads must not be served from a shared state older than `revision`. The worker replies with `stateNoted`. */
  | { type: 'stateChanged'; revision: number }
  /** All workers have acknowledged this worker's change. */
  | { type: 'stateNoted'; revision: number }
  /** Asks the worker to cancel these local jobs. */
  | { type: 'cancel'; ids: string[] }
  /** Asks for up to `most` unstarted jobs, because another worker is idle. */
  | { type: 'recall'; most: number }
  /** The database has a change for this node: a new revision, or a request to drain or restart. */
  | { type: 'refresh'; revision: number }
  /** Nothing is assigned to this draining worker, and no chain waits to continue on it. */
  | { type: 'drained' };
