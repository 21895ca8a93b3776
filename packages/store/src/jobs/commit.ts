import {
  getChildId,
  isStored,
  RESTART_STEP,
  getRootId,
  type Checkpoint,
  type Child,
  type EndStatus,
  type JobDetail,
  type JobError,
  type Json,
  type Payload,
  type Report,
} from '@yardmaster/protocol';
import type { PendingTable } from '../database/tables.ts';
import { addBusinessKeys } from './business-keys.ts';
import { openWait, sendMessage } from '../waits/wait-transitions.ts';
import { hashTargetName } from './unique-keys.ts';
import type { SequenceAllocator } from './sequence-allocator.ts';
import { serializeInfo, toJson, type NewJob, type OpenJob } from './open-job.ts';
import { CommitRows } from './commit-rows.ts';

export interface CommitContext {
  sequence: SequenceAllocator;
  now: number;
  /** The writing node's name. */
  node: string;
  /** The incarnation of the writing worker, if a worker writes. Workers cannot assign dispatch positions. */
  owner: string | undefined;
  /** The owner's `seq` for each existing unique key that this commit's entries use. */
  uniqueKeyOwners: Map<string, number>;
  isOrdered?: ((profile: string) => boolean) | undefined;
}

/** What a new job inherits from its chain. */
type Lineage = Partial<Pick<OpenJob, 'id' | 'prefer' | 'scopes'>>;

const ROOT_LINEAGE: Lineage = {};

/** A job that is cancelled or abandoned has no `version` and no `startedAt`. */
export interface AttemptResult {
  version?: number;
  startedAt?: number;
  endedAt: number;
  error?: JobError;
  detail?: JobDetail;
  output?: Payload;
}

/**
 * All job state transitions, collected as the rows of one transaction.
 * It does not mutate existing jobs, because a failed commit is rebuilt from the same arguments.
 *
 * | from             | to                            | by                      |
 * | ---------------- | ----------------------------- | ----------------------- |
 * | nothing          | queued, owned or waiting      | `create`, `report`      |
 * | queued or owned  | succeeded, failed or waiting  | `report`                |
 * | waiting or inbox | queued                        | `enqueue`               |
 * | awaiting key     | queued, or waiting for a time | `grantOrderingKey`      |
 * | any open state   | failed or cancelled           | `end`                   |
 * | failed, cancelled| inbox or awaiting key         | `reopen`                |
 */
export class Commit {
  readonly rows: CommitRows;
  readonly now: number;
  /** The jobs that the writer must run or dispatch once this is written, in the order of their positions. */
  readonly opened: OpenJob[] = [];
  /** The earliest time at which a job of this commit needs the leader to give it a position. */
  dueAt = Infinity;
  #context: CommitContext;

  constructor(context: CommitContext) {
    this.#context = context;
    this.now = context.now;
    this.rows = new CommitRows(context.node);
  }

  getUniqueKeyOwner(uniqueKey: string | undefined): number | undefined {
    return uniqueKey === undefined ? undefined : this.#context.uniqueKeyOwners.get(uniqueKey);
  }

  addUniqueKey(uniqueKey: string, seq: number, isIdempotencyKey: boolean): void {
    this.#context.uniqueKeyOwners.set(uniqueKey, seq);
    this.rows.getValues('addClaim').push(uniqueKey, seq, isIdempotencyKey ? 1 : 0);
  }

  /** Stores the root job of a chain. */
  accept(job: NewJob): OpenJob {
    return this.create(job, ROOT_LINEAGE);
  }

  /** Stores a replay under the parent of the job `siblingId`, as a member of `scopes`. */
  createSibling(job: NewJob, siblingId: string, scopes: string[]): OpenJob {
    const seq = this.#context.sequence.take();
    return this.create(job, { id: `${siblingId}-r${seq}`, scopes }, seq);
  }

  /** Stores `job` and sets its initial state. */
  create(job: NewJob, { id, prefer, scopes }: Lineage, seq = this.#context.sequence.take()): OpenJob {
    const isOrdered = this.#context.isOrdered?.(job.profile);
    const open = this.add(seq, id, job, this.now, isOrdered ? [...(scopes ?? []), String(seq)] : scopes);
    open.prefer = prefer;
    if (isOrdered) this.#enqueueByKey(open, job.delayMs);
    else this.setInitialState(open, job);
    return open;
  }

