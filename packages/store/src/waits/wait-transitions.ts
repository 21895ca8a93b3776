// The state transitions of waits and messages, as rows of a commit.
import {
  getChildId,
  getRootId,
  type Child,
  type InputInfo,
  type SentMessage,
  type TaskRole,
  type WaitStatus,
  type WaitCondition,
} from '@yardmaster/protocol';
import { hashIdempotencyKey } from '../jobs/unique-keys.ts';
import type { CommitRows } from '../jobs/commit-rows.ts';
import { toJson, type NewJob, type OpenJob } from '../jobs/open-job.ts';

/** The members of `Commit` that these transitions use. */
interface Commit {
  readonly rows: CommitRows;
  readonly now: number;
  create(job: NewJob, options: Pick<Wait, 'id' | 'prefer' | 'scopes'>): unknown;
}

export interface Wait<Condition = WaitCondition> {
  n: number;
  id: string;
  status: WaitStatus;
  profile: string;
  next: string | null;
  prefer: string;
  scopes: string[] | undefined;
  info: InputInfo | undefined;
  terms: Condition;
  assignee: string | null;
  role: TaskRole | null;
  createdAt: number;
  dueAt: number | null;
  checkAt: number | null;
  escalatedAt: number | null;
  endedAt: number | null;
  endedBy: string | null;
}

/** Message keys are global, not scoped to a profile. */
export function hashMessageKey(key: string): string {
  return hashIdempotencyKey(':message', key);
}

export function openWait(commit: Commit, parent: OpenJob, child: Child, condition: WaitCondition, node: string): void {
  const id = getChildId(parent.id, child.step);
  const root = getRootId(id);
  const task = condition.kind === 'task' ? condition : undefined;
  const dueAt = condition.kind === 'fan-in' || condition.dueMs === undefined ? null : commit.now + condition.dueMs;
  const match = condition.kind === 'message' ? hashMessageKey(condition.key) : null;
  // A matching message may exist already.
  const checkAt = match === null ? dueAt : 0;
  commit.rows
    .getValues('addWait')
    .push(
      root,
      id,
      condition.kind,
      'open',
      parent.profile,
      child.profile || null,
      node,
      toJson(parent.scopes),
      toJson(child.info),
      toJson(condition),
      match,
      task?.assignee ?? null,
      task?.role ?? null,
      commit.now,
      dueAt,
      checkAt,
      child.input as Uint8Array,
    );
  if (parent.scopes) commit.rows.scopes.enter(parent);
  // Its children may all have ended already.
  if (condition.kind === 'fan-in') commit.rows.scopes.getCounts(root, id);
}

/** Writes a wait's assignee, role, next check time and escalation time. */
export function updateWait(commit: Commit, { n, assignee, role, checkAt, escalatedAt }: Wait): void {
  commit.rows.getValues('reviseWait').push(assignee, role, checkAt, escalatedAt, n);
}

export function endWait(
  commit: Commit,
  wait: Wait,
  status: Exclude<WaitStatus, 'open'>,
  { by, result }: { by?: string; result?: Uint8Array } = {},
): void {
  commit.rows.getValues('endWait').push(status, null, commit.now, by ?? null, result ?? null, wait.n);
  if (wait.scopes) commit.rows.scopes.leave(wait, status === 'cancelled' ? status : undefined);
}

/** Creates the job that follows `wait`, or with `suffix` a sibling. The unique id prevents creating it twice. */
export function createSuccessorJob(commit: Commit, wait: Wait, profile: string, json: Uint8Array, suffix = ''): void {
  const job = { profile, input: json, info: wait.info };
  commit.create(job, { id: wait.id + suffix, prefer: wait.prefer, scopes: wait.scopes });
}

export function sendMessage(commit: Commit, { key, keepMs }: SentMessage, body: Uint8Array, sender: string): void {
  commit.rows
    .getValues('addMessage')
    .push(hashMessageKey(key), toJson(key), sender, commit.now, commit.now + keepMs, 0, body);
}

export function deferMessageCheck(commit: Commit, n: number, checkAt: number): void {
  commit.rows.getValues('keepMessage').push(checkAt, n);
}

export function deleteMessage(commit: Commit, n: number): void {
  commit.rows.getValues('dropMessage').push(n);
}
