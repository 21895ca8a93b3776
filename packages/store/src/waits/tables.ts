import type { WaitStatus, WaitCondition } from '@yardmaster/protocol';
import type { Generated } from 'kysely';

/**
 * A part of a chain whose completion is awaited: a job with an `orderBy` key and its descendants, or the children
 * of a split and theirs. Every writer updates these counts in the commit that changes a job's state.
 */
export interface ScopeTable {
  root: number;
  /** The `seq` of the job with the key, or the id of the fan-in. */
  id: string;
  /** Jobs that have not ended, and open waits. */
  open: number;
  succeeded: number;
  failed: number;
  cancelled: number;
  /** The number of commits that changed it since the leader last processed its completion. */
  changes: number;
}

/** A job of a profile with `orderBy`, from its acceptance until its chain has ended. */
export interface OrderingEntryTable {
  /** The ordinal, in order of acceptance. `seq` has another order, since each node allocates from its own block. */
  place: Generated<number>;
  seq: number;
  root: number;
  profile: string;
  not_before: number;
  /** The result of `hashOrderingKey`. Null until the key has been evaluated. */
  line: string | null;
  /** As JSON. */
  key: string | null;
  /** One job per key is its owner (`holds`). The owner is `stuck` if its chain has ended with a failure. */
  state: Generated<'waits' | 'holds' | 'stuck'>;
}

/** A placeholder for a chain's next job, which gets the same id once the condition in `terms` is met. */
export interface WaitTable {
  n: Generated<number>;
  root: number;
  id: string;
  kind: WaitCondition['kind'];
  status: WaitStatus;
  /** `profile` created the wait, and `next` is the profile of the successor job. */
  profile: string;
  next: string | null;
  prefer: string;
  scopes: string | null;
  info: string | null;
  terms: string;
  /** The result of `hashMessageKey`. */
  match: string | null;
  assignee: string | null;
  role: string | null;
  created_at: number;
  due_at: number | null;
  /** When the leader must next check the wait. */
  check_at: number | null;
  escalated_at: number | null;
  ended_at: number | null;
  ended_by: string | null;
  /** JSON. `result` is a task's result, and `data` the output of the job that created the wait. */
  result: Uint8Array | null;
  data: Uint8Array;
}

/** A message that no wait has consumed yet. */
export interface MessageTable {
  n: Generated<number>;
  match: string;
  key: string;
  /** A job id, or the name of the API caller. */
  sender: string;
  created_at: number;
  expires_at: number;
  check_at: number;
  /** JSON. */
  body: Uint8Array;
}

export interface WaitTables {
  scope: ScopeTable;
  turn: OrderingEntryTable;
  wait: WaitTable;
  message: MessageTable;
}
