import type { DefinitionKind, EndStatus, NodeRole, NodeState } from '@yardmaster/protocol';
import type { Generated } from 'kysely';
import type { AccessTables } from '../access/tables.ts';
import type { RolloutTables } from '../rollouts/tables.ts';
import type { OperationTables } from './operation-tables.ts';
import type { WaitTables } from '../waits/tables.ts';

/** Both databases use the same encoding: times are milliseconds since 1970, flags 0 or 1, structures JSON text. */
type Flag = 0 | 1;

export interface JobTable {
  /** The sequence number, which increases with time. For the root job of a chain it is also the id. */
  seq: number;
  /** `root` and `child_id` are null for a root job, which then needs no entry in their index. */
  root: number | null;
  child_id: string | null;
  profile: string;
  created_at: number;
  info: string | null;
  /** A payload is inline in `input`, or in the payload store under the JSON reference `input_ref`. */
  input: Uint8Array | null;
  input_ref: string | null;
}

export interface OutcomeTable {
  seq: number;
  status: EndStatus;
  version: number | null;
  node: string | null;
  attempts: number;
  started_at: number | null;
  ended_at: number;
  error: string | null;
  detail: string | null;
  output: Uint8Array | null;
  output_ref: string | null;
}

/**
 * The state of an unfinished job. A job that is queued at position `seq` needs no row.
 * - `timer`: waits for `due_at`.
 * - `line`: waits to acquire its `orderBy` key.
 * - `inbox`: ready, but the leader has not given it a position yet.
 * - `ready`: in the dispatch sequence, at `position`.
 * - `owned`: accepted by the worker incarnation `owner`, which runs it without the leader.
 */
export interface PendingTable {
  seq: number;
  profile: string;
  state: 'timer' | 'line' | 'inbox' | 'ready' | 'owned';
  due_at: number | null;
  position: number | null;
  owner: string | null;
  /** The preferred worker: the one that runs the job's chain. */
  prefer: string | null;
  attempts: number;
  /** The number of worker crashes while the job was assigned. */
  losses: number;
}

/** The states in which a job counts as waiting. */
export const WAITING_STATES: readonly (PendingTable['state'] | null)[] = ['timer', 'line'];

export interface NodeTable {
  name: string;
  incarnation: string;
  role: NodeRole;
  state: NodeState;
  /** An operator requested a drain. This persists across restarts. */
  drain: Flag;
  /** The node is healthy. A controller must be to become leader. */
  ready: Flag;
  /** The node has connected to a leader, so the next leader must wait for it before reassigning jobs. */
  linked: Flag;
  machine: string;
  url: string;
  message_address: string | null;
  labels: string;
  priority: number;
  version: string;
  revision: number;
  problem: string | null;
  started_at: number;
  heartbeat_at: number;
  expires_at: number;
}

export interface Tables extends AccessTables, OperationTables, WaitTables, RolloutTables {
  /** Nodes that know the migrations up to `needs` can still work once this one is applied. */
  migration: { version: number; applied_at: number; needs: number | null };
  /** Cluster metadata. */
  fact: { name: string; value: string };
  counter: { name: string; value: number };
  counter_use: { job: string; root: number; counter: string; ordinal: number; value: number };
  lease: { id: number; epoch: number; holder: string | null; expires_at: number };
  /** The writers that may commit jobs, each with its last commit number. Deleting a row fences its writer. */
  writer: { id: string; serial: number };
  node: NodeTable;
  event: { id: Generated<number>; at: number; node: string; kind: string; message: string };
  definition: { kind: DefinitionKind; name: string; version: number; enabled: Flag; deleted: Flag; revision: number };
  definition_version: {
    kind: DefinitionKind;
    name: string;
    version: number;
    source: string;
    author: string;
    created_at: number;
  };
  job: JobTable;
  outcome: OutcomeTable;
  pending: PendingTable;
  /** Attempts before a job's last one. */
  attempt: {
    seq: number;
    version: number | null;
    node: string | null;
    started_at: number | null;
    ended_at: number;
    error: string | null;
    detail: string | null;
  };
  /** A job blocked by the block key `gate`, with no due time. The row may remain after the job is cancelled. */
  gated: { seq: number; gate: string };
  switched_off: { gate: string; author: string; at: number };
  /** The shared state. A removed key remains as an expired tombstone without a value, so that caches see the removal. */
  state: { key: string; revision: number; changed_at: number; expires_at: number | null; value: string | null };
  checkpoint: { seq: number; step: number; binding: Flag; state: Uint8Array };
  /** A unique key: an idempotency key if `lasting`, otherwise a target name that is reserved until the job ends. */
  claim: { hash: string; seq: number; lasting: Flag };
  /** The queue watermark of a profile with queued jobs. All their positions are above it. */
  lane: { profile: string; watermark: number };
  /** A client's submissions `n` to `n + count - 1` became the jobs from `seq` on. */
  receipt: { session: string; n: number; count: number; seq: number; created_at: number };
  /** Rate limiter state: the earliest start time of a profile's next job. */
  pace: { profile: string; next_start_at: number };
  /** The first job with an input fingerprint. The row outlives the job if the deduplication window does. */
  seen: { fingerprint: string; seq: number; job: string; arrived_at: number; expires_at: number };
  duplicate: { seq: number; profile: string; original: string };
  agent_cursor: { profile: string; value: string };
  /** Job counts by state and writer. `open` counts queued and running jobs; `run_ms` sums the run time of ended ones. */
  tally: {
    profile: string;
    writer: string;
    open: number;
    waiting: number;
    succeeded: number;
    failed: number;
    cancelled: number;
    run_ms: number;
  };
  /** Statistics for the `step` milliseconds starting at `at`. `latencies` is a histogram. */
  series: {
    step: number;
    at: number;
    succeeded: number;
    failed: number;
    ended: number;
    run_ms: number;
    backlog: number;
    latencies: string;
  };
  /**
   * `root` is null until a job references the payload, and `size` until it is completely written. Its storage key is
   * `id`, unless a restore has set another in `place`.
   */
  payload: { id: string; root: number | null; created_at: number; size: number | null; place: string | null };
  /** The garbage collection lock of a running backup. While one exists, no stored payload is deleted. */
  payload_hold: { id: string; expires_at: number };
  payload_chunk: { id: string; n: number; bytes: Uint8Array };
}
