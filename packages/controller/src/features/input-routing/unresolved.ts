import { CLAIMED_STEP, isSharedSource, RequestError, type Report } from '@yardmaster/protocol';
import type { Commit, OpenJob } from '@yardmaster/store';
import type { CommitDependencies } from '../../leader-service.ts';

/** Replaces the failed outcome of a source's job in one commit, so only one concurrent caller succeeds. */
function resolveInput(
  { node, committer }: CommitDependencies,
  id: string,
  end: (commit: Commit, job: OpenJob) => void,
): Promise<void> {
  return committer.runExclusive(async (write) => {
    const job = await node.store.jobs.find(id);
    const outcome = job?.outcome;
    if (!job || !isSharedSource(job.profile)) throw new RequestError(404, `there is no unresolved input ${id}`);
    // Retention may have purged the input of a resolved job.
    if (outcome?.status !== 'failed' || (await node.store.failures.findResolution(job.seq)))
      throw new RequestError(409, `the input ${id} is not unresolved: it has been claimed, assigned or dismissed`);
    await write(1, (commit) => {
      commit.reopen(job, 'failed', outcome, outcome.node);
      end(commit, { ...job, pending: 'open' });
    });
  });
}

export function assignInput(
  dependencies: CommitDependencies,
  id: string,
  profile: string,
  author: string,
): Promise<void> {
  return resolveInput(dependencies, id, (commit, job) => {
    const { claimants: _claimants, replay: _replay, ...info } = job.info ?? {};
    const report: Report = {
      status: 'succeeded',
      version: 0,
      startedAt: commit.now,
      endedAt: commit.now,
      detail: { logs: [`assigned to ${profile} by ${author}`] },
      children: [{ step: CLAIMED_STEP, profile, input: job.input, info, via: 'balanced' }],
    };
    commit.report(job, report, dependencies.node.name);
  });
}

export function dismissInput(dependencies: CommitDependencies, id: string): Promise<void> {
  return resolveInput(dependencies, id, (commit, job) => commit.end(job, 'cancelled', { endedAt: commit.now }, null));
}
