import type { KeyView, TaskSummary, WaitView } from '@yardmaster/api';
import { isJobId, getParentId, RequestError, type TaskCondition, type WaitCondition } from '@yardmaster/protocol';
import type { AcquiredKey, Wait } from '@yardmaster/store';
import { createNotFoundError } from '../../http/problems.ts';
import type { Caller } from '../../http/route.ts';
import type { Services } from '../../http/services.ts';
import { toIsoString } from '../../http/times.ts';

export async function requireWait({ store }: Services, id: string, kind: 'task' | 'wait'): Promise<Wait> {
  const wait = isJobId(id) ? await store.waits.find(id) : undefined;
  if (!wait || (kind === 'task' && wait.terms.kind !== 'task')) throw createNotFoundError(kind, id);
  return wait;
}

/** Returns why `caller` may not act on the task, or `undefined`. A token never matches a user of the same name. */
function getAccessDenialReason({ id, role, assignee }: Wait, caller: Caller): string | undefined {
  if (caller.role === 'admin') return undefined;
  if (role === 'admin') return `the task ${id} takes an admin`;
  return assignee === null || assignee === caller.actor ? undefined : `the task ${id} is assigned to ${assignee}`;
}

export function assertTaskAccess(wait: Wait, caller: Caller): void {
  const reason = getAccessDenialReason(wait, caller);
  if (reason) throw new RequestError(403, reason);
}

function toWaitBase({
  id,
  status,
  profile,
  next,
  createdAt,
  dueAt,
  endedAt,
  endedBy,
}: Wait): Omit<WaitView, 'kind' | 'reason'> {
  const times = { createdAt: toIsoString(createdAt), dueAt: toIsoString(dueAt), endedAt: toIsoString(endedAt) };
  return { id, status, job: getParentId(id)!, profile, next, ...times, endedBy };
}

export function toTaskSummary(task: Wait, caller: Caller, now: number): TaskSummary {
  const isOpen = task.status === 'open';
  return {
    ...toWaitBase(task),
    title: (task.terms as TaskCondition).title,
    assignee: task.assignee,
    role: task.role!,
    overdue: isOpen && (task.dueAt ?? Infinity) <= now,
    escalatedAt: toIsoString(task.escalatedAt),
    mayComplete: isOpen && getAccessDenialReason(task, caller) === undefined,
  };
}

function describeCondition(condition: WaitCondition, includeData: boolean): string {
  if (condition.kind === 'fan-in')
    return `the end of ${condition.children === 1 ? 'a job' : `${condition.children} jobs`} and what follows`;
  if (condition.kind === 'task') return includeData ? `the task "${condition.title}"` : 'a task';
  return includeData ? `a message with the key "${condition.key}"` : 'a message';
}

/** `includeData` is true if the caller may view job data. */
export function toWaitView(wait: Wait, includeData: boolean): WaitView {
  return { ...toWaitBase(wait), kind: wait.terms.kind, reason: describeCondition(wait.terms, includeData) };
}

export function toKeyView(
  { profile, key, job, acceptedAt, isStuck, waiting, isCapped }: AcquiredKey,
  includeData: boolean,
): KeyView {
  const status = isStuck ? 'stuck' : 'held';
  return {
    profile,
    key: includeData ? key : null,
    status,
    job,
    acceptedAt: toIsoString(acceptedAt),
    waiting,
    waitingIsExact: !isCapped,
  };
}

/** Describes why job `seq` is waiting for its ordering key. */
export async function getOrderingBlockReason({ store }: Services, seq: number, includeData: boolean): Promise<string> {
  const held = await store.ordering.findAcquiredKey(seq);
  if (!held) return 'its orderBy key is being worked out';
  const key = includeData ? `the key "${held.key}"` : 'its key';
  return held.isStuck
    ? `${key} is held up by a failure in the chain of job ${held.job}; retry or skip that`
    : `${key} is held by job ${held.job}`;
}
