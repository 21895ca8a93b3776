import { AuthoringThread, DEFAULT_POLICY, isOrdered, type AgentSupervisor } from '@yardmaster/engine';
import { ErrorState, readOrCreateFilesMarker, RequestTracker, type Node } from '@yardmaster/node';
import {
  getErrorMessage,
  getMonotonicMs,
  Mutex,
  RequestError,
  type Hello,
  type WorkerMessage,
} from '@yardmaster/protocol';
import { getLeaderWriterId, GroupCommitter, type Member, type OpenJob } from '@yardmaster/store';
import { AgentService } from './dispatch/agents.ts';
import { CompletionNotifier } from './dispatch/completion-notifier.ts';
import { Dispatcher } from './dispatch/dispatcher.ts';
import { submitInput, type Input } from './dispatch/intake.ts';
import { estimateJobBytes, QueueBuffers } from './dispatch/queue-buffers.ts';
import { Scheduler } from './dispatch/scheduler.ts';
import { SpeculativeDispatcher } from './dispatch/speculative-dispatcher.ts';
import { Timers } from './dispatch/timers.ts';
import type { NodeLink, WorkerLink } from './dispatch/worker-link.ts';
import { WorkerRegistry } from './dispatch/worker-registry.ts';
import { AlertEvaluator } from './features/alerts/alert-evaluator.ts';
import { BlockedJobService } from './features/blocking/blocked-job-service.ts';
import { BulkActions } from './features/bulk/bulk-actions.ts';
import { Sampler } from './features/cluster/series.ts';
import { cancelChain, cancelJobs, type CancelDependencies } from './features/jobs/cancel-jobs.ts';
import { retryJobs, type RetryOptions, type RetryResult } from './features/jobs/retry-jobs.ts';
import { RetentionService } from './features/retention/retention-service.ts';
import { createSweepService } from './features/retention/sweep.ts';
import { RolloutCoordinator } from './features/rollouts/rollout-coordinator.ts';
import { StateRelay } from './features/state/state-relay.ts';
import { WaitService } from './features/waits/wait-service.ts';
import type { LeaderService } from './leader-service.ts';
import { ClientService } from './transport/client-service.ts';

const MIN_MAINTENANCE_INTERVAL_MS = 500;

export interface LeaderHooks {
  /** The lease has not expired on this node's clock. */
  holdsLease(): boolean;
  /** Requests an immediate `runMaintenance`. */
  wake(): void;
  onFenced(): void;
}

/** The leader of one epoch. Wires the services and runs their lifecycle. The API uses it; no service imports it. */
export class Leader {
  readonly node: Node;
  readonly epoch: number;
  /** The id under which its writes are fenced. */
  readonly writer: string;
  /** Aborts when the epoch ends. */
  readonly signal: AbortSignal;
  readonly committer: GroupCommitter;
  readonly scheduler: Scheduler<OpenJob>;
  readonly completions = new CompletionNotifier();
  /** The API calls that a handover waits for. */
  readonly calls = new RequestTracker();
  /** Held from the last check of a change of definitions until this node's catalog has it. */
  readonly definitionMutex = new Mutex();
  readonly agents: AgentSupervisor;
  readonly blockedJobs: BlockedJobService;
  readonly clients: ClientService;
  readonly stateRelay: StateRelay;
  readonly retention: RetentionService;
  readonly alertEvaluator: AlertEvaluator;
  readonly sampler: Sampler;
  readonly rolloutCoordinator: RolloutCoordinator;
  readonly bulk: BulkActions;
  readonly authoring = new AuthoringThread();
  readonly #services: LeaderService[];
  readonly #workerRegistry: WorkerRegistry;
  readonly #dispatcher: Dispatcher;
  readonly #speculativeDispatcher: SpeculativeDispatcher;
  readonly #timers: Timers;
  readonly #waits: WaitService;
  readonly #agentService: AgentService;
  readonly #cancelDependencies: CancelDependencies;
  readonly #hooks: LeaderHooks;
  readonly #abortController = new AbortController();
  readonly #backups = new Map<NodeLink, string>();
  #isResigning = false;
  #lastMaintenanceAt = -Infinity;

