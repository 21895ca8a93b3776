import { recordFallbackReport } from '@yardmaster/engine';
import { countDescendants, estimateReportBytes, type Report, type Work } from '@yardmaster/protocol';
import { RowRejectedError, type Commit, type CommitEntry, type GroupCommitter, type OpenJob } from '@yardmaster/store';
import type { Node } from '../node.ts';

/** `nameTaken`: another job owns the target name that the report reserves. `obsolete`: `resolveJob` found no job. */
export type ReportResult = 'recorded' | 'nameTaken' | 'obsolete';

/**
 * Records one report in a group commit: the leader for assigned jobs, a worker for its local jobs. If the database
 * rejects the report, it records a fallback instead. A subclass adds its writer's in-memory state.
 *
 * Fields here and in subclasses use `declare`: with inheritance, class field definitions cost about 20 ns per report.
 */
export abstract class ReportEntry<Owner extends { node: Node; committer: GroupCommitter }> implements CommitEntry {
  declare readonly sequenceCount: number;
  declare readonly bytes: number;
  declare readonly reserve: string | undefined;
  declare protected readonly owner: Owner;
  declare protected readonly report: Report;
  declare protected readonly workerName: string;
  declare private result: ReportResult;
  /** How many reports of this attempt the database has rejected before this one. */
  declare private rejectionCount: number;

  /** `inputBytes` is the size of a job that `resolveJob` adds to the commit. */
  constructor(owner: Owner, report: Report, workerName: string, inputBytes: number) {
    this.owner = owner;
    this.report = report;
    this.workerName = workerName;
    this.sequenceCount = countDescendants(report);
    this.bytes = estimateReportBytes(report) + inputBytes;
    this.reserve = report.reserve;
    this.result = 'obsolete';
    this.rejectionCount = 0;
  }

  write(commit: Commit): void {
    const job = this.resolveJob(commit);
    if (!job) this.result = 'obsolete';
    else this.result = commit.report(job, this.report, this.workerName) ? 'recorded' : 'nameTaken';
  }

  onWritten(): void {
    this.handleResult(this.result);
  }

  onFailed(cause: Error): void {
    const { owner, report } = this;
    const job = cause instanceof RowRejectedError ? this.getStoredJob() : undefined;
    const rejectionCount = this.rejectionCount + 1;
    if (job)
      recordFallbackReport(owner.node.catalog.current, job, { report, cause, rejectionCount }, (fallback) => {
        const entry = this.createFallbackEntry(fallback);
        entry.rejectionCount = rejectionCount;
        owner.committer.add(entry);
      });
    this.handleFailure(cause);
  }

  /** Returns the job to write the report to, or `undefined` to drop the report. May be called again with another commit. */
  protected abstract resolveJob(commit: Commit): OpenJob | undefined;
  /** Called once the commit is durable. */
  protected abstract handleResult(result: ReportResult): void;
  protected abstract handleFailure(cause: Error): void;
  /** Returns `undefined` if the job was to be stored together with the report, and so needs no fallback. */
  protected abstract getStoredJob(): Work | undefined;
  protected abstract createFallbackEntry(fallback: Report): ReportEntry<Owner>;
}
