import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { getErrorMessage, getMonotonicMs } from '@yardmaster/protocol';
import type { NodeIdentity, NodeStatus, HeartbeatResult, Store } from '@yardmaster/store';
import { registerNode, RegistrationError } from './registration.ts';
import { InterruptibleTimer } from '../interruptible-timer.ts';
import { ErrorState, type Log } from '../log.ts';

const RETRY_DELAY_MS = 200;

export interface MembershipOptions {
  store: Store;
  log: Log;
  identity: Omit<NodeIdentity, 'incarnation'>;
  intervalMs: number;
  leaseMs: number;
  getStatus(): NodeStatus;
}

interface Events {
  heartbeat: [HeartbeatResult];
  /**
   * The cluster marked this incarnation as lost, so it no longer owns any job. `joined` follows with a new incarnation.
   */
  lost: [];
  joined: [];
  refused: [Error];
}

/** This node's cluster membership: its incarnation, its lease, and the result of its latest heartbeat. */
export class Membership extends EventEmitter<Events> {
  readonly errorState: ErrorState;
  incarnation = randomUUID();
  lastHeartbeat: HeartbeatResult | undefined;
  /** Lease expiry in monotonic milliseconds, measured from before the renewal was sent. */
  leaseUntil = 0;
  #options: MembershipOptions;
  #timer = new InterruptibleTimer();
  #nextHeartbeat = Promise.withResolvers<void>();
  #clockOffset = Date.now() - getMonotonicMs();
  #connectedSince = Infinity;
  #lastHeartbeatAt = -Infinity;
  #isMember = false;
  #heartbeatLoop: Promise<void> | undefined;
  #leaving = false;

  constructor(options: MembershipOptions) {
    super();
    this.#options = options;
    this.errorState = new ErrorState(options.log, 'the database is back');
  }

  /** Returns the estimated database time, in epoch milliseconds. */
  readonly now = (): number => Math.round(getMonotonicMs() + this.#clockOffset);

  get holdsLease(): boolean {
    return getMonotonicMs() < this.leaseUntil;
  }

  /**
   * How long this node has had an uninterrupted database connection. It may treat another node's lease as expired only
   * after a full lease duration of that, so that a database outage marks no node as lost.
   */
  get connectedMs(): number {
    const now = getMonotonicMs();
    return now - this.#lastHeartbeatAt > this.#maxHeartbeatGapMs ? 0 : Math.max(0, now - this.#connectedSince);
  }

  get #maxHeartbeatGapMs(): number {
    return (this.#options.intervalMs + this.#options.leaseMs) / 2;
  }

  async join(): Promise<void> {
    await this.#sendHeartbeat();
    this.#heartbeatLoop = this.#runHeartbeatLoop();
  }

  /** Sends a heartbeat immediately. Resolves after the attempt, even if it failed. */
  heartbeatNow(): Promise<void> {
    this.#timer.wake();
    return this.#nextHeartbeat.promise;
  }

  async leave(): Promise<void> {
    this.#leaving = true;
    this.#timer.wake();
    await this.#heartbeatLoop;
    await this.#options.store.nodes.leave(this.incarnation);
  }

  async #runHeartbeatLoop(): Promise<void> {
    for (;;) {
      const { intervalMs } = this.#options;
      await this.#timer.sleep(
        this.errorState.message
          ? Math.min(RETRY_DELAY_MS, intervalMs)
          : this.#lastHeartbeatAt + intervalMs - getMonotonicMs(),
      );
      const heartbeat = this.#nextHeartbeat;
      if (this.#leaving) return heartbeat.resolve();
      this.#nextHeartbeat = Promise.withResolvers<void>();
      try {
        await this.#sendHeartbeat();
        this.errorState.clear();
      } catch (error) {
        if (error instanceof RegistrationError) return void this.emit('refused', error);
        this.#connectedSince = Infinity;
        this.errorState.set(`the database fails: ${getErrorMessage(error)}`);
      } finally {
        heartbeat.resolve();
      }
    }
  }

  async #sendHeartbeat(): Promise<void> {
    const { store, identity, leaseMs, log } = this.#options;
    const isNew = !this.#isMember;
    if (isNew) await registerNode(store, { ...identity, incarnation: this.incarnation }, leaseMs);
    this.#isMember = true;
    if (isNew) this.emit('joined');

    const sentAt = getMonotonicMs();
    const result = await store.nodes.sendHeartbeat(this.incarnation, leaseMs, this.#options.getStatus());
    if (!result) {
      log.warn('the cluster has marked this node as lost; joining again');
      this.#isMember = false;
      this.leaseUntil = 0;
      this.incarnation = randomUUID();
      this.emit('lost');
      return this.#sendHeartbeat();
    }

    const now = getMonotonicMs();
    // The database read its clock during this round trip. Clamping the offset to that interval avoids jitter.
    this.#clockOffset = Math.min(Math.max(this.#clockOffset, result.now - now), result.now + 1 - sentAt);
    if (now - this.#lastHeartbeatAt > this.#maxHeartbeatGapMs || this.#connectedSince === Infinity)
      this.#connectedSince = now;
    this.#lastHeartbeatAt = sentAt;
    this.leaseUntil = sentAt + leaseMs;
    this.lastHeartbeat = result;
    this.emit('heartbeat', result);
  }
}