  constructor(node: Node, epoch: number, hooks: LeaderHooks) {
    this.node = node;
    this.epoch = epoch;
    this.#hooks = hooks;
    const writer = (this.writer = getLeaderWriterId(epoch));
    const signal = (this.signal = this.#abortController.signal);
    const committer = (this.committer = this.#createCommitter());
    const { store, catalog, admissionControl, membership } = node;
    const { completions } = this;
    const isActive = (): boolean => hooks.holdsLease() && !this.#isResigning;
    const requestDispatch = (): void => this.#dispatcher.requestDispatch();

    const scheduler = (this.scheduler = new Scheduler(
      epoch,
      (profile) => catalog.current.profiles.get(profile)?.policy ?? DEFAULT_POLICY,
      estimateJobBytes,
    ));
    const queueBuffers = new QueueBuffers(store, scheduler);
    const workerRegistry = (this.#workerRegistry = new WorkerRegistry({
      node,
      epoch,
      writer,
      committer,
      scheduler,
      queueBuffers,
      completions,
      requestDispatch,
      onWelcome: (link) => link.send({ type: 'outages', outages: this.blockedJobs.circuitBreakers.list }),
      onMessage: (message, worker) => this.#routeWorkerMessage(message, worker),
      onDisconnect: () => hooks.wake(),
    }));
    this.#dispatcher = new Dispatcher({
      node,
      committer,
      scheduler,
      queueBuffers,
      workerRegistry,
      mayDispatch: isActive,
    });
    this.#speculativeDispatcher = new SpeculativeDispatcher({
      node,
      scheduler,
      queueBuffers,
      workerRegistry,
      requestDispatch,
    });
    this.#cancelDependencies = { node, committer, scheduler, completions, workerRegistry, requestDispatch };
    this.#timers = new Timers({ node, committer });
    this.#waits = new WaitService({ node, committer, completions });
    this.blockedJobs = new BlockedJobService({ node, committer }, (message) => workerRegistry.broadcast(message));
    this.#agentService = new AgentService({ node, committer }, isActive);
    this.agents = this.#agentService.supervisor;
    this.clients = new ClientService({ node, committer, completions, signal });

    this.stateRelay = new StateRelay(() => workerRegistry.links(), node.leaseMs);
    this.retention = new RetentionService(
      node,
      writer,
      this.agents,
      () => committer.isWriting && !admissionControl.rejection,
    );
    this.alertEvaluator = new AlertEvaluator({ node, committer, writer });
    this.sampler = new Sampler(store, { writer, name: node.name }, membership.now);
    this.rolloutCoordinator = new RolloutCoordinator(node, writer, () => this.broadcastRefresh());
    this.bulk = new BulkActions({
      node,
      store,
      writer,
      signal,
      committer,
      scheduler,
      catalog: () => catalog.current,
      now: membership.now,
      cancel: (ids) => this.cancel(ids),
      retry: (ids, options) => this.retry(ids, options),
      dismiss: (numbers, author, note) => this.dismiss(numbers, author, note),
    });

    this.#services = [
      // Admission control measures the backlog before any commit is counted into it.
      {
        start: () => admissionControl.publishLimits(),
        runMaintenance: () => void admissionControl.refresh(),
        stop: () => admissionControl.reset(),
      },

      // Per-profile dispatch. A commit triggers a dispatch pass, so a service that commits in `start` must follow
      // `workerRegistry`, which loads the workers that may still run jobs of the previous leader.
      this.#waits,
      this.#timers,
      this.#dispatcher,
      workerRegistry,
      this.blockedJobs,
      this.#agentService,
      this.clients,

      // Cluster-wide services. None of them assigns jobs or changes the scheduler directly.
      this.retention,
      createSweepService(node),
      this.alertEvaluator,
      this.sampler,
      this.rolloutCoordinator,
      this.bulk,
      { stop: () => this.authoring.close() },
    ];
  }

  async start(): Promise<void> {
    const { store, catalog, settings, membership } = this.node;
    // The previous leader may have saved a revision that this node has not loaded.
    await membership.heartbeatNow();
    await catalog.syncToRevision(membership.lastHeartbeat!.revision);
    await store.metadata.set('files', await readOrCreateFilesMarker(settings.files));
    const initialCatalog = catalog.current;
    for (const service of this.#services) await service.start?.(this.signal);
    catalog.on('change', this.#onCatalogChange);
    if (catalog.current !== initialCatalog) this.#onCatalogChange();
  }

  /** Checks `members`, read at database time `readAt`, and maintains the services. Returns the milliseconds until the next run. */
  async runMaintenance(members: Member[], readAt: number): Promise<number> {
    this.#agentService.reconcile();
    const nextCheckInMs = await this.#workerRegistry.checkMembers(members, readAt);
    if (getMonotonicMs() - this.#lastMaintenanceAt >= MIN_MAINTENANCE_INTERVAL_MS) {
      this.#lastMaintenanceAt = getMonotonicMs();
      for (const service of this.#services) await service.runMaintenance?.();
    }
    this.#dispatcher.requestDispatch();
    return nextCheckInMs;
  }

  /** Pauses or resumes agents and dispatch, after the result of `holdsLease` has changed. */
  onLeaseChange(): void {
    this.#agentService.reconcile();
    this.#dispatcher.requestDispatch();
  }

  /** Stops agents and dispatch. Reports are still recorded until `stop`. */
  async resign(): Promise<void> {
    this.#isResigning = true;
    await Promise.all(this.#services.map(async (service) => service.resign?.()));
  }

  stop(): void {
    void this.resign();
    this.#abortController.abort();
    this.node.catalog.off('change', this.#onCatalogChange);
    this.committer.close(new RequestError(503, 'this controller no longer leads; try again'));
    for (const service of this.#services) service.stop?.();
    for (const backup of this.#backups.keys()) backup.close();
  }

  /** The names of the backups that are linked to it. */
  get connectedBackups(): string[] {
    return [...this.#backups.values()];
  }

  get hasLinks(): boolean {
    return this.#backups.size > 0 || [...this.#workerRegistry.links()].length > 0;
  }

  /** A handover is in progress or complete. */
  get isResigning(): boolean {
    return this.#isResigning;
  }

  handleHello(link: NodeLink, hello: Hello): void {
    this.#workerRegistry.handleHello(link, hello);
  }

  addBackup(backup: NodeLink, name: string): void {
    this.#backups.set(backup, name);
    void backup.closed.then(() => {
      this.#backups.delete(backup);
      this.#hooks.wake();
    });
  }

  /** Resolves once the job is durable. Rejects with a `RequestError`. */
  submit(input: Input): Promise<{ id: string; repeated: boolean }> {
    return submitInput(this, input);
  }

  /** Resolves with the jobs that were cancelled. The others had ended. */
  cancel(ids: string[]): Promise<string[]> {
    return cancelJobs(this.#cancelDependencies, ids);
  }

  /** Cancels a chain's open jobs, tasks and waits, and resolves with their count. */
  cancelChain(root: number, author: string): Promise<{ jobs: number; waits: number }> {
    return cancelChain(this.#cancelDependencies, root, author);
  }

  retry(ids: string[], options: RetryOptions = {}): Promise<RetryResult> {
    return this.retention.remover.withRetentionPaused(ids, (intactIds) => retryJobs(this, intactIds, options));
  }

  /** Resolves with how many of these jobs were unresolved failures. No retry or replay is between its check and its commit. */
  dismiss(numbers: number[], author: string, note: string | undefined): Promise<number> {
    return this.committer.runExclusive(() => this.node.store.failures.resolve(this.writer, numbers, author, note));
  }

  /** Makes every connected node read the database now, rather than at its next heartbeat. */
  broadcastRefresh(revision = this.node.catalog.targetRevision): void {
    for (const backup of this.#backups.keys()) backup.send({ type: 'refresh', revision });
    this.#workerRegistry.broadcast({ type: 'refresh', revision });
  }

  #createCommitter(): GroupCommitter {
    const { node } = this;
    const errorState = new ErrorState(node.log, 'jobs are being written again');
    return new GroupCommitter({
      database: node.store.database,
      writer: this.writer,
      node: node.name,
      role: 'leader',
      now: node.membership.now,
      isOrdered: (profile) => isOrdered(node.catalog.current, profile),
      beforeWrite: (commit) => this.#dispatcher.saveQueueState(commit),
      onWriteStart: (commit) => this.#speculativeDispatcher.onWriteStart(commit),
      onRejected: (commit) => this.#speculativeDispatcher.onRejected(commit),
      afterWrite: (commit) => {
        errorState.clear();
        node.admissionControl.countCommit(commit);
        this.#speculativeDispatcher.onCommitted(commit);
        this.#timers.scheduleAt(commit.dueAt);
        this.#waits.handlePendingWork(commit.rows.pendingWork);
        this.#dispatcher.requestDispatch();
      },
      onRetryableError: (error) => errorState.set(`cannot write jobs, and keeps trying: ${getErrorMessage(error)}`),
      onFenced: () => this.#hooks.onFenced(),
    });
  }

  #routeWorkerMessage(message: WorkerMessage, worker: WorkerLink): void {
    switch (message.type) {
      case 'target':
        return this.blockedJobs.handleTargetStatus(message.news);
      case 'stateChanged':
        return void this.stateRelay
          .broadcastChange(message.revision, worker)
          .then(() => worker.link.send({ type: 'stateNoted', revision: message.revision }));
      case 'stateNoted':
        return this.stateRelay.handleAcknowledgement(message.revision, worker);
      case 'inbox':
        return this.#timers.scheduleAt(0);
      case 'waits':
        return this.#waits.poll();
    }
  }

  #onCatalogChange = (): void => {
    for (const service of this.#services) service.onCatalogChange?.();
    this.broadcastRefresh();
    this.#dispatcher.requestDispatch();
  };
}
