import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { InterruptibleTimer, LeaderConnection, isConnectionRefused, type Node } from '@yardmaster/node';
import {
  isPresent,
  getErrorMessage,
  getMonotonicMs,
  type BackupMessage,
  type LeaderMessage,
} from '@yardmaster/protocol';
import type { Lease, Member } from '@yardmaster/store';
import { Leader } from '../leader.ts';
import { decideLeaseAction, findCandidates } from './election.ts';
import { PartitionDetector } from './partition-detector.ts';
import { LeaderFile } from './leader-file.ts';

const FAST_POLL_INTERVAL_MS = 50;
const RETRY_DELAY_MS = 200;
const HANDOVER_TIMEOUT_MS = 3000;
/** Long enough for a frozen leader to be replaced. */
const LEADERLESS_LEASES = 2.5;
/** A new leader that takes longer than this many leases to open is stuck, and lets its lease expire. */
const MAX_OPENING_LEASES = 20;

/** `sentAt` is on the monotonic clock, and `expiresAt` on the database's. */
interface Renewal {
  sentAt: number;
  expiresAt: number;
}

interface Events {
  /** This controller has begun to lead. */
  elected: [Leader];
  /** This controller gained or lost leadership, or the remote leader changed. */
  change: [];
  /** The member list, and the database time at which it was read. */
  members: [Member[], number];
}

/** Acquires, renews and releases the lease, and runs a `Leader` while holding it. */
export class Leadership extends EventEmitter<Events> {
  /** The other controller that leads, as far as this one knows. */
  remoteLeader: Member | undefined;
  /** The other controllers that could lead. */
  candidates: Member[] = [];
  /** Resolves once it is known whether this controller leads at its start. */
  readonly settled = Promise.withResolvers<void>();
  #leader: Leader | undefined;
  /** Has taken the lease, and is still loading its state. */
  #opening: Leader | undefined;
  #isHandingOver = false;
  #deadline = 0;
  #expiryTimer: NodeJS.Timeout | undefined;
  #renewals = new InterruptibleTimer();
  #vacantSince: number | undefined;
  #timer = new InterruptibleTimer();
  #file: LeaderFile;
  #partitionDetector: PartitionDetector;
  #link: LeaderConnection<LeaderMessage, BackupMessage> | undefined;
  #isConnectedToLeader = false;
  #isSteppingDown = false;
  #closed = false;
  private readonly node: Node;

  constructor(node: Node) {
    super();
    this.node = node;
    this.setMaxListeners(0);
    this.#partitionDetector = new PartitionDetector(node);
    this.#file = new LeaderFile(node.settings.leaderFile, node.log);
  }

  /** The leader, if this controller holds the lease and accepts requests. */
  get leader(): Leader | undefined {
    return this.#holdsLease() && !this.#isHandingOver ? this.#leader : undefined;
  }

  /** The leader even while its lease is unconfirmed, so that workers can stay connected. */
  get runningLeader(): Leader | undefined {
    return this.#leader;
  }

  get problem(): string | null {
    return this.#link?.errorState.message ?? null;
  }

  /** How long a request waits for a leader to be elected. */
  get leaderWaitTimeoutMs(): number {
    return Math.max(this.#leaseMs, this.node.leaseMs) * LEADERLESS_LEASES;
  }

  get #leaseMs(): number {
    return this.node.settings.leaderHeartbeat * this.node.settings.leaderMissedHeartbeats;
  }

  /** Removes the leader file of a run that was killed. It needs no database, which may be unavailable. */
  removeStaleLeaderFile(): Promise<void> {
    return this.#file.remove();
  }

