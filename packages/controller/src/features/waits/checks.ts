// Matches waits with messages, and handles expired waits, messages and tasks.
import type { MessageCondition, TaskCondition } from '@yardmaster/protocol';
import {
  deleteMessage,
  endWait,
  createSuccessorJob,
  deferMessageCheck,
  updateWait,
  type ScheduledCheck,
  type Commit,
  type Message,
  type Store,
  type Wait,
} from '@yardmaster/store';
import { encodeJsonObject, toTaskJson } from './next-input.ts';
import type { CommitDependencies } from '../../leader-service.ts';

const CHECK_BATCH_SIZE = 32;
const ESCALATION_SUFFIX = '-due';

/** The result of one poll. The lists are disjoint. */
interface CheckResults {
  pairs: [Wait, Message][];
  overdue: Wait[];
  expired: Message[];
  /** Unmatched, and not checked again before they expire. */
  waiting: Wait[];
  kept: Message[];
}

async function evaluateChecks(
  store: Store,
  waitChecks: ScheduledCheck[],
  messageChecks: ScheduledCheck[],
  now: number,
): Promise<CheckResults> {
  const hasMatch = ({ firstWait, firstMessage }: ScheduledCheck): boolean =>
    firstWait !== null && firstMessage !== null;
  const getUnmatched = (checks: ScheduledCheck[]): number[] =>
    checks.filter((check) => !hasMatch(check)).map(({ n }) => n);
  // Per key, the oldest wait matches the oldest message. The others are handled by later polls.
  const matches = new Map(
    [...waitChecks, ...messageChecks].filter(hasMatch).map((check) => [check.firstWait!, check.firstMessage!]),
  );
  const waits = await store.waits.findByNumbers([...matches.keys(), ...getUnmatched(waitChecks)]);
  const messages = await store.messages.findByNumbers([...matches.values(), ...getUnmatched(messageChecks)]);

  const results: CheckResults = { pairs: [], overdue: [], expired: [], waiting: [], kept: [] };
  for (const [waitNumber, messageNumber] of matches) {
    const [wait, message] = [waits.get(waitNumber)!, messages.get(messageNumber)!];
    waits.delete(waitNumber);
    messages.delete(messageNumber);
    // Compares the stored timestamps, so the result does not depend on when the poll runs.
    if (message.createdAt > wait.dueAt!) results.overdue.push(wait);
    else if (wait.createdAt > message.expiresAt) results.expired.push(message);
    else results.pairs.push([wait, message]);
  }
  for (const wait of waits.values()) results[wait.dueAt! <= now ? 'overdue' : 'waiting'].push(wait);
  for (const message of messages.values()) results[message.expiresAt <= now ? 'expired' : 'kept'].push(message);
  return results;
}

function escalateTask(commit: Commit, wait: Wait, input: Uint8Array): void {
  const { escalate: rule } = wait.terms as TaskCondition;
  const task: Wait = { ...wait, checkAt: null, escalatedAt: rule ? commit.now : null };
  if (rule?.assignee ?? rule?.role)
    Object.assign(task, { assignee: rule.assignee ?? null, role: rule.role ?? wait.role });
  updateWait(commit, task);
  if (rule?.profile)
    createSuccessorJob(
      commit,
      task,
      rule.profile,
      encodeJsonObject({ task: toTaskJson(task), input }),
      ESCALATION_SUFFIX,
    );
}

/** Ends a wait with its message, or without one as timed out. */
function completeMessageWait(
  commit: Commit,
  wait: Wait,
  input: Uint8Array,
  message?: { sender: string; body: Uint8Array },
): void {
  const { key, onTimeout } = wait.terms as MessageCondition;
  const profile = message ? wait.next : (onTimeout ?? wait.next);
  endWait(commit, wait, message ? 'completed' : 'timed-out', { by: message?.sender });
  if (profile)
    createSuccessorJob(commit, wait, profile, encodeJsonObject({ key, input, message: message?.body ?? null }));
}

/** Processes one batch of due checks. Returns the database time of the next check. */
export function checkWaits({ node, committer }: CommitDependencies): Promise<number> {
  const { store } = node;
  return committer.runExclusive(async (write) => {
    const now = node.membership.now();
    const nextAt = await store.messages.getNextCheckAt();
    if (nextAt > now) return nextAt;

    const waitChecks = await store.messages.listChecks('wait', CHECK_BATCH_SIZE);
    const messageChecks = await store.messages.listChecks('message', CHECK_BATCH_SIZE);
    const isDue = ({ checkAt }: ScheduledCheck): boolean => checkAt <= now;
    const { pairs, overdue, expired, waiting, kept } = await evaluateChecks(
      store,
      waitChecks.filter(isDue),
      messageChecks.filter(isDue),
      now,
    );
    const contents = await store.waits.readContents([...pairs.map(([wait]) => wait), ...overdue].map(({ n }) => n));
    const bodies = await store.messages.readBodies(pairs.map(([, { n }]) => n));
    await write(pairs.length + overdue.length, (commit) => {
      for (const [wait, { n, sender }] of pairs) {
        completeMessageWait(commit, wait, contents.get(wait.n)!.data, { sender, body: bodies.get(n)! });
        deleteMessage(commit, n);
      }
      for (const wait of overdue)
        (wait.terms.kind === 'task' ? escalateTask : completeMessageWait)(commit, wait, contents.get(wait.n)!.data);
      for (const wait of waiting) updateWait(commit, { ...wait, checkAt: wait.dueAt });
      for (const { n } of expired) deleteMessage(commit, n);
      for (const { n, expiresAt } of kept) deferMessageCheck(commit, n, expiresAt);
    });
    return now;
  });
}
