import type { JobReporter, JobRun, JobRunner } from '@yardmaster/engine';
import {
  estimateReportBytes,
  NumberMap,
  type Assignment,
  type AssignmentRef,
  type Report,
  type WorkerMessage,
} from '@yardmaster/protocol';

const MAX_FRAME_BYTES = 8 * 1024 * 1024;

/** A job that the leader assigned to this worker. */
class ActiveAssignment implements JobReporter {
  run!: JobRun;
  /** Kept until the leader confirms its commit, and sent again after a reconnect. */
  unconfirmed: Report | undefined;
  confirmation: PromiseWithResolvers<boolean> | undefined;
  readonly assignment: Assignment;
  readonly token: number;
  readonly #send: (active: ActiveAssignment) => void;

  constructor(assignment: Assignment, token: number, send: (active: ActiveAssignment) => void) {
    this.assignment = assignment;
    this.token = token;
    this.#send = send;
  }

  progress(report: Report): Promise<boolean> {
    if (this.run.aborted) return Promise.reject(new Error('the job is no longer assigned to this worker'));
    this.confirmation = Promise.withResolvers();
    this.end(report);
    return this.confirmation.promise;
  }

  end(report: Report): void {
    this.unconfirmed = report;
    this.#send(this);
  }
}

/** The jobs that the leader has assigned to this worker. They keep running while it is disconnected. */
export class Assignments {
  #active = new NumberMap<ActiveAssignment>();
  #outgoing: ActiveAssignment[] = [];
  /** Set while a leader has welcomed this worker. */
  #send: ((message: WorkerMessage) => void) | undefined;
  readonly #runner: JobRunner;
  readonly #holdsLease: () => boolean;

  constructor(runner: JobRunner, holdsLease: () => boolean) {
    this.#runner = runner;
    this.#holdsLease = holdsLease;
  }

  get size(): number {
    return this.#active.size;
  }

  /** Whether any job is still being converted or delivered, rather than waiting for a leader. */
  get isBusy(): boolean {
    return [...this.#active.values()].some(({ unconfirmed }) => !unconfirmed);
  }

  listRefs(): AssignmentRef[] {
    return [...this.#active.values()].map(({ assignment: { position, id }, token }) => ({ position, token, id }));
  }

  handleConnect(send: (message: WorkerMessage) => void): void {
    this.#send = send;
    this.#outgoing = [...this.#active.values()].filter(({ unconfirmed }) => unconfirmed);
    this.#flush();
  }

  handleDisconnect(): void {
    this.#send = undefined;
  }

  startJobs(token: number, assignments: Assignment[]): void {
    for (const assignment of assignments) {
      const active = new ActiveAssignment(assignment, token, this.#enqueueReport);
      this.#abortJob(assignment.position);
      this.#active.set(assignment.position, active);
      active.run = this.#runner.start(assignment, active);
    }
  }

  confirm(positions: number[], recorded: boolean): void {
    for (const position of positions) {
      const active = this.#active.get(position);
      if (!active?.unconfirmed) continue;
      if (active.unconfirmed.status !== 'progress') this.#active.delete(position);
      else this.#resumeDelivery(active, recorded);
      active.unconfirmed = undefined;
    }
  }

  /** Resumes the deliveries that were confirmed while the lease was expired. */
  handleLeaseRenewal(): void {
    for (const [active, recorded] of this.#awaitingLease.splice(0)) this.#resumeDelivery(active, recorded);
  }

  revoke(positions: Iterable<number> = this.#active.keys()): void {
    for (const position of positions) this.#abortJob(position);
  }

  /** Returns up to `maxCount` unstarted jobs to the leader, the most recently assigned first. */
  returnUnstartedJobs(maxCount: number): void {
    const positions: number[] = [];
    for (const [position, active] of this.#send ? [...this.#active].reverse() : []) {
      if (positions.length < maxCount && !active.assignment.pinned && !active.unconfirmed && active.run.withdraw())
        positions.push(position);
    }
    for (const position of positions) this.#active.delete(position);
    if (positions.length > 0) this.#send!({ type: 'returned', positions });
  }

  #awaitingLease: [ActiveAssignment, boolean][] = [];

  #resumeDelivery(active: ActiveAssignment, recorded: boolean): void {
    if (this.#holdsLease()) active.confirmation!.resolve(recorded);
    else this.#awaitingLease.push([active, recorded]);
  }

  #abortJob(position: number): void {
    const active = this.#active.get(position);
    if (!active) return;
    this.#active.delete(position);
    active.run.abort();
    active.confirmation?.reject(new Error('the job is no longer assigned to this worker'));
  }

  #enqueueReport = (active: ActiveAssignment): void => {
    if (this.#outgoing.push(active) === 1) process.nextTick(() => this.#flush());
  };

  #flush(): void {
    const outgoing = this.#outgoing;
    this.#outgoing = [];
    for (let index = 0; this.#send && index < outgoing.length;) {
      const message: WorkerMessage = { type: 'reports', positions: [], tokens: [], reports: [] };
      for (let bytes = 0; index < outgoing.length && bytes < MAX_FRAME_BYTES; index++) {
        const { assignment, token, unconfirmed } = outgoing[index]!;
        message.positions.push(assignment.position);
        message.tokens.push(token);
        message.reports.push(unconfirmed!);
        bytes += estimateReportBytes(unconfirmed!);
      }
      this.#send(message);
    }
  }
}