  start(): void {
    this.#link = new LeaderConnection(this.node, {
      onConnect: (link) => {
        this.#isConnectedToLeader = true;
        link.onMessage = (message) => {
          if (message.type === 'refresh') void this.node.membership.heartbeatNow();
          if (message.type === 'banned') this.#link!.handleBan(message.reason);
        };
        link.send({ type: 'watch', name: this.node.name });
        this.wake();
      },
      onClose: () => {
        this.#isConnectedToLeader = false;
        this.wake();
      },
    });
    void this.#run();
  }

  wake(): void {
    this.#timer.wake();
  }

  /** Hands over leadership, if held. Keeps tracking the remote leader, in order to forward requests. */
  async stepDown(together: boolean): Promise<void> {
    this.#isSteppingDown = true;
    this.wake();
    const deadline = getMonotonicMs() + HANDOVER_TIMEOUT_MS * 2;
    // Delayed requests cannot be forwarded until the successor is known.
    const isUnsettled = (): boolean =>
      this.#leader !== undefined || (!together && !this.remoteLeader && this.candidates.length > 0);
    while (isUnsettled() && getMonotonicMs() < deadline) await sleep(10);
    await this.#file.remove();
  }

  close(): void {
    this.#closed = true;
    this.#link?.close();
    this.#endLeadership('it is stopping');
  }

  #holdsLease(): boolean {
    return getMonotonicMs() < this.#deadline;
  }

  async #run(): Promise<void> {
    while (!this.#closed) {
      const delayMs = await this.#runOnce().catch((error: unknown) => {
        this.node.log.debug(`the leadership check failed: ${getErrorMessage(error)}`);
        return RETRY_DELAY_MS;
      });
      this.settled.resolve();
      await this.#timer.sleep(Math.min(delayMs, this.node.settings.leaderHeartbeat));
    }
  }

  /** Runs one election step. Returns the delay in milliseconds until the next. */
  async #runOnce(): Promise<number> {
    const { node } = this;
    const { store, membership } = node;
    const now = membership.now();
    const lease = await store.lease.read();
    const members = await store.nodes.list();
    const self = membership.incarnation;
    if (this.#leader && (lease.holder !== self || lease.epoch !== this.#leader.epoch))
      this.#endLeadership('another controller has taken over');

    const holder = members.find(
      (member) => member.incarnation === lease.holder && member.incarnation !== self && isPresent(member),
    );
    const holderIsDead = holder !== undefined && !this.#isConnectedToLeader && (await isConnectionRefused(holder));
    const vacantMs = getMonotonicMs() - (this.#vacantSince ?? getMonotonicMs());
    this.candidates = findCandidates({ self, members, now });
    let isolationDeadline = Infinity;
    if (this.#leader)
      isolationDeadline = this.#partitionDetector.checkAsLeader(
        lease.epoch,
        this.#leader.hasLinks,
        this.candidates,
        members,
        now,
      );
    else this.#partitionDetector.checkAsBackup(this.#isConnectedToLeader, this.candidates);
    // A leader does not resign on a database error: if the error persists, its lease expires.
    const isEligible = this.#leader
      ? node.isHealthyExceptDatabase && !this.#isSteppingDown
      : node.isHealthy && !node.stopping;
    const hasStableConnection = membership.connectedMs >= this.#leaseMs;
    const connectedBackups = this.#leader?.connectedBackups ?? [];
    const decision = decideLeaseAction({
      self,
      isEligible,
      lease,
      members,
      now,
      holderIsDead,
      hasStableConnection,
      connectedBackups,
      vacantMs,
    });
    this.emit('members', members, now);
    this.#vacantSince = decision === 'await' ? (this.#vacantSince ?? getMonotonicMs()) : undefined;
    this.#setRemoteLeader(decision === 'follow' ? holder : undefined);

    switch (decision) {
      case 'follow':
        return this.#isConnectedToLeader && lease.expiresAt > now ? lease.expiresAt - now : FAST_POLL_INTERVAL_MS * 2;
      case 'await':
        return isEligible ? FAST_POLL_INTERVAL_MS : RETRY_DELAY_MS;
      case 'resign':
        if (this.#leader)
          await this.#resign(
            isEligible ? 'another controller ranks higher' : node.stopping ? 'it is stopping' : 'it is not healthy',
          );
        else await store.lease.release(lease.epoch);
        return FAST_POLL_INTERVAL_MS;
      default:
        if (this.#leader)
          return Math.min(await this.#leader.runMaintenance(members, now), isolationDeadline - getMonotonicMs());
        // Also when the lease is this node's already, because the response to `acquire` was lost.
        await this.#acquireLease(lease);
        return 0;
    }
  }

  #setRemoteLeader(leader: Member | undefined): void {
    const hasChanged = leader?.incarnation !== this.remoteLeader?.incarnation;
    this.remoteLeader = leader;
    if (hasChanged) this.emit('change');
  }

  async #acquireLease(observedLease: Lease): Promise<void> {
    const { node } = this;
    const sentAt = getMonotonicMs();
    const lease = await node.store.lease.acquire(observedLease, node.membership.incarnation, this.#leaseMs);
    if (!lease) return;
    const leader = new Leader(node, lease.epoch, {
      holdsLease: () => this.#holdsLease(),
      wake: () => this.wake(),
      onFenced: () => this.#leader === leader && this.#endLeadership('another controller has taken over'),
    });
    const renewal = { sentAt, expiresAt: lease.expiresAt };
    this.#opening = leader;
    void this.#runRenewalLoop(leader, renewal);
    try {
      await leader.start();
    } catch (error) {
      leader.stop();
      throw error;
    } finally {
      this.#opening = undefined;
    }
    this.#leader = leader;
    this.#link?.disconnect();
    node.recordEvent('leader', `${node.name} leads, in epoch ${lease.epoch}`);
    this.emit('elected', leader);
    this.#extendDeadline(renewal);
  }

  /** Renews the lease independently of other work, so that a slow operation cannot let it expire. Updates `last`. */
  async #runRenewalLoop(leader: Leader, last: Renewal): Promise<void> {
    const { store, settings } = this.node;
    const renewals = (this.#renewals = new InterruptibleTimer());
    const openingDeadline = last.sentAt + this.#leaseMs * MAX_OPENING_LEASES;
    for (let delayMs = settings.leaderHeartbeat; ;) {
      await renewals.sleep(delayMs);
      if (this.#closed || (this.#leader ?? this.#opening) !== leader) return;
      delayMs = Math.min(RETRY_DELAY_MS, settings.leaderHeartbeat);
      const sentAt = getMonotonicMs();
      if (this.#opening && (sentAt > openingDeadline || !this.node.isHealthy)) continue;
      try {
        const expiresAt = await store.lease.renew(leader.epoch, this.#leaseMs);
        if (expiresAt !== undefined) Object.assign(last, { sentAt, expiresAt });
        delayMs = sentAt + settings.leaderHeartbeat - getMonotonicMs();
        if (this.#leader !== leader) continue;
        if (expiresAt === undefined) return this.#endLeadership('another controller has taken over');
        this.#extendDeadline(last);
      } catch {
        // The next renewal follows after `delayMs`.
      }
    }
  }

  #extendDeadline({ sentAt, expiresAt }: Renewal): void {
    const hadExpired = !this.#holdsLease();
    this.#deadline = sentAt + this.#leaseMs;
    this.#file.writeExpiry(expiresAt);
    clearTimeout(this.#expiryTimer);
    this.#expiryTimer = setTimeout(() => {
      this.#deadline = 0;
      this.node.log.warn('the lease has run out; this controller does nothing as leader until it has renewed it');
      void this.#file.remove();
      this.#notifyChange();
    }, this.#deadline - getMonotonicMs());
    if (hadExpired) this.#notifyChange();
  }

  #notifyChange(): void {
    this.#leader?.onLeaseChange();
    this.emit('change');
  }

  /** Completes in-flight requests, so that no caller sees an error, and releases the lease. */
  async #resign(cause: string): Promise<void> {
    const leader = this.#leader;
    if (!leader) return;
    this.#isHandingOver = true;
    const finishing = Promise.all([leader.resign(), leader.calls.waitUntilIdle()]).then(() => leader.committer.flush());
    await Promise.race([finishing.catch(() => {}), sleep(HANDOVER_TIMEOUT_MS)]);
    await this.#file.remove();
    try {
      await this.node.store.lease.release(leader.epoch);
    } finally {
      this.#endLeadership(cause);
    }
  }

  #endLeadership(cause: string): void {
    const leader = this.#leader;
    this.#leader = undefined;
    this.#isHandingOver = false;
    this.#deadline = 0;
    clearTimeout(this.#expiryTimer);
    this.#renewals.wake();
    if (!leader) return;
    leader.stop();
    void this.#file.remove();
    this.node.recordEvent('resigned', `${this.node.name} no longer leads: ${cause}`);
    this.emit('change');
    this.wake();
  }
}
