import type { Tables } from '../database/tables.ts';

/**
 * How a table's rows are deleted.
 * - `seq` and `root`: with the job or chain that this column references. An index must start with the column.
 *   A row that satisfies `retainWhile` retains its entire chain.
 * - `bounded`: other code removes them.
 * - `permanent`: never; they are few, or needed indefinitely.
 */
export type TableRetentionRule = { by: 'seq' | 'root'; retainWhile?: string } | 'bounded' | 'permanent';

/** Lists every table, so that none grows without bound unnoticed. */
export const TABLE_RETENTION: Record<keyof Tables, TableRetentionRule> = {
  job: { by: 'seq' },
  outcome: { by: 'seq' },
  attempt: { by: 'seq' },
  checkpoint: { by: 'seq' },
  pending: { by: 'seq' },
  gated: { by: 'seq' },
  duplicate: { by: 'seq' },
  job_key: { by: 'seq' },
  failure: { by: 'seq', retainWhile: 'resolved_at is null' },
  turn: { by: 'seq', retainWhile: 'true' },
  counter_use: { by: 'root' },
  replay: { by: 'root' },
  scope: { by: 'root', retainWhile: 'open > 0 or changes > 0' },
  wait: { by: 'root', retainWhile: "status = 'open'" },

  // Retention detaches these from their chain, and deletes them afterwards.
  payload: 'bounded',
  payload_chunk: 'bounded',
  claim: 'bounded',
  spent_claim: 'bounded',

  audit: 'bounded',
  bulk: 'bounded',
  event: 'bounded',
  incident: 'bounded',
  lane: 'bounded',
  login_try: 'bounded',
  message: 'bounded',
  node: 'bounded',
  payload_hold: 'bounded',
  receipt: 'bounded',
  rollout: 'bounded',
  rollout_turn: 'bounded',
  seen: 'bounded',
  series: 'bounded',
  session: 'bounded',
  state: 'bounded',
  watch: 'bounded',
  writer: 'bounded',

  account: 'permanent',
  agent_cursor: 'permanent',
  counter: 'permanent',
  definition: 'permanent',
  definition_version: 'permanent',
  fact: 'permanent',
  lease: 'permanent',
  migration: 'permanent',
  pace: 'permanent',
  switched_off: 'permanent',
  tally: 'permanent',
  token: 'permanent',
};

export const CHAIN_TABLES = Object.entries(TABLE_RETENTION).flatMap(([table, rule]) =>
  typeof rule === 'string' ? [] : { table, ...rule },
);
