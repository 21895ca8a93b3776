import { isOrdered, type JobReporter, type JobRun, type JobRunner } from '@yardmaster/engine';
import { ErrorState, ReportEntry, type Node, type ReportResult } from '@yardmaster/node';
import {
  getInlineSize,
  getErrorMessage,
  NumberMap,
  RequestError,
  type Child,
  type Report,
  type Work,
} from '@yardmaster/protocol';
import { SequenceAllocator, GroupCommitter, type Commit, type NewJob, type OpenJob } from '@yardmaster/store';

/** Above this many local runs, jobs that no request waits for go to the leader, whose backlog is on disk. */
const MAX_LOCAL_RUNS = 512;

/** The result of committing an input. */
export interface StoredInput {
  id: string;
  /** Whether the idempotency key already belonged to job `id`. */
  repeated: boolean;
  /** The report that was stored together with it. */
  report?: Report | undefined;
}

/** A root job that is converted before it is stored, so that one commit writes both the job and its report. */
interface UncommittedJob {
  seq: number;
  job: NewJob;
  createdAt: number;
  uniqueKey: string | undefined;
  resolve(stored: StoredInput): void;
  reject(error: Error): void;
}

/** Marks the children that exceed `capacity` as `'scheduled'`: the leader dispatches them to this worker later. */
function scheduleExcessChildren(children: Child[], capacity: { remaining: number }): void {
  for (const child of children) {
    if (child.report) scheduleExcessChildren(child.report.children ?? [], capacity);
    else if (!(child.via || child.delayMs || child.wait || child.message) && --capacity.remaining < 0)
      child.via = 'scheduled';
  }
}

/** The report of a local job. The first report of an uncommitted job also stores the job. */
class LocalReportEntry extends ReportEntry<LocalRun> {
  declare readonly uniqueKey: string | undefined;
  declare private readonly uncommitted: UncommittedJob | undefined;
  /** Settles `LocalRun.progress`. Absent for the last report of a run. */
  declare private readonly progress: PromiseWithResolvers<boolean> | undefined;
  declare private job: OpenJob | undefined;
  /** The job that already had the idempotency key. */
  declare private existingSeq: number | undefined;

  constructor(localRun: LocalRun, report: Report, progress: PromiseWithResolvers<boolean> | undefined) {
    const { uncommitted } = localRun;
    super(localRun, report, localRun.node.name, getInlineSize(uncommitted?.job.input));
    this.uniqueKey = uncommitted?.uniqueKey;
    this.uncommitted = uncommitted;
    this.progress = progress;
    this.job = localRun.job;
    this.existingSeq = undefined;
  }

  protected resolveJob(commit: Commit): OpenJob | undefined {
    const { report, uniqueKey, uncommitted } = this;
    if (uncommitted) {
      this.existingSeq = commit.getUniqueKeyOwner(uniqueKey);
      if (this.existingSeq !== undefined) return undefined;
      this.job = commit.add(uncommitted.seq, undefined, uncommitted.job, uncommitted.createdAt);
      if (uniqueKey !== undefined) commit.addUniqueKey(uniqueKey, this.job.seq, true);
      if (report.status === 'progress') commit.markOwned(this.job);
    }
    if (report.children)
      scheduleExcessChildren(report.children, { remaining: this.owner.localJobs.freeCapacity - commit.opened.length });
    return this.job;
  }

  protected handleResult(result: ReportResult): void {
    const { owner: localRun, report } = this;
    const repeated = result === 'obsolete';
    localRun.uncommitted = undefined;
    this.uncommitted?.resolve({ id: String(this.existingSeq ?? this.uncommitted.seq), repeated, report });
    if (repeated) return this.handleFailure(new Error('another request with this idempotency key came first'));
    if (!this.progress) return localRun.release();
    const job = this.job!;
    localRun.job = { ...job, pending: 'open', checkpoint: result === 'recorded' ? report.checkpoint : job.checkpoint };
    this.progress.resolve(result === 'recorded');
  }

  protected handleFailure(cause: Error): void {
    this.owner.abort(cause);
    this.progress?.reject(cause);
  }

  protected getStoredJob(): Work | undefined {
    return this.uncommitted ? undefined : this.owner.run.work;
  }

  protected createFallbackEntry(fallback: Report): LocalReportEntry {
    return new LocalReportEntry(this.owner, fallback, undefined);
  }
}

class LocalRun implements JobReporter {
  run!: JobRun;
  job: OpenJob | undefined;
  uncommitted: UncommittedJob | undefined;
  readonly localJobs: LocalJobs;
  /** That of the incarnation in which the run started. */
  readonly committer: GroupCommitter;
  readonly #runId: number;

  constructor(
    localJobs: LocalJobs,
    runId: number,
    committer: GroupCommitter,
    job: OpenJob | undefined,
    uncommitted: UncommittedJob | undefined,
  ) {
    this.localJobs = localJobs;
    this.#runId = runId;
    this.committer = committer;
    this.job = job;
    this.uncommitted = uncommitted;
  }

  get node(): Node {
    return this.localJobs.node;
  }

  progress(report: Report): Promise<boolean> {
    if (this.run.aborted) return Promise.reject(new Error('the job no longer runs on this worker'));
    const progress = Promise.withResolvers<boolean>();
    this.committer.add(new LocalReportEntry(this, report, progress));
    return progress.promise;
  }

  end(report: Report): void {
    this.committer.add(new LocalReportEntry(this, report, undefined));
  }

  abort(cause: Error): void {
    this.run.abort();
    this.uncommitted?.reject(cause);
    this.release();
  }

