import {
  NODE_PROTOCOL,
  type Assignment,
  type Hello,
  type LeaderMessage,
  type WorkerMessage,
} from '@yardmaster/protocol';
import type { MessageSocket } from '@yardmaster/protocol/transport';
import { readOrCreateFilesMarker } from '@yardmaster/node';
import type { OpenJob } from '@yardmaster/store';
import { recordReport, type ReportDependencies, type ReportReplies } from './reports.ts';
import type { QueueBuffers } from './queue-buffers.ts';

const ASSIGNMENT_BATCH_SIZE = 500;

export type NodeLink = MessageSocket<WorkerMessage, LeaderMessage>;

export interface WorkerLinkDependencies extends ReportDependencies {
  epoch: number;
  queueBuffers: QueueBuffers;
  /** Called right after `welcome` is sent, before any assignment. */
  onWelcome: (link: NodeLink) => void;
  /** Receives the messages that do not concern assignments. */
  onMessage: (message: WorkerMessage, worker: WorkerLink) => void;
}

function toAssignment({ position, id, profile, input, info, attempts, checkpoint, prefer }: OpenJob): Assignment {
  const assignment: Assignment = { position, id, profile, input };
  if (info) assignment.info = info;
  if (attempts > 0) assignment.attempts = attempts;
  if (checkpoint) assignment.checkpoint = checkpoint;
  if (prefer !== undefined) assignment.pinned = true;
  return assignment;
}

/** The leader's end of one link to a worker. */
export class WorkerLink implements ReportReplies {
  #recorded: number[] = [];
  #nameTaken: number[] = [];
  #revoked: number[] = [];
  private readonly dependencies: WorkerLinkDependencies;
  readonly link: NodeLink;
  readonly hello: Hello;

  constructor(dependencies: WorkerLinkDependencies, link: NodeLink, hello: Hello) {
    this.dependencies = dependencies;
    this.link = link;
    this.hello = hello;
  }

  /**
   * Reconciles the worker's assignments with the scheduler's, and activates it. A new leader sets `trustAssignments`,
   * since an incarnation that is still a member has had no job taken from it.
   */
  async completeHandshake(labels: string[], trustAssignments: boolean): Promise<void> {
    const { dependencies, link, hello } = this;
    const { node, scheduler, queueBuffers, committer } = dependencies;
    const { name, credits, concurrency, holds } = hello;
    if (hello.protocol !== NODE_PROTOCOL)
      throw new Error(`the worker speaks protocol ${hello.protocol} and the leader ${NODE_PROTOCOL}`);
    const sharesFiles = hello.filesMarker === (await readOrCreateFilesMarker(node.settings.files));

    // Commits the reports of its previous connection first, so that a resent report is not written twice.
    await committer.flush();
    await committer.runExclusive(async () => {
      const reportedJobs: OpenJob[] = [];
      for (let index = 0; trustAssignments && index < holds.length; index += ASSIGNMENT_BATCH_SIZE) {
        reportedJobs.push(
          ...(await node.store.jobs.findAll(holds.slice(index, index + ASSIGNMENT_BATCH_SIZE).map(({ id }) => id))),
        );
      }
      scheduler.addWorker({ name, labels, credits, concurrency, sharesFiles }, 'away');
      const tokens = new Map(holds.map(({ position, token }) => [position, token]));
      for (const job of reportedJobs) {
        const token = tokens.get(job.position);
        if (token !== undefined && !scheduler.assignments.has(job.position))
          scheduler.adopt(name, job, token, node.membership.now());
      }
      for (const { job, token } of scheduler.getAssignments(name)) {
        if (tokens.get(job.position) === token) tokens.delete(job.position);
        else queueBuffers.requeueJob(scheduler.release(job.position)!);
      }
      link.send({
        type: 'welcome',
        epoch: dependencies.epoch,
        revision: node.catalog.targetRevision,
        sharesFiles,
        revoked: [...tokens.keys()],
      });
      dependencies.onWelcome(link);
      link.onMessage = (message) => this.#receive(message);
      if (link.open) this.#setDraining(hello.draining);
    });
  }

  assign(token: number, jobs: OpenJob[]): void {
    this.link.send({ type: 'assign', token, jobs: jobs.map(toAssignment) });
  }

  recorded(position: number): void {
    this.#recorded.push(position);
  }

  nameTaken(position: number): void {
    this.#nameTaken.push(position);
  }

  revoke(position: number): void {
    this.#revoked.push(position);
  }

  /** Sends the buffered replies. They must precede any assignment that reuses a position. */
  flushReplies(): void {
    if (this.#recorded.length + this.#nameTaken.length > 0) {
      this.link.send({ type: 'recorded', positions: this.#recorded.splice(0), nameTaken: this.#nameTaken.splice(0) });
    }
    if (this.#revoked.length > 0) this.link.send({ type: 'revoke', positions: this.#revoked.splice(0) });
  }

  /** Notifies a draining worker once it has no remaining jobs. */
  checkDrained(now: number): void {
    const { scheduler } = this.dependencies;
    const workerState = scheduler.workers.get(this.hello.name);
    if (workerState?.availability !== 'finishing' || scheduler.hasWorkFor(workerState.name, now)) return;
    workerState.availability = 'drained';
    this.link.send({ type: 'drained' });
    this.dependencies.requestDispatch();
  }

  #setDraining(draining: boolean): void {
    this.dependencies.scheduler.workers.get(this.hello.name)!.availability = draining ? 'finishing' : 'active';
    this.dependencies.requestDispatch();
  }

  #receive(message: WorkerMessage): void {
    const { dependencies } = this;
    const { name } = this.hello;
    switch (message.type) {
      case 'reports':
        message.reports.forEach((report, index) =>
          recordReport(dependencies, name, message.positions[index]!, message.tokens[index]!, report, this),
        );
        return this.flushReplies();
      case 'returned':
        for (const position of message.positions) {
          if (dependencies.scheduler.assignments.get(position)?.workerState.name === name)
            dependencies.queueBuffers.requeueJob(dependencies.scheduler.release(position)!);
        }
        return dependencies.requestDispatch();
      case 'draining':
        return this.#setDraining(message.draining);
      default:
        return dependencies.onMessage(message, this);
    }
  }
}
