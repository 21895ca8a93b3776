import { ReportEntry, type ReportResult } from '@yardmaster/node';
import type { Report } from '@yardmaster/protocol';
import { RowRejectedError, type OpenJob } from '@yardmaster/store';
import type { ActiveAssignment, Scheduler } from './scheduler.ts';
import type { CommitDependencies } from '../leader-service.ts';
import type { CompletionNotifier } from './completion-notifier.ts';

export interface ReportDependencies extends CommitDependencies {
  scheduler: Scheduler<OpenJob>;
  completions: CompletionNotifier;
  requestDispatch: () => void;
}

/** Receives the leader's reply to a report. */
export interface ReportReplies {
  recorded(position: number): void;
  nameTaken(position: number): void;
  revoke(position: number): void;
}

/** The report of a job that the leader assigned. */
class AssignedReportEntry extends ReportEntry<ReportDependencies> {
  declare private readonly assignment: ActiveAssignment<OpenJob>;
  declare private readonly replies: ReportReplies;

  constructor(
    dependencies: ReportDependencies,
    assignment: ActiveAssignment<OpenJob>,
    report: Report,
    replies: ReportReplies,
  ) {
    super(dependencies, report, assignment.workerState.name, 0);
    this.assignment = assignment;
    this.replies = replies;
  }

  protected resolveJob(): OpenJob | undefined {
    const { job } = this.assignment;
    // The job may have been cancelled since the report arrived.
    return this.owner.scheduler.assignments.get(job.position) === this.assignment ? job : undefined;
  }

  protected handleResult(result: ReportResult): void {
    const { owner, report } = this;
    const { job } = this.assignment;
    if (result === 'obsolete') return this.replies.revoke(job.position);
    if (result === 'nameTaken') return this.replies.nameTaken(job.position);
    this.replies.recorded(job.position);
    if (report.status === 'progress') return void (job.checkpoint = report.checkpoint);
    owner.scheduler.release(job.position, report.endedAt - report.startedAt);
    if (report.status !== 'retry') owner.completions.notify(job, report.status, report, this.workerName);
  }

  protected handleFailure(cause: Error): void {
    if (!(cause instanceof RowRejectedError)) return;
    const { job } = this.assignment;
    this.owner.node.log.error({ job: job.id }, `a result cannot be stored: ${cause.message}`);
    this.replies.revoke(job.position);
  }

  protected getStoredJob(): OpenJob {
    return this.assignment.job;
  }

  protected createFallbackEntry(fallback: Report): AssignedReportEntry {
    return new AssignedReportEntry(this.owner, this.assignment, fallback, this.replies);
  }
}

/** Records a report, if it comes from the job's current assignment. */
export function recordReport(
  dependencies: ReportDependencies,
  worker: string,
  position: number,
  token: number,
  report: Report,
  replies: ReportReplies,
): void {
  const assignment = dependencies.scheduler.assignments.get(position);
  if (assignment?.token !== token || assignment.workerState.name !== worker) return replies.revoke(position);
  // It was recorded before the connection failed, and only the reply was lost.
  if (report.status === 'progress' && report.checkpoint!.step <= (assignment.job.checkpoint?.step ?? 0))
    return replies.recorded(position);
  dependencies.committer.add(new AssignedReportEntry(dependencies, assignment, report, replies));
  if (report.status !== 'progress' && dependencies.scheduler.markExecuted(assignment)) dependencies.requestDispatch();
}
