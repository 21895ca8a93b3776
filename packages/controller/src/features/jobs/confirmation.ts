import { RequestError } from '@yardmaster/protocol';
import type { ReplayRecord, Store, StoredJob, UnsettledDescendant } from '@yardmaster/store';

/** The 409 that `force=true` overrides. The command and the Control Center show its message and ask. */
export class ConfirmationRequiredError extends RequestError {
  constructor(reason: string) {
    super(409, reason);
  }
}

/** An operator's retry or replay request. */
export type Repetition = {
  /** The request's filter names resolved failures, which confirms those that were dismissed. */
  includesDismissed?: boolean | undefined;
} & (
  | { action: 'retry' }
  | {
      action: 'replay';
      /** The only response to deliver. */
      response?: number | undefined;
      /** When the request arrived, on the database's clock. */
      requestedAt: number;
      isBulk?: boolean;
    }
);

/** A job, with its resolution and replays. */
export interface JobRecord {
  job: StoredJob;
  resolution: { by: string; note: string | null } | undefined;
  /** Its replays, and those of the job whose input it copies. */
  replays: ReplayRecord[];
  /** The descendants that a replay recreates. Empty for a retry. */
  descendants: (UnsettledDescendant & { isResolved: boolean })[];
  /** The action would read input again that an acknowledgement has rejected. */
  rereadsRejectedInput: boolean;
  /** It had failed, and has succeeded on a manual retry. Loaded only for the replay of a single job. */
  isResolvedByRetry: boolean;
}

/** Matches the note of a failure that a replay resolved. */
const REPLAY_NOTE = /^replayed (as job \d|with others$)/;

/** Whether a replay of `ancestorId` to `response` recreates the job `id`. An `onError` job follows from one failure only. */
function isRemadeByReplay(id: string, ancestorId: string, response: number | undefined): boolean {
  if (!id.startsWith(`${ancestorId}.`)) return false;
  const path = id.slice(ancestorId.length);
  if (path.includes('.error-')) return false;
  return response === undefined ? /^\.(\d|entry-|claimed)/.test(path) : Number.parseInt(path.slice(1), 10) === response;
}

/**
 * Loads the jobs `ids` that exist, oldest first. The records are valid only within one `GroupCommitter.runExclusive`.
 */
export async function loadJobRecords(store: Store, ids: string[], repetition: Repetition): Promise<JobRecord[]> {
  const isReplay = repetition.action === 'replay';
  const jobs = (await store.jobs.findAll(ids)).sort((a, b) => a.seq - b.seq);
  const getRelatedJobs = (job: StoredJob): { id: string; seq: number }[] => {
    const id = isReplay ? job.info?.replay?.inputOf : undefined;
    return id === undefined || id.includes('.') ? [job] : [job, { id, seq: Number(id) }];
  };
  const replays = await store.replays.findByJobs(jobs.flatMap(getRelatedJobs));
  const descendants = isReplay ? await store.replays.findUnsettledDescendants(ids) : [];
  const resolutions = await store.failures.findResolutions([...jobs, ...descendants].map(({ seq }) => seq));
  // A retry that resumes from a binding checkpoint does not read its input.
  const readingJobs = jobs.filter(({ checkpoint }) => isReplay || !checkpoint?.binding);
  const acknowledgements = await store.acknowledgements.getStatuses(readingJobs);
  const succeededJobs =
    isReplay && !repetition.isBulk ? jobs.filter(({ outcome }) => outcome?.status === 'succeeded') : [];
  const earlierAttemptCounts = await store.replays.countEarlierAttempts(succeededJobs);
  return jobs.map((job) => ({
    // A manual retry resets the outcome's count of attempts, and keeps the rows of the earlier ones.
    isResolvedByRetry: (earlierAttemptCounts.get(job.seq) ?? -1) >= (job.outcome?.attempts ?? 0),
    rereadsRejectedInput: acknowledgements.get(job.id) === 'rejected',
    job,
    resolution: resolutions.get(job.seq),
    replays: getRelatedJobs(job).flatMap(({ seq }) => replays.get(seq) ?? []),
    descendants: isReplay
      ? descendants
          .filter(({ id }) => isRemadeByReplay(id, job.id, repetition.response))
          .map((descendant) => ({ ...descendant, isResolved: resolutions.has(descendant.seq) }))
      : [],
  }));
}

/**
 * Returns why the operator must confirm this retry or replay, or `undefined` if it may proceed.
 * Single, bulk and key actions all call this in the exclusive section that then writes them.
 */
export function getConfirmationReason(record: JobRecord, repetition: Repetition): string | undefined {
  const { job, resolution, replays, descendants } = record;
  const { id, outcome } = job;
  const { action } = repetition;
  const consequence = `a ${action} may deliver its data a second time`;
  if (!outcome) {
    return action === 'retry'
      ? `job ${id} has not ended; a retry only starts a scheduled attempt at once`
      : `job ${id} has not ended; both it and its replay would deliver`;
  }

  const ownReplays = replays.filter(({ seq }) => seq === job.seq);
  const fullReplay = ownReplays.find(({ response }) => response === null);
  if (fullReplay && outcome.status !== 'succeeded') {
    return `job ${id} has been replayed as job ${fullReplay.replayId}; ${consequence}`;
  }
  if (resolution && (!repetition.includesDismissed || REPLAY_NOTE.test(resolution.note ?? ''))) {
    const note = resolution.note === null ? '' : ` (${resolution.note})`;
    return `the failure of job ${id} has been resolved by ${resolution.by}${note}; ${consequence}`;
  }

  if (record.rereadsRejectedInput) {
    return `an acknowledgement has rejected input of job ${id}, so the partner may send it again; ${consequence}`;
  }

  if (action === 'retry') {
    const partial = ownReplays.find(({ status }) => status === 'open' || status === 'succeeded');
    return (
      partial &&
      `job ${id} has been replayed to response ${partial.response} as job ${partial.replayId}; ${consequence}`
    );
  }

  // A retry can start and succeed while a replay is being uploaded, or before a bulk replay reaches the job.
  if ((outcome.startedAt ?? 0) > repetition.requestedAt)
    return `job ${id} has run since the replay was requested; ${consequence}`;
  if (record.isResolvedByRetry) return `the failure of job ${id} has been resolved by a retry; ${consequence}`;
  const concurrent = replays.find(
    ({ status, createdAt, response }) =>
      (status === 'open' || createdAt >= repetition.requestedAt) &&
      (response === null || response === (repetition.response ?? response)),
  );
  if (concurrent) return `job ${concurrent.replayId} is already replaying the input of job ${id}; ${consequence}`;
  const failures = descendants.filter(({ status }) => status === 'failed');
  const areResolved = failures.length > 0 && failures.every(({ isResolved }) => isResolved);
  if (areResolved && outcome.status === 'succeeded' && !repetition.includesDismissed) {
    return `the failure of job ${failures[0]!.id} in the chain of job ${id} has been resolved; ${consequence}`;
  }
  const waiting = descendants.find(({ status }) => status === 'waiting');
  return waiting && `job ${waiting.id} in the chain of job ${id} has not ended; both it and the replay would deliver`;
}
