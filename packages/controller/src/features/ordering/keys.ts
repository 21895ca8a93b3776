import { deleteOrderingEntry, setOrderingState, type Commit, type Store } from '@yardmaster/store';
import type { CommitDependencies } from '../../leader-service.ts';

/**
 * Loads the successors of `releasingSeqs`, and returns a function that writes the release. Needs one sequence
 * number per job.
 */
export async function prepareKeyRelease(
  { ordering, jobs }: Store,
  releasingSeqs: number[],
): Promise<(commit: Commit) => void> {
  const successors = await ordering.findSuccessors(releasingSeqs);
  const loaded = new Map((await jobs.findBySequence(successors.map(({ seq }) => seq))).map((job) => [job.seq, job]));
  return (commit) => {
    for (const seq of releasingSeqs) deleteOrderingEntry(commit, seq);
    for (const { seq, notBefore } of successors) {
      const job = loaded.get(seq)!;
      setOrderingState(commit, seq, 'holds');
      // A job cancelled while queued releases the key in a later poll.
      if (!job.outcome) commit.grantOrderingKey(job, notBefore);
    }
  };
}

/** Releases the key that failed job `seq` blocks, and leaves the job failed. Returns whether it blocked a key. */
export function skipKey({ node: { store }, committer }: CommitDependencies, seq: number): Promise<boolean> {
  return committer.runExclusive(async (write) => {
    if ((await store.ordering.findEntries([seq])).get(seq)?.state !== 'stuck') return false;
    await write(1, await prepareKeyRelease(store, [seq]));
    return true;
  });
}
