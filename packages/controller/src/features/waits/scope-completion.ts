import { FAN_IN_SUFFIX, getParentId, type FanInCondition } from '@yardmaster/protocol';
import {
  endWait,
  createSuccessorJob,
  getScopeOwner,
  setOrderingState,
  acknowledgeScopeCompletion,
  type CompletedScope,
  type UnsuccessfulJob,
  type Wait,
  type WriteCommit,
} from '@yardmaster/store';
import { prepareKeyRelease } from '../ordering/keys.ts';
import type { CommitDependencies } from '../../leader-service.ts';

const SCOPE_BATCH_SIZE = 250;
const MAX_LISTED_FAILURES = 100;
const MAX_ERROR_LENGTH = 1000;

function encodeScopeSummary(
  { id, terms }: Wait,
  { succeeded, failed, cancelled }: CompletedScope,
  failures: UnsuccessfulJob[],
): Buffer {
  return Buffer.from(
    JSON.stringify({
      parent: getParentId(id),
      children: (terms as FanInCondition).children,
      succeeded,
      failed,
      cancelled,
      failures: failures.map(({ error, ...job }) => ({
        ...job,
        error: error?.message.slice(0, MAX_ERROR_LENGTH) ?? null,
      })),
    }),
  );
}

/** Returns a cache key that changes whenever the scope does. */
function getScopeVersionKey({ id, changes }: CompletedScope): string {
  return `${id}/${changes}`;
}

/** Handles completed scopes: releases or blocks their ordering keys, and completes fan-ins. */
export class ScopeCompletionService {
  /** Listing failures scans a whole split, so it runs outside the exclusive section and is cached for the next poll. */
  #failures = new Map<string, UnsuccessfulJob[]>();
  readonly #dependencies: CommitDependencies;

  constructor(dependencies: CommitDependencies) {
    this.#dependencies = dependencies;
  }

  async runOnce(): Promise<boolean> {
    const { node, committer } = this.#dependencies;
    const { count, unlisted } = await committer.runExclusive((write) => this.#completeScopes(write));
    this.#failures.clear();
    for (const scope of unlisted) {
      const step = scope.id.slice(0, -FAN_IN_SUFFIX.length);
      this.#failures.set(
        getScopeVersionKey(scope),
        await node.store.waits.listUnsuccessful(step, ['failed', 'cancelled'], MAX_LISTED_FAILURES),
      );
    }
    return count === SCOPE_BATCH_SIZE || unlisted.length > 0;
  }

  async #completeScopes(write: WriteCommit): Promise<{ count: number; unlisted: CompletedScope[] }> {
    const { store } = this.#dependencies.node;
    const scopes = await store.waits.listCompletedScopes(SCOPE_BATCH_SIZE);
    const orderingEntries = await store.ordering.findEntries(scopes.flatMap(({ id }) => getScopeOwner(id) ?? []));
    const fanIns = await store.waits.findByNumbers(scopes.flatMap(({ fanIn }) => fanIn ?? []));
    const failedRoots = scopes
      .filter(({ id, failed }) => failed > 0 && orderingEntries.has(getScopeOwner(id) ?? 0))
      .map(({ root }) => root);
    const superseded = await store.replays.findSuperseded(failedRoots);
    // A replay within the scope compensates for the failure that it supersedes. A superseded holder keeps the key for its replay.
    const isBlocking = ({ id, failed }: CompletedScope): boolean =>
      failed > 0 &&
      (superseded.some(({ seq }) => String(seq) === id) ||
        failed > superseded.filter((job) => job.hasFailed && job.scopes.includes(id)).length);

    const [stuck, releasingSeqs]: [number[], number[]] = [[], []];
    const [settled, unlisted]: [CompletedScope[], CompletedScope[]] = [[], []];
    const summaries = new Map<Wait, Buffer>();
    for (const scope of scopes) {
      const entry = orderingEntries.get(getScopeOwner(scope.id) ?? 0);
      const wait = fanIns.get(scope.fanIn ?? 0);
      if (entry) (isBlocking(scope) && entry.state !== 'waits' ? stuck : releasingSeqs).push(entry.seq);
      if (wait?.status === 'open') {
        const failures = scope.failed + scope.cancelled === 0 ? [] : this.#failures.get(getScopeVersionKey(scope));
        if (!failures) {
          unlisted.push(scope);
          continue;
        }
        summaries.set(wait, encodeScopeSummary(wait, scope, failures));
      }
      settled.push(scope);
    }

    if (settled.length > 0) {
      const releaseKeys = await prepareKeyRelease(store, releasingSeqs);
      await write(releasingSeqs.length + summaries.size, (commit) => {
        releaseKeys(commit);
        for (const seq of stuck) setOrderingState(commit, seq, 'stuck');
        for (const [wait, summary] of summaries) {
          endWait(commit, wait, 'completed');
          createSuccessorJob(commit, wait, wait.next!, summary);
        }
        for (const scope of settled) acknowledgeScopeCompletion(commit, scope);
      });
    }
    return { count: scopes.length, unlisted };
  }
}
