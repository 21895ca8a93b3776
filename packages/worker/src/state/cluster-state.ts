import { applyChange, filterExpired } from '@yardmaster/engine';
import { ErrorState, type Node } from '@yardmaster/node';
import {
  getErrorMessage,
  type SharedState,
  type StateChange,
  type StateResult,
  type WorkerMessage,
} from '@yardmaster/protocol';
import { StateCache } from './state-cache.ts';

const MAX_CACHE_BYTES = 16 * 1024 * 1024;

/** The shared state on one worker. A change goes to the database, and returns once no worker can serve an older value. */
export class ClusterState implements SharedState {
  #cache: StateCache;
  #errorState: ErrorState;
  #send: ((message: WorkerMessage) => void) | undefined;
  #unconfirmed = new Map<number, () => void>();
  /** Serializes changes. The database does so anyway, and one connection must stay free for the heartbeat. */
  #lastChange: Promise<unknown> = Promise.resolve();
  readonly #node: Node;

  constructor(node: Node) {
    this.#node = node;
    this.#cache = new StateCache(node.store.state, MAX_CACHE_BYTES, node.leaseMs);
    this.#errorState = new ErrorState(node.log, 'the shared state is in sync again');
    node.healthErrors.push(this.#errorState);
    node.membership.on('heartbeat', () => void this.refresh());
    node.metrics.addGauge(
      'yardmaster_state_cached_keys',
      'The keys of the shared state that this worker holds.',
      () => this.#cache.size,
    );
  }

  async refresh(): Promise<void> {
    try {
      await this.#cache.sync();
      // A coalesced sync may have started before the change that triggered this call.
      if (this.#send && this.#cache.isBehind) await this.#cache.sync();
      this.#errorState.clear();
    } catch (error) {
      this.#errorState.set(`cannot keep the shared state fresh: ${getErrorMessage(error)}`);
    }
  }

  /** `send` is absent while there is no leader to push changes. */
  setLeaderSender(send: ((message: WorkerMessage) => void) | undefined): void {
    this.#send = send;
    this.#cache.setPushed(send !== undefined);
    if (send) void this.refresh();
  }

  handleChange(revision: number): void {
    this.#cache.expectRevision(revision);
    void this.refresh();
  }

  handleConfirmation(revision: number): void {
    this.#unconfirmed.get(revision)?.();
  }

  async readState(key: string): Promise<string | null> {
    return filterExpired(await this.#cache.read(key), this.#node.membership.now())?.value ?? null;
  }

  async changeState(key: string, change: StateChange): Promise<StateResult> {
    const { store, membership } = this.#node;
    const changing = this.#lastChange.then(() =>
      store.state.change(membership.incarnation, key, (stored, now) => applyChange(stored, change, now)),
    );
    this.#lastChange = changing.catch(() => {});
    const { revision, ...result } = await changing;
    this.handleChange(revision);
    if (result.applied) await this.#propagateChange(revision);
    return result;
  }

  /**
   * Waits until all caches know of `revision`. Without a leader no cache is used; without its confirmation, all expire
   * in a lease.
   */
  async #propagateChange(revision: number): Promise<void> {
    const { membership, leaseMs } = this.#node;
    const { holder, expiresAt } = membership.lastHeartbeat!.lease;
    if (!this.#send && (holder === null || expiresAt < membership.now())) return;
    const { promise, resolve } = Promise.withResolvers<void>();
    const timer = setTimeout(resolve, leaseMs);
    this.#unconfirmed.set(revision, resolve);
    this.#send?.({ type: 'stateChanged', revision });
    await promise;
    clearTimeout(timer);
    this.#unconfirmed.delete(revision);
  }
}
