export type NodeRole = 'controller' | 'worker';

export const NODE_STATES = ['active', 'draining', 'drained', 'left', 'lost'] as const;
export type NodeState = (typeof NODE_STATES)[number];

export const TERMINAL_NODE_STATES: readonly NodeState[] = ['left', 'lost'];

export function isPresent({ state }: { state: NodeState }): boolean {
  return !TERMINAL_NODE_STATES.includes(state);
}
