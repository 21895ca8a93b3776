import { RequestError } from '@yardmaster/protocol';
import {
  addReplay,
  RowRejectedError,
  hashIdempotencyKey,
  setOrderingState,
  resolveFailure,
  type Commit,
  type NewJob,
  type Store,
} from '@yardmaster/store';
import { getConfirmationReason, loadJobRecords, type JobRecord } from './confirmation.ts';
import { toWriteError } from '../../dispatch/intake.ts';
import { getKeyHolders } from './retry-jobs.ts';
import type { CommitDependencies } from '../../leader-service.ts';

/** The new job, whose `info.replay` names the job that it repeats. */
export interface ReplayInput extends NewJob {
  /** An idempotency key. */
  key: string | undefined;
}

export interface ReplayRequest {
  author: string;
  response: number | undefined;
  requestedAt: number;
  includesDismissed?: boolean;
  /** The request selects jobs by a filter, which says whether succeeded ones are meant. */
  isBulk?: boolean;
  /** The operator has confirmed every reason that `getConfirmationReason` could give. */
  force: boolean | undefined;
}

export type ReplayResult =
  | { status: 'created'; id: string }
  /** The key already had the job `id`, which repeats the job `originalId`. */
  | { status: 'repeated'; id: string; originalId: string | undefined }
  | { status: 'unconfirmed'; reason: string }
  /** Retention has removed the job to repeat, or an earlier input of this call has the same key. */
  | { status: 'skipped' };

/** Reads what a replay supersedes, and returns the function that writes it and gives its id. */
async function prepareReplay(
  store: Store,
  { job, resolution, descendants }: JobRecord,
  input: ReplayInput,
  { author, response }: ReplayRequest,
): Promise<(commit: Commit) => string> {
  const isSuperseding = response === undefined && job.outcome !== undefined;
  const subtree = [{ ...job, status: job.outcome?.status, isResolved: resolution !== undefined }, ...descendants];
  const failures = isSuperseding ? subtree.filter(({ status }) => status === 'failed') : [];
  const outerHolders = getKeyHolders(job).filter((seq) => seq !== job.seq);
  const innerHolders = failures.flatMap(getKeyHolders).filter((seq) => !outerHolders.includes(seq));
  const superseded = new Set([...failures.map(({ seq }) => seq), ...innerHolders]);
  const orderingEntries = await store.ordering.findEntries(failures.length > 0 ? outerHolders : []);
  const heldEntries = [...orderingEntries.values()].filter(({ state }) => state !== 'waits');
  const unsuccessful = descendants.filter(({ status }) => status !== 'waiting');
  const repeated = new Set([job.seq, ...unsuccessful.map(({ seq }) => seq), ...superseded]);

  return (commit) => {
    // An ancestor's key must wait for the replay, and only a member of that ancestor's chain can count in its scope.
    const replay =
      heldEntries.length > 0 ? commit.createSibling(input, job.id, outerHolders.map(String)) : commit.accept(input);
    if (input.key !== undefined) commit.addUniqueKey(hashIdempotencyKey(input.profile, input.key), replay.seq, true);
    for (const { seq, state } of heldEntries) if (state === 'stuck') setOrderingState(commit, seq, 'holds');
    for (const seq of repeated) addReplay(commit, { id: job.id, seq }, replay, response, superseded.has(seq));
    for (const { seq, isResolved } of failures) {
      if (!isResolved) resolveFailure(commit, seq, author, `replayed as job ${replay.id}`);
    }
    return replay.id;
  };
}

/**
 * Stores replays, and resolves the failures that they supersede, in one commit. No other commit of the leader comes
 * between the checks and that one. Resolves with one result for each of `inputs`.
 */
export function replayJobs(
  { node: { store }, committer }: CommitDependencies,
  inputs: ReplayInput[],
  request: ReplayRequest,
): Promise<ReplayResult[]> {
  const repetition = { action: 'replay', ...request } as const;
  const ids = inputs.map(({ info }) => info!.replay!.of);
  const claims = inputs.map(({ profile, key }) => key && hashIdempotencyKey(profile, key));
  return committer.runExclusive(async (write) => {
    const records = new Map((await loadJobRecords(store, ids, repetition)).map((record) => [record.job.id, record]));
    const claimHolders = await store.jobs.findUniqueKeyOwners(claims.filter((claim) => claim !== undefined));
    const newClaims = new Set<string | undefined>();
    const results: ReplayResult[] = [];
    const writers = new Map<number, (commit: Commit) => string>();
    for (const [index, input] of inputs.entries()) {
      const record = records.get(ids[index]!);
      const holderSeq = claimHolders.get(claims[index] ?? '');
      const reason = record && !request.force ? getConfirmationReason(record, repetition) : undefined;
      if (holderSeq !== undefined) {
        const [holder] = await store.jobs.findBySequence([holderSeq]);
        results[index] = {
          status: 'repeated',
          id: holder?.id ?? String(holderSeq),
          originalId: holder?.info?.replay?.of,
        };
      } else if (!record || newClaims.has(claims[index])) results[index] = { status: 'skipped' };
      else if (reason !== undefined) results[index] = { status: 'unconfirmed', reason };
      else {
        writers.set(index, await prepareReplay(store, record, input, request));
        if (claims[index]) newClaims.add(claims[index]);
      }
    }
    await write(writers.size, (commit) => {
      for (const [index, writeReplay] of writers) results[index] = { status: 'created', id: writeReplay(commit) };
    }).catch((error: unknown) => {
      throw error instanceof RowRejectedError || error instanceof RequestError ? toWriteError(error) : error;
    });
    for (const [index, { input }] of inputs.entries()) if (!writers.has(index)) store.payloads.discard(input);
    return results;
  });
}
