import type { AttemptView, JobSummary, JobView } from '@yardmaster/api';
import { getParentId, getRootId, getPayloadSize, type JobError } from '@yardmaster/protocol';
import type { AttemptRow, JobRow, StoredJob } from '@yardmaster/store';
import { toIsoString } from '../../http/times.ts';
import { waitForCompletion } from '../../dispatch/wait-for-completion.ts';
import { createNotFoundError } from '../../http/problems.ts';
import type { Call } from '../../http/route.ts';
import type { Services } from '../../http/services.ts';
import { getOrderingBlockReason } from '../waits/views.ts';
import { getRunningJobNodes, requireJob } from './lookup.ts';

const CAUSES: Record<JobError['kind'], string> = {
  data: 'the input has a fault',
  profile: 'the profile has a fault',
  target: 'the delivery failed',
  timeout: 'the job ran out of time',
  system: 'the worker could not run the job',
};

/** A script or a target can put data anywhere in a message, so it is replaced unless `includeData` is true. */
function toErrorView(error: JobError | undefined, includeData: boolean): JobError | null {
  if (!error || includeData) return error ?? null;
  const { kind, line } = error;
  const location = line === undefined ? '' : ` in line ${line}`;
  return { kind, line, message: `${CAUSES[kind]}${location}; an operator can see the details` };
}

/** `includeData` is true if the caller may view job data. */
export function toJobSummary(row: JobRow, includeData: boolean): JobSummary {
  return {
    ...row,
    parent: getParentId(row.id),
    root: String(getRootId(row.id)),
    error: toErrorView(row.error, includeData),
    createdAt: toIsoString(row.createdAt),
    startedAt: toIsoString(row.startedAt),
    endedAt: toIsoString(row.endedAt),
    dueAt: toIsoString(row.dueAt),
  };
}

function toAttemptView(
  { version, node, startedAt, endedAt, error, detail }: AttemptRow,
  includeData: boolean,
): AttemptView {
  const { logs = [], responses = [] } = detail ?? {};
  return {
    version,
    node,
    startedAt: toIsoString(startedAt),
    endedAt: toIsoString(endedAt),
    error: toErrorView(error, includeData),
    logs: includeData ? logs : [],
    responses: includeData ? responses : responses.map(({ type, status }) => ({ type, status })),
  };
}

interface JobParts {
  row: JobRow;
  job: StoredJob;
  attempts: AttemptRow[];
  keys: JobView['keys'];
  resolution: { at: number; by: string; note: string | null } | undefined;
  blocked: string | undefined;
}

function toJobView({ row, job, attempts, keys, resolution, blocked }: JobParts, includeData: boolean): JobView {
  const { outcome } = job;
  const replay = job.info?.replay;
  const history = [...attempts];
  // A job that was cancelled before it started has made no attempt.
  if (outcome && (outcome.startedAt !== undefined || outcome.status === 'failed')) {
    const { version = null, node, startedAt = null, endedAt, error, detail } = outcome;
    history.push({ version, node, startedAt, endedAt, error, detail });
  }
  const views = history.map((attempt) => toAttemptView(attempt, includeData));
  return {
    ...toJobSummary(row, includeData),
    input: { size: getPayloadSize(job.input), info: includeData ? (job.info ?? {}) : null },
    output: outcome?.output ? { size: getPayloadSize(outcome.output) } : null,
    payloadsRemoved: job.payloadsPurged,
    keys,
    resolution: resolution
      ? { ...resolution, at: toIsoString(resolution.at), note: includeData ? resolution.note : null }
      : null,
    replay: replay ? { of: replay.of, version: replay.version, response: replay.response, bulk: replay.bulk } : null,
    history: views,
    logs: views.at(-1)?.logs ?? [],
    responses: views.at(-1)?.responses ?? [],
    blocked: blocked ?? null,
  };
}

export async function loadJobView(services: Services, id: string, includeData: boolean): Promise<JobView> {
  const { history } = services.store;
  const seq = await history.findSequenceNumber(id);
  if (seq === undefined) throw createNotFoundError('job', id);
  // The state is read first, so that a job that is shown as ended is never shown without its output.
  const [row] = await history.readRows([seq], await getRunningJobNodes(services));
  if (!row) throw createNotFoundError('job', id);
  const [job, attempts, keys, resolution] = await Promise.all([
    requireJob(services, id),
    history.listAttempts(seq),
    includeData ? history.readBusinessKeys(seq) : {},
    row.status === 'failed' ? services.store.failures.findResolution(seq) : undefined,
  ]);
  const isAwaitingKey = row.status === 'waiting' && job.state === 'line';
  const { scheduler, blockedJobs } = services.leader;
  const blockKey = row.status === 'waiting' ? await services.store.blocking.findBlockKey(seq) : undefined;
  const blockReason =
    row.status === 'queued'
      ? scheduler.getBlockReason(row.profile)
      : blockKey && blockedJobs.describeBlock(blockKey, includeData);
  return toJobView(
    {
      row,
      job,
      attempts,
      keys,
      resolution,
      blocked: isAwaitingKey ? await getOrderingBlockReason(services, seq, includeData) : blockReason,
    },
    includeData,
  );
}

/** Returns whether job `id` ended within `timeoutMs`. Stops waiting when the caller disconnects. */
export async function awaitCompletion(
  { leader, response }: Pick<Call, 'leader' | 'response'>,
  id: string,
  timeoutMs: number,
): Promise<boolean> {
  // Waiting does not require leadership, and would delay a handover, during which no job starts.
  leader.calls.untrack(response);
  const waiting = new AbortController();
  const timer = setTimeout(() => waiting.abort(), timeoutMs);
  response.once('close', () => waiting.abort());
  return (await waitForCompletion(leader, id, waiting.signal).finally(() => clearTimeout(timer))) !== undefined;
}
