import { isPresent, getErrorMessage, getMonotonicMs } from '@yardmaster/protocol';
import { connectTransport, type MessageSocket } from '@yardmaster/protocol/transport';
import type { Member } from '@yardmaster/store';
import { InterruptibleTimer } from '../interruptible-timer.ts';
import { ErrorState } from '../log.ts';
import type { Node } from '../node.ts';

const FAST_RETRY_DELAY_MS = 50;
const RETRY_DELAY_MS = 250;
const FAST_RETRY_PERIOD_MS = 5000;

export interface LeaderConnectionHooks<In, Out extends object> {
  onConnect(socket: MessageSocket<In, Out>, epoch: number): void;
  onClose(): void;
}

/** Maintains a connection to the current leader, unless this node is the leader. Reconnects until `close`. */
export class LeaderConnection<In, Out extends object> {
  readonly errorState: ErrorState;
  /** Resolves once the first connection attempt has succeeded, failed, or found no leader. */
  readonly firstAttempt = Promise.withResolvers<void>();
  #timer = new InterruptibleTimer();
  #current: { epoch: number; disconnect(): void } | undefined;
  #closed = false;
  private readonly node: Node;
  readonly #hooks: LeaderConnectionHooks<In, Out>;

  constructor(node: Node, hooks: LeaderConnectionHooks<In, Out>) {
    this.node = node;
    this.#hooks = hooks;
    this.errorState = new ErrorState(node.log, 'the leader can be reached again');
    // A frozen or partitioned leader keeps its socket open, so only the lease epoch shows that it has been replaced.
    node.membership.on(
      'heartbeat',
      ({ lease }) => lease.epoch > (this.#current?.epoch ?? Infinity) && this.disconnect(),
    );
    node.membership.on('lost', () => this.disconnect());
    void this.#runReconnectLoop();
  }

  /** Closes the current connection, which triggers a reconnect. */
  disconnect(): void {
    this.#current?.disconnect();
  }

  /** Shuts this node down because the leader's allow list rejects it. */
  handleBan(reason: string): void {
    this.close();
    this.node.stopping = true;
    const rejection = new Error(`the leader refuses this node: ${reason}`);
    void this.node.close().then(() => this.node.exitRequested.resolve(rejection));
  }

  close(): void {
    this.#closed = true;
    this.#timer.wake();
    this.disconnect();
  }

  async #runReconnectLoop(): Promise<void> {
    let disconnectedSince = getMonotonicMs();
    while (!this.#closed) {
      const found = await this.#findLeader().catch(() => undefined);
      if (found && !this.#closed && (await this.#runConnection(found.leader, found.epoch)))
        disconnectedSince = getMonotonicMs();
      this.firstAttempt.resolve();
      const isLeader = this.node.membership.lastHeartbeat?.lease.holder === this.node.membership.incarnation;
      await this.#timer.sleep(
        isLeader
          ? this.node.settings.heartbeat
          : getMonotonicMs() - disconnectedSince < FAST_RETRY_PERIOD_MS
            ? FAST_RETRY_DELAY_MS
            : RETRY_DELAY_MS,
      );
    }
  }

  async #findLeader(): Promise<{ leader: Member; epoch: number } | undefined> {
    const { store, membership } = this.node;
    const { holder, epoch } = await store.lease.read();
    const leader =
      holder !== null && holder !== membership.incarnation && (await store.nodes.find('incarnation', holder));
    if (leader && isPresent(leader)) return { leader, epoch };
    this.errorState.message = null;
    return undefined;
  }

  /** Connects to `leader`. Resolves with true once the connection has closed, or with false if connecting failed. */
  async #runConnection(leader: Member, epoch: number): Promise<boolean> {
    const { node } = this;
    const connectAbort = new AbortController();
    this.#current = { epoch, disconnect: () => connectAbort.abort() };
    // Connecting to a frozen leader blocks, so poll the lease to detect a new epoch.
    const epochPollTimer = setInterval(
      () =>
        void node.store.lease.read().then(
          (lease) => lease.epoch !== epoch && connectAbort.abort(),
          () => {},
        ),
      RETRY_DELAY_MS,
    );
    let socket: MessageSocket<In, Out>;
    try {
      socket = await connectTransport(
        leader.messageAddress!,
        { key: node.keyring.getKey('link'), idleTimeoutMs: node.leaseMs * 0.8 },
        connectAbort.signal,
      );
    } catch (error) {
      if (!connectAbort.signal.aborted) this.errorState.set(getErrorMessage(error));
      this.#hooks.onClose();
      return false;
    } finally {
      clearInterval(epochPollTimer);
    }
    this.#current = { epoch, disconnect: () => socket.close() };
    if (connectAbort.signal.aborted) socket.close();
    else this.#hooks.onConnect(socket, epoch);
    this.errorState.clear();
    this.firstAttempt.resolve();
    await socket.closed;
    this.#current = undefined;
    this.#hooks.onClose();
    return true;
  }
}
