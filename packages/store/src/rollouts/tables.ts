import type { Json, NodeRole } from '@yardmaster/protocol';
import type { Generated } from 'kysely';

export type RolloutStepOutcome = { result: Json; error?: undefined } | { error: string; result?: undefined };

/** One node's part of a rollout. The leader sets it to `asked`, and exactly one incarnation claims it. */
export interface RolloutStep {
  node: string;
  role: NodeRole;
  state: 'waiting' | 'asked' | 'running' | 'done' | 'failed';
  /** The incarnation that claimed the step. */
  incarnation: string | null;
  outcome: RolloutStepOutcome | null;
}

export interface RolloutPlan {
  /** The module whose command the nodes run, or null if they restart. */
  command: string | null;
  version: number;
  args: Json;
  oneByOne: boolean;
  timeoutMs: number;
  author: string;
}

export interface Rollout extends RolloutPlan {
  id: number;
  state: 'running' | 'done' | 'failed';
  error: string | null;
  startedAt: number;
  endedAt: number | null;
  /** Started steps come first, in start order. */
  steps: RolloutStep[];
}

export interface RolloutTables {
  rollout: Pick<Rollout, 'command' | 'version' | 'author' | 'state' | 'error'> & {
    id: Generated<number>;
    args: string;
    one_by_one: number;
    timeout_ms: number;
    started_at: number;
    ended_at: number | null;
  };
  rollout_turn: Omit<RolloutStep, 'outcome'> & { rollout: number; place: number; outcome: string | null };
}
