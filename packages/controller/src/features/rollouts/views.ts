import type { CommandRun, RestartProgress } from '@yardmaster/api';
import type { Rollout, Store, RolloutStep } from '@yardmaster/store';
import { toIsoString } from '../../http/times.ts';

function getStepState<Busy>({ state }: RolloutStep, busy: Busy): Busy | 'waiting' | 'done' | 'failed' {
  return state === 'asked' || state === 'running' ? busy : state;
}

function summarizeRollout({ state, author, error, startedAt, endedAt }: Rollout): Omit<RestartProgress, 'nodes'> {
  return {
    state,
    author,
    error,
    startedAt: toIsoString(startedAt),
    endedAt: endedAt === null ? null : toIsoString(endedAt),
  };
}

export async function loadLatestRestart(store: Store): Promise<RestartProgress | null> {
  const [rollout] = await store.rollouts.list({ kind: 'restart', limit: 1 });
  if (!rollout) return null;
  const nodes = rollout.steps.map((step) => ({
    name: step.node,
    role: step.role,
    state: getStepState(step, 'restarting' as const),
  }));
  return { ...summarizeRollout(rollout), nodes };
}

export function toCommandRun(rollout: Rollout): CommandRun {
  const { id, command, version, args, oneByOne, state, steps } = rollout;
  const nodes = steps.map((step) => ({
    name: step.node,
    role: step.role,
    state:
      step.state === 'waiting' && state !== 'running' ? ('skipped' as const) : getStepState(step, 'running' as const),
    result: step.outcome?.result ?? null,
    error: step.outcome?.error ?? null,
  }));
  return { id, command: command!, version, args, oneByOne, ...summarizeRollout(rollout), nodes };
}