  /** Stores a job without a state. `setInitialState` or `report` must follow. */
  add(
    seq: number,
    child: string | undefined,
    { profile, input, info }: NewJob,
    createdAt = this.now,
    scopes?: string[],
  ): OpenJob {
    const root = child === undefined ? null : getRootId(child);
    const stored = isStored(input);
    this.rows
      .getValues('addJob')
      .push(
        seq,
        root,
        child ?? null,
        profile,
        createdAt,
        serializeInfo(info, scopes),
        stored ? null : input,
        stored ? toJson(input) : null,
      );
    if (stored) this.rows.put('ownPayload', [input.blob, root ?? seq, this.now]);
    this.rows.getJobCounts(profile).open++;
    const job: OpenJob = {
      seq,
      id: child ?? String(seq),
      profile,
      createdAt,
      input,
      info,
      position: 0,
      attempts: 0,
      workerCrashCount: 0,
      prefer: undefined,
      checkpoint: undefined,
      scopes,
      pending: undefined,
    };
    if (scopes) this.rows.scopes.enter(job);
    return job;
  }

  /** Makes a newly added `job` delayed, queued or owned by the writing worker, or leaves it in the inbox. */
  setInitialState(job: OpenJob, { delayMs, via }: Pick<Child, 'delayMs' | 'via'>): void {
    if (delayMs) return this.#setTimer(job, delayMs);
    if (this.#context.owner === undefined) {
      job.position = job.seq;
      // Only a `pending` row preserves the preferred worker across a failover.
      if (job.prefer !== undefined) this.markReady(job);
    } else if (via) {
      return this.#upsertPending(job, 'inbox', this.now);
    } else {
      this.markOwned(job);
    }
    job.pending = job.prefer === undefined && job.position > 0 ? undefined : 'open';
    this.opened.push(job);
  }

  /** Records that the writing worker runs this job, so that the leader takes it over if that worker is lost. */
  markOwned(job: OpenJob): void {
    this.#upsertPending(job, 'owned', null);
  }

  /** Persists the position, attempt count and worker crash count of a queued `job`. */
  markReady(job: OpenJob): void {
    this.#upsertPending(job, 'ready', null);
  }

