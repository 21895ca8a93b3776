import type { AttentionItem, NodeView, ProfileSummary } from '@yardmaster/api';
import { getReleaseCommand, isSharedSource } from '@yardmaster/protocol';
import type { FailureCounts } from '@yardmaster/store';

/** The most urgent first. */
export const ATTENTION_KINDS: AttentionItem['kind'][] = [
  'intake',
  'no-workers',
  'node',
  'agent',
  'blocked',
  'stuck',
  'unresolved',
  'failures',
];

function getNodeAttention({ name, state, problem }: NodeView): AttentionItem | [] {
  const message = state === 'lost' ? `${name} was lost` : state !== 'left' && problem && `${name}: ${problem}`;
  return message ? { severity: 'error', kind: 'node', message, profile: null, node: name } : [];
}

function getProfileAttention({ name, health, problem, jobs }: ProfileSummary): AttentionItem | [] {
  const about = { profile: name, node: null };
  if (health === 'broken') return { severity: 'error', kind: 'agent', message: `${name}: ${problem}`, ...about };
  const [count, state] = jobs.waiting > jobs.queued ? [jobs.waiting, 'waiting'] : [jobs.queued, 'queued'];
  if (problem === null || count === 0) return [];
  const waiting = count === 1 ? '1 job is' : `${count} jobs are`;
  return { severity: 'warning', kind: 'blocked', message: `${name}: ${waiting} ${state}: ${problem}`, ...about };
}

/** Lists the conditions that need an operator, the most urgent first. */
export function listAttentionItems(
  nodes: NodeView[],
  profiles: ProfileSummary[],
  failures: FailureCounts,
  stuckKeys: Map<string, number>,
  unresolved: Map<string, number>,
  refusal: Error | undefined,
  restoreHold: string | undefined,
): AttentionItem[] {
  const items = [...nodes.flatMap(getNodeAttention), ...profiles.flatMap(getProfileAttention)];
  if (!nodes.some(({ role, state }) => role === 'worker' && state === 'active')) {
    const message = 'no worker is active, so no job can run; start one with "yardmaster worker", or resume one';
    items.push({ severity: 'error', kind: 'no-workers', message, profile: null, node: null });
  }
  for (const [profile, count] of stuckKeys) {
    const message = `${profile}: ${count === 1 ? 'a key is' : `${count} keys are`} held up by a failed job`;
    items.push({ severity: 'error', kind: 'stuck', message, profile, node: null });
  }
  if (refusal) items.push({ severity: 'error', kind: 'intake', message: refusal.message, profile: null, node: null });
  if (restoreHold) {
    const message = `the deliveries of restored jobs are held; "${getReleaseCommand(restoreHold)}" releases them`;
    items.push({ severity: 'warning', kind: 'blocked', message, profile: null, node: null });
  }
  for (const [source, count] of unresolved) {
    const message = `${source}: ${count === 1 ? '1 input is' : `${count} inputs are`} unresolved`;
    items.push({ severity: 'warning', kind: 'unresolved', message, profile: source, node: null });
  }
  for (const [profile, count] of [...failures.counts].sort((a, b) => b[1] - a[1])) {
    if (isSharedSource(profile)) continue;
    const jobs = `${failures.capped ? 'at least ' : ''}${count} ${count === 1 ? 'job' : 'jobs'}`;
    items.push({
      severity: 'warning',
      kind: 'failures',
      message: `${profile}: ${jobs} failed in the last hour`,
      profile,
      node: null,
    });
  }
  return items.sort((a, b) => ATTENTION_KINDS.indexOf(a.kind) - ATTENTION_KINDS.indexOf(b.kind));
}
