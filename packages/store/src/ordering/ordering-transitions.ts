// The state transitions of ordering entries, as rows of a commit.
import type { Commit } from '../jobs/commit.ts';
import { toJson } from '../jobs/open-job.ts';
import { getScopeOwner } from '../waits/scope-counts.ts';
import type { CompletedScope } from '../waits/wait-store.ts';

export function assignOrderingKey(commit: Commit, seq: number, keyHash: string, key: string, isOwner: boolean): void {
  commit.rows.getValues('keyTurn').push(keyHash, toJson(key), isOwner ? 'holds' : 'waits', seq);
}

export function setOrderingState(commit: Commit, seq: number, state: 'holds' | 'stuck'): void {
  commit.rows.getValues('moveTurn').push(state, seq);
}

export function deleteOrderingEntry(commit: Commit, seq: number): void {
  commit.rows.getValues('dropTurn').push(seq);
}

/** Records that the leader has processed a scope's completion. Its row is kept while its counts can still change. */
export function acknowledgeScopeCompletion(
  commit: Commit,
  { root, id, failed, cancelled, changes, fanIn }: CompletedScope,
): void {
  const isSplitting = getScopeOwner(id) === undefined && fanIn === null;
  if (isSplitting || failed + cancelled > 0) commit.rows.scopes.getCounts(root, id).changes = -changes;
  else commit.rows.getValues('dropScope').push(root, id);
}
