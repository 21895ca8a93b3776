import type { CircuitBreakerCache } from '@yardmaster/engine';
import { readOrCreateFilesMarker, LeaderConnection, type Node } from '@yardmaster/node';
import { NODE_PROTOCOL, type LeaderMessage, type WorkerMessage } from '@yardmaster/protocol';
import type { MessageSocket } from '@yardmaster/protocol/transport';
import type { Assignments } from './assignments.ts';
import type { ClusterState } from '../state/cluster-state.ts';

/** The maximum number of side-effect-free jobs of one profile that are assigned to a worker at a time. */
const CREDITS = 2048;

export interface SessionHooks {
  state: ClusterState;
  circuitBreakers: CircuitBreakerCache;
  /** Called with the leader's catalog `revision`. No job may start on an older one. */
  onRevision(revision: number): void;
  onWelcome(sharesFiles: boolean): void;
  onCancel(ids: string[]): void;
  onDrained(): void;
}

/** The worker's side of the protocol with the current leader. */
export class LeaderSession {
  /** Resolves once the first handshake with a leader has succeeded or failed. */
  readonly firstAttempt = Promise.withResolvers<void>();
  /** Whether the leader has confirmed that it has no more jobs for this draining worker. */
  isDrained = false;
  #connection: LeaderConnection<LeaderMessage, WorkerMessage>;
  #socket: MessageSocket<LeaderMessage, WorkerMessage> | undefined;
  #hasStartedHandshake = false;
  #epoch = 0;
  #reportedDraining = false;
  private readonly node: Node;
  private readonly assignments: Assignments;
  private readonly hooks: SessionHooks;

  constructor(node: Node, assignments: Assignments, hooks: SessionHooks) {
    this.node = node;
    this.assignments = assignments;
    this.hooks = hooks;
    this.#connection = new LeaderConnection(node, {
      onConnect: (socket) => void this.#sendHello(socket).catch((error: unknown) => socket.abort(error as Error)),
      onClose: () => {
        this.#socket = undefined;
        this.isDrained = false;
        assignments.handleDisconnect();
        hooks.state.setLeaderSender(undefined);
        hooks.circuitBreakers.applyLeaderState([], undefined);
        this.firstAttempt.resolve();
      },
    });
    void this.#connection.firstAttempt.promise.then(() => this.#hasStartedHandshake || this.firstAttempt.resolve());
  }

  get isConnected(): boolean {
    return this.#socket !== undefined;
  }

  get connectionError(): string | null {
    return this.#connection.errorState.message;
  }

  /** Notifies the leader when `node.draining` changes. When draining starts, returns all unstarted jobs. */
  syncDrainState(): void {
    const { draining } = this.node;
    if (!this.#socket || draining === this.#reportedDraining) return;
    this.#reportedDraining = draining;
    this.isDrained = false;
    this.#socket.send({ type: 'draining', draining });
    if (draining) this.assignments.returnUnstartedJobs(Infinity);
  }

  notifyLeader(type: 'inbox' | 'waits'): void {
    this.#socket?.send({ type });
  }

  close(): void {
    this.#connection.close();
  }

  async #sendHello(socket: MessageSocket<LeaderMessage, WorkerMessage>): Promise<void> {
    const { node } = this;
    this.#hasStartedHandshake = true;
    const marker = await readOrCreateFilesMarker(node.settings.files);
    this.#reportedDraining = node.draining;
    socket.onMessage = (message) => this.#handleMessage(socket, message);
    socket.send({
      type: 'hello',
      protocol: NODE_PROTOCOL,
      name: node.name,
      incarnation: node.membership.incarnation,
      credits: Math.max(CREDITS, node.settings.concurrency),
      concurrency: node.settings.concurrency,
      filesMarker: marker,
      draining: node.draining,
      holds: this.assignments.listRefs(),
    });
  }

  #handleMessage(socket: MessageSocket<LeaderMessage, WorkerMessage>, message: LeaderMessage): void {
    const { assignments, hooks, node } = this;
    switch (message.type) {
      case 'welcome':
        if (message.epoch < this.#epoch) return socket.close();
        if (message.epoch > this.#epoch) node.log.info(`takes jobs from the leader of epoch ${message.epoch}`);
        this.#epoch = message.epoch;
        this.#socket = socket;
        hooks.onRevision(message.revision);
        hooks.onWelcome(message.sharesFiles);
        hooks.state.setLeaderSender((reply) => socket.send(reply));
        assignments.revoke(message.revoked);
        assignments.handleConnect((reply) => socket.send(reply));
        this.syncDrainState();
        return this.firstAttempt.resolve();
      case 'refused':
        return this.#connection.errorState.set(`the leader refuses this worker: ${message.reason}`);
      case 'banned':
        return this.#connection.handleBan(message.reason);
      case 'assign':
        return assignments.startJobs(message.token, message.jobs);
      case 'recorded':
        assignments.confirm(message.positions, true);
        return assignments.confirm(message.nameTaken, false);
      case 'revoke':
        return assignments.revoke(message.positions);
      case 'outages':
        return hooks.circuitBreakers.applyLeaderState(message.outages, (targetStatus) =>
          socket.send({ type: 'target', news: targetStatus }),
        );
      case 'stateChanged':
        hooks.state.handleChange(message.revision);
        return socket.send({ type: 'stateNoted', revision: message.revision });
      case 'stateNoted':
        return hooks.state.handleConfirmation(message.revision);
      case 'cancel':
        return hooks.onCancel(message.ids);
      case 'recall':
        return assignments.returnUnstartedJobs(message.most);
      case 'refresh':
        hooks.onRevision(message.revision);
        return void node.membership.heartbeatNow();
      case 'drained':
        this.isDrained = this.#reportedDraining;
        return hooks.onDrained();
    }
  }
}