  /** Gives a `job` with a `pending` row a new position at the end of the dispatch sequence. */
  enqueue(job: OpenJob): void {
    const ready: OpenJob = { ...job, position: this.#context.sequence.take(), pending: 'open' };
    const counts = this.rows.getJobCounts(job.profile);
    counts[job.pending ?? 'open']--;
    counts.open++;
    this.markReady(ready);
    this.opened.push(ready);
  }

  /** Enqueues `job`, which has acquired its ordering key. If `notBefore` is in the future, sets a timer instead. */
  grantOrderingKey(job: OpenJob, notBefore: number): void {
    if (notBefore > this.now) this.#upsertPending(job, 'timer', notBefore);
    else this.enqueue(job);
  }

  /** Returns false, and records nothing, if another job has reserved the target name `report.reserve`. */
  report(job: OpenJob, report: Report, node: string): boolean {
    const { status, checkpoint, children, reserve } = report;
    if (reserve !== undefined) {
      const uniqueKey = hashTargetName(reserve);
      const ownerSeq = this.getUniqueKeyOwner(uniqueKey);
      if (ownerSeq === undefined) this.addUniqueKey(uniqueKey, job.seq, false);
      else if (ownerSeq !== job.seq) return false;
    }
    if (children) for (const child of children) this.#addChild(job, child, node);
    if (report.keys) addBusinessKeys(this.rows, job.seq, report.keys);
    if (checkpoint) this.#saveCheckpoint(job, checkpoint);
    if (report.gate !== undefined) {
      this.#blockJob(job, report.gate);
    } else if (status === 'retry') {
      this.#addAttempt(job.seq, report, node);
      const prefer = job.id.includes('.') && job.prefer !== undefined ? node : undefined;
      this.#setTimer({ ...job, attempts: job.attempts + 1, workerCrashCount: 0, prefer }, report.retryInMs ?? 0);
    } else if (status !== 'progress') {
      this.end(job, status, report, node);
    }
    return true;
  }

  end(job: OpenJob, status: EndStatus, result: AttemptResult, node: string | null): void {
    const { seq } = job;
    const { version = null, startedAt = null, endedAt, output } = result;
    const stored = output !== undefined && isStored(output);
    this.rows
      .getValues('addOutcome')
      .push(
        seq,
        status,
        job.attempts + (startedAt === null ? 0 : 1),
        version,
        node,
        startedAt,
        endedAt,
        toJson(result.error),
        toJson(result.detail),
        stored ? null : (output ?? null),
        stored ? toJson(output) : null,
      );
    if (status === 'failed') this.rows.getValues('addFailure').push(seq, getRootId(job.id), job.profile, this.now);
    if (job.pending) this.rows.getValues('dropPending').push(seq);
    if (job.scopes) this.rows.scopes.leave(job, status);
    if (job.checkpoint) {
      this.rows.getValues('dropClaims').push(seq, 0);
      // An unsuccessful job keeps its checkpoint, so that a manual retry skips completed deliveries.
      if (status === 'succeeded') this.rows.getValues('dropCheckpoint').push(seq);
    }
    const counts = this.rows.getJobCounts(job.profile);
    counts[job.pending ?? 'open']--;
    counts[status]++;
    counts.run_ms += endedAt - (startedAt ?? endedAt);
  }

  /**
   * Deletes the outcome of a failed or cancelled `job`. Unless it has side effects, it is converted again.
   * A job with an `orderBy` key goes to the end of that key's queue, unless `ownsOrderingKey` is set.
   */
  reopen(job: OpenJob, status: EndStatus, result: AttemptResult, node: string | null, ownsOrderingKey = false): void {
    this.rows.getValues('dropOutcome').push(job.seq);
    if (status === 'failed') this.rows.getValues('dropFailure').push(job.seq);
    this.rows.getValues('dropReplays').push(getRootId(job.id), job.seq);
    if (result.error) this.#addAttempt(job.seq, result, node);
    if (job.checkpoint?.binding === false) this.#saveCheckpoint(job, { ...job.checkpoint, step: RESTART_STEP });
    if (job.scopes) this.rows.scopes.enter(job, status);
    if (job.scopes?.at(-1) === String(job.seq) && !ownsOrderingKey) this.#enqueueByKey(job);
    else this.#upsertPending(job, 'inbox', this.now);
    const counts = this.rows.getJobCounts(job.profile);
    counts[status]--;
    counts.open++;
  }

  /** Records that a client's submission became the job `seq`. Consecutive submissions share a row. */
  addReceipt(session: string, submissionNumber: number, seq: number): void {
    const values = this.rows.getValues('addReceipt');
    const last = values.length - 5;
    const count = last < 0 ? 0 : (values[last + 2] as number);
    if (
      count > 0 &&
      values[last] === session &&
      values[last + 1] === submissionNumber - count &&
      values[last + 3] === seq - count
    ) {
      values[last + 2] = count + 1;
    } else {
      values.push(session, submissionNumber, 1, seq, this.now);
    }
  }

  setCursor(profile: string, cursor: Json): void {
    this.rows.put('putCursor', [profile, JSON.stringify(cursor)]);
  }

  /** `undefined` deletes the watermark: `profile` has no unfinished jobs in the dispatch sequence. */
  setWatermark(profile: string, watermark: number | undefined): void {
    if (watermark === undefined) this.rows.getValues('dropLane').push(profile);
    else this.rows.put('putLane', [profile, watermark]);
  }

  #addChild(parent: OpenJob, child: Child, node: string): void {
    const { report, joins } = child;
    if (child.wait) return openWait(this, parent, child, child.wait, node);
    if (child.message) return sendMessage(this, child.message, child.input as Uint8Array, parent.id);
    const id = getChildId(parent.id, child.step);
    const prefer = child.via === 'balanced' ? undefined : node;
    const scopes = joins === undefined ? parent.scopes : [...(parent.scopes ?? []), getChildId(parent.id, joins)];
    if (!report) return void this.create(child, { id, prefer, scopes });
    const job = this.add(this.#context.sequence.take(), id, child, report.startedAt, scopes);
    job.prefer = prefer;
    this.report(job, report, node);
  }

  #enqueueByKey(job: OpenJob, delayMs = 0): void {
    this.#countWaiting(job);
    this.#upsertPending(job, 'line', null);
    this.rows
      .getValues('addTurn')
      .push(job.seq, getRootId(job.id), job.profile, delayMs > 0 ? this.now + Math.ceil(delayMs) : 0);
  }

  #saveCheckpoint({ seq }: OpenJob, { step, binding, state }: Checkpoint): void {
    this.rows.put('putCheckpoint', [seq, step, binding ? 1 : 0, state]);
  }

  #addAttempt(seq: number, { version, startedAt, endedAt, error, detail }: AttemptResult, node: string | null): void {
    this.rows
      .getValues('addAttempt')
      .push(seq, version ?? null, node, startedAt ?? null, endedAt, toJson(error), toJson(detail));
  }

  #setTimer(job: OpenJob, delayMs: number): void {
    this.#countWaiting(job);
    this.#upsertPending(job, 'timer', this.now + Math.ceil(delayMs));
  }

  #countWaiting({ profile }: OpenJob): void {
    const counts = this.rows.getJobCounts(profile);
    counts.open--;
    counts.waiting++;
  }

  #blockJob(job: OpenJob, blockKey: string): void {
    this.#countWaiting(job);
    this.#upsertPending({ ...job, workerCrashCount: 0 }, 'timer', null);
    this.rows.put('putGated', [job.seq, blockKey]);
  }

  #upsertPending(job: OpenJob, state: PendingTable['state'], dueAt: number | null): void {
    const position = state === 'ready' ? job.position : null;
    const owner = state === 'owned' ? this.#context.owner! : null;
    this.rows.put('putPending', [
      job.seq,
      job.profile,
      state,
      dueAt,
      position,
      owner,
      job.prefer ?? null,
      job.attempts,
      job.workerCrashCount,
    ]);
    if (dueAt !== null) this.dueAt = Math.min(this.dueAt, dueAt);
  }
}
