import { waitStatements } from '../waits/statements.ts';
import type { BatchStatement } from './batch.ts';

const attempt = {
  version: 'int',
  node: 'text',
  started_at: 'int',
  ended_at: 'int',
  error: 'text',
  detail: 'text',
} as const;

/** All statements of a job commit, in execution order. Their keys are part of PostgreSQL function names. */
export const statements = {
  addJob: {
    table: 'job',
    action: 'insert',
    columns: {
      seq: 'int',
      root: 'int',
      child_id: 'text',
      profile: 'text',
      created_at: 'int',
      info: 'text',
      input: 'bytes',
      input_ref: 'text',
    },
  },
  dropOutcome: { table: 'outcome', action: 'delete', columns: { seq: 'int' } },
  // A plain insert: its primary key is the last guard against a job that ends twice.
  addOutcome: {
    table: 'outcome',
    action: 'insert',
    columns: { seq: 'int', status: 'text', attempts: 'int', ...attempt, output: 'bytes', output_ref: 'text' },
  },
  dropFailure: { table: 'failure', action: 'delete', columns: { seq: 'int' } },
  addFailure: { table: 'failure', action: 'keep', columns: { seq: 'int', root: 'int', profile: 'text', at: 'int' } },
  resolveFailure: {
    table: 'failure',
    action: 'update',
    columns: { resolved_at: 'int', resolved_by: 'text', note: 'text', seq: 'int' },
  },
  dropReplays: { table: 'replay', action: 'delete', columns: { root: 'int', seq: 'int' } },
  addReplay: {
    table: 'replay',
    action: 'insert',
    columns: {
      root: 'int',
      seq: 'int',
      replay_seq: 'int',
      created_at: 'int',
      response: 'int',
      replaces: 'int',
      replay_id: 'text',
    },
  },
  addKey: { table: 'job_key', action: 'keep', columns: { folded: 'text', seq: 'int', name: 'text', value: 'text' } },
  addAttempt: { table: 'attempt', action: 'insert', columns: { seq: 'int', ...attempt } },
  putPending: {
    table: 'pending',
    action: 'replace',
    key: ['seq'],
    columns: {
      seq: 'int',
      profile: 'text',
      state: 'text',
      due_at: 'int',
      position: 'int',
      owner: 'text',
      prefer: 'text',
      attempts: 'int',
      losses: 'int',
    },
  },
  dropPending: { table: 'pending', action: 'delete', columns: { seq: 'int' } },
  putGated: { table: 'gated', action: 'replace', key: ['seq'], columns: { seq: 'int', gate: 'text' } },
  dropGated: { table: 'gated', action: 'delete', columns: { seq: 'int' } },
  putCheckpoint: {
    table: 'checkpoint',
    action: 'replace',
    key: ['seq'],
    columns: { seq: 'int', step: 'int', binding: 'int', state: 'bytes' },
  },
  dropCheckpoint: { table: 'checkpoint', action: 'delete', columns: { seq: 'int' } },
  addClaim: { table: 'claim', action: 'insert', columns: { hash: 'text', seq: 'int', lasting: 'int' } },
  dropClaims: { table: 'claim', action: 'delete', columns: { seq: 'int', lasting: 'int' } },
  putLane: { table: 'lane', action: 'replace', key: ['profile'], columns: { profile: 'text', watermark: 'int' } },
  putPace: { table: 'pace', action: 'replace', key: ['profile'], columns: { profile: 'text', next_start_at: 'int' } },
  dropLane: { table: 'lane', action: 'delete', columns: { profile: 'text' } },
  addReceipt: {
    table: 'receipt',
    action: 'insert',
    columns: { session: 'text', n: 'int', count: 'int', seq: 'int', created_at: 'int' },
  },
  putCursor: {
    table: 'agent_cursor',
    action: 'replace',
    key: ['profile'],
    columns: { profile: 'text', value: 'text' },
  },
  ownPayload: {
    table: 'payload',
    action: 'replace',
    key: ['id'],
    columns: { id: 'text', root: 'int', created_at: 'int' },
  },
  ...waitStatements,
  addTally: {
    table: 'tally',
    action: 'add',
    key: ['profile', 'writer'],
    columns: {
      profile: 'text',
      writer: 'text',
      open: 'int',
      waiting: 'int',
      succeeded: 'int',
      failed: 'int',
      cancelled: 'int',
      run_ms: 'int',
    },
  },
} satisfies Record<string, BatchStatement>;

export type StatementName = keyof typeof statements;
