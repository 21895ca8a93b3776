// Operator actions on tasks and waits. Each runs exclusively, so the second of two concurrent ones is rejected.
import { RequestError, type SentMessage } from '@yardmaster/protocol';
import {
  endWait,
  createSuccessorJob,
  updateWait,
  sendMessage,
  type Commit,
  type Wait,
  type WriteCommit,
} from '@yardmaster/store';
import { encodeJsonObject, toTaskJson } from './next-input.ts';
import type { CommitDependencies } from '../../leader-service.ts';

function withOpenWait(
  { node, committer }: CommitDependencies,
  id: string,
  operation: (wait: Wait, write: WriteCommit) => Promise<void>,
): Promise<void> {
  return committer.runExclusive(async (write) => {
    const wait = await node.store.waits.find(id);
    if (!wait) throw new RequestError(404, `${id} no longer exists`);
    if (wait.status === 'open') return operation(wait, write);
    const kind = wait.terms.kind === 'task' ? 'task' : 'wait';
    const statusText = wait.status === 'timed-out' ? 'has timed out' : `has been ${wait.status}`;
    throw new RequestError(
      409,
      `the ${kind} ${id} ${statusText} already${wait.endedBy === null ? '' : `, by ${wait.endedBy}`}`,
    );
  });
}

/** `getResult` returns the result as JSON, or throws if the current task may not be completed with it. */
export function completeTask(
  dependencies: CommitDependencies,
  id: string,
  by: string,
  getResult: (task: Wait) => Uint8Array,
): Promise<void> {
  return withOpenWait(dependencies, id, async (task, write) => {
    const result = getResult(task);
    const { data: input } = (await dependencies.node.store.waits.readContents([task.n])).get(task.n)!;
    await write(1, (commit) => {
      const completed = toTaskJson({ ...task, endedAt: commit.now, endedBy: by });
      endWait(commit, task, 'completed', { by, result });
      if (task.next) createSuccessorJob(commit, task, task.next, encodeJsonObject({ task: completed, input, result }));
    });
  });
}

/** `check` throws if the current task may not be reassigned. */
export function assignTask(
  dependencies: CommitDependencies,
  id: string,
  assignee: string | null,
  check: (task: Wait) => void,
): Promise<void> {
  return withOpenWait(dependencies, id, (task, write) => {
    check(task);
    return write(0, (commit) => updateWait(commit, { ...task, assignee }));
  });
}

/** Cancels wait `id` without creating a successor job. */
export function cancelWait(dependencies: CommitDependencies, id: string, by: string): Promise<void> {
  return withOpenWait(dependencies, id, (wait, write) =>
    write(0, (commit) => endWait(commit, wait, 'cancelled', { by })),
  );
}

/** Resolves once the message is on disk. */
export function postMessage(
  { committer }: CommitDependencies,
  message: SentMessage,
  body: Uint8Array,
  by: string,
): Promise<void> {
  const write = (commit: Commit): void => sendMessage(commit, message, body, by);
  return new Promise((written, failed) =>
    committer.add({ sequenceCount: 0, bytes: body.length, write, onWritten: written, onFailed: failed }),
  );
}