  release(): void {
    this.localJobs.runs.delete(this.#runId);
  }
}

/** The jobs that this worker accepted through its HTTP agents. It records them itself, so they need no controller. */
export class LocalJobs {
  readonly runs = new NumberMap<LocalRun>();
  #lastRunId = 0;
  #sequenceAllocator: SequenceAllocator;
  #committer: GroupCommitter;
  #errorState: ErrorState;
  readonly node: Node;
  readonly #runner: JobRunner;
  readonly #notifyLeader: (type: 'inbox' | 'waits') => void;

  constructor(node: Node, runner: JobRunner, notifyLeader: (type: 'inbox' | 'waits') => void) {
    this.node = node;
    this.#runner = runner;
    this.#notifyLeader = notifyLeader;
    this.#sequenceAllocator = new SequenceAllocator(node.store.database);
    this.#errorState = new ErrorState(node.log, 'jobs are being written again');
    this.#committer = this.#createCommitter();
    node.membership.on('joined', () => (this.#committer = this.#createCommitter()));
    // The leader takes over whatever the lost incarnation had stored.
    node.membership.on('lost', () => this.abortAll());
  }

  get freeCapacity(): number {
    return MAX_LOCAL_RUNS - this.runs.size;
  }

  get queuedBytes(): number {
    return this.#committer.queuedBytes;
  }

  /** Converts an input, and resolves once it is stored with its first report. */
  async convert(job: NewJob, uniqueKey: string | undefined): Promise<StoredInput> {
    const seq = this.#sequenceAllocator.has(1) ? this.#sequenceAllocator.take() : await this.#sequenceAllocator.next();
    const createdAt = this.node.membership.now();
    const work: Work = { id: String(seq), profile: job.profile, input: job.input, info: job.info };
    return new Promise((resolve, reject) =>
      this.#start(work, undefined, { seq, job, createdAt, uniqueKey, resolve, reject }),
    );
  }

  /**
   * Resolves once `job` is committed. The leader dispatches it if `viaLeader` is set or this worker is full; else it
   * runs here.
   */
  store(job: NewJob, uniqueKey: string | undefined, viaLeader: boolean): Promise<StoredInput> {
    const { promise, resolve, reject } = Promise.withResolvers<StoredInput>();
    let stored: StoredInput;
    const write = (commit: Commit): void => {
      const existingSeq = commit.getUniqueKeyOwner(uniqueKey);
      const seq =
        existingSeq ??
        commit.accept(viaLeader || this.freeCapacity <= commit.opened.length ? { ...job, via: 'balanced' } : job).seq;
      if (existingSeq === undefined && uniqueKey !== undefined) commit.addUniqueKey(uniqueKey, seq, true);
      stored = { id: String(seq), repeated: existingSeq !== undefined };
    };
    this.#committer.add({
      sequenceCount: 1,
      bytes: getInlineSize(job.input),
      uniqueKey,
      write,
      onWritten: () => resolve(stored),
      onFailed: reject,
    });
    return promise;
  }

  /** Aborts the jobs in `ids`, and commits as cancelled those that this worker still owns. */
  async cancel(ids: string[]): Promise<void> {
    const { store, membership, name } = this.node;
    const committer = this.#committer;
    const cancelledIds = new Set(ids);
    // The leader may have read a job whose commit callback has not run here yet, so that it has not started.
    await committer.flush();
    for (const localRun of this.runs.values())
      if (cancelledIds.has(localRun.run.work.id)) localRun.abort(new RequestError(409, 'the job was cancelled'));
    await committer.flush();
    await committer.runExclusive(async (write) => {
      const jobs = (await store.jobs.findAll(ids)).filter(({ owner }) => owner === membership.incarnation);
      await write(0, (commit) => jobs.forEach((job) => commit.end(job, 'cancelled', { endedAt: commit.now }, name)));
    });
  }

  abortAll(): void {
    const cause = new RequestError(
      503,
      'this worker lost its cluster membership; send the request again, with the same Idempotency-Key if it had one',
    );
    this.#committer.close(cause);
    for (const run of this.runs.values()) run.abort(cause);
  }

  #start(work: Work, job: OpenJob | undefined, uncommitted: UncommittedJob | undefined): void {
    const run = new LocalRun(this, ++this.#lastRunId, this.#committer, job, uncommitted);
    this.runs.set(this.#lastRunId, run);
    run.run = this.#runner.start(work, run);
  }

  #createCommitter(): GroupCommitter {
    const { store, membership, name } = this.node;
    const writer = membership.incarnation;
    return new GroupCommitter({
      database: store.database,
      writer,
      node: name,
      role: 'worker',
      now: membership.now,
      isOrdered: (profile) => isOrdered(this.node.catalog.current, profile),
      afterWrite: (commit) => {
        const { opened, dueAt, rows } = commit;
        this.node.admissionControl.countCommit(commit);
        this.#errorState.clear();
        if (membership.incarnation !== writer) return;
        for (const job of opened)
          this.#start({ id: job.id, profile: job.profile, input: job.input, info: job.info }, job, undefined);
        if (dueAt !== Infinity) this.#notifyLeader('inbox');
        const { turns, scopes, waits } = rows.pendingWork;
        if (turns || scopes || waits) this.#notifyLeader('waits');
      },
      onRetryableError: (error) =>
        this.#errorState.set(`cannot write jobs, and keeps trying: ${getErrorMessage(error)}`),
      onFenced: () => void membership.heartbeatNow(),
    });
  }
}
