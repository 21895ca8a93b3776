import {
  isPresent,
  getErrorMessage,
  getMonotonicMs,
  Mutex,
  type Hello,
  type LeaderMessage,
} from '@yardmaster/protocol';
import { isConnectionRefused } from '@yardmaster/node';
import type { Member } from '@yardmaster/store';
import { adoptOrphans, requeueWorkerJobs, type RequeueDependencies } from './worker-crashes.ts';
import { WorkerLink, type NodeLink, type WorkerLinkDependencies } from './worker-link.ts';
import type { LeaderService } from '../leader-service.ts';

const PROBE_INTERVAL_MS = 100;

/** A worker incarnation that may hold jobs. */
interface WorkerEntry {
  incarnation: string;
  link: WorkerLink | undefined;
  /** When its connection closed, or this epoch began. */
  unlinkedAt: number;
  /** Whether it has reported its assignments to this leader. */
  reported: boolean;
}

interface Dependencies extends WorkerLinkDependencies, RequeueDependencies {
  writer: string;
  onDisconnect: () => void;
}

/** Tracks the workers, and marks nodes as lost that have crashed, frozen or been partitioned. */
export class WorkerRegistry implements LeaderService {
  #workers = new Map<string, WorkerEntry>();
  /** Serializes registrations and removals, since each moves jobs in several steps. */
  #mutex = new Mutex();
  #mayHaveOrphans = true;
  #knownMembers = '';
  #isComplete = false;
  readonly #dependencies: Dependencies;

  constructor(dependencies: Dependencies) {
    this.#dependencies = dependencies;
  }

  /** Every worker of the previous leader has reported or is lost, so no job can be assigned twice. */
  get isComplete(): boolean {
    return (this.#isComplete ||= [...this.#workers.values()].every(({ reported }) => reported));
  }

  async start(): Promise<void> {
    for (const member of await this.#dependencies.node.store.nodes.list()) {
      if (!member.linked || !isPresent(member)) continue;
      this.#workers.set(member.name, {
        incarnation: member.incarnation,
        link: undefined,
        unlinkedAt: getMonotonicMs(),
        reported: false,
      });
    }
  }

  getLink(worker: string): WorkerLink | undefined {
    return this.#workers.get(worker)?.link;
  }

  getLinkByIncarnation(incarnation: string): WorkerLink | undefined {
    return [...this.#workers.values()].find((entry) => entry.incarnation === incarnation)?.link;
  }

  *links(): Iterable<WorkerLink> {
    for (const { link } of this.#workers.values()) if (link) yield link;
  }

  broadcast(message: LeaderMessage): void {
    for (const { link } of this.links()) link.send(message);
  }

  handleHello(link: NodeLink, hello: Hello): void {
    link.onMessage = () => {};
    this.#mutex
      .runExclusive(() => this.#registerWorker(link, hello))
      .catch((error: unknown) => {
        link.send({ type: 'refused', reason: getErrorMessage(error) });
        link.close();
      });
  }

  /** Marks failed `members` as lost. Returns the delay in milliseconds until the next check. */
  checkMembers(members: Member[], readAt: number): Promise<number> {
    return this.#mutex.runExclusive(async () => {
      const { node } = this.#dependencies;
      const others = members.filter(
        (member) => isPresent(member) && member.incarnation !== node.membership.incarnation,
      );
      const results = await Promise.all(others.map((member) => this.#checkLiveness(member, readAt)));
      for (const [index, checkResult] of results.entries())
        if (typeof checkResult === 'string') await this.#markWorkerLost(others[index]!, checkResult);

      for (const [name, { incarnation }] of this.#workers) {
        if (others.some((member) => member.incarnation === incarnation)) continue;
        // The list may be older than this worker's hello.
        const member = await node.store.nodes.find('incarnation', incarnation);
        if (!member || !isPresent(member)) await this.#removeWorker(name, member?.state !== 'left');
      }

      const known = others.map(({ incarnation }) => incarnation).join();
      this.#mayHaveOrphans ||= known !== this.#knownMembers;
      this.#knownMembers = known;
      if (this.#mayHaveOrphans) await adoptOrphans(this.#dependencies);
      this.#mayHaveOrphans = false;
      return Math.min(...results.filter((checkResult) => typeof checkResult === 'number'));
    });
  }

  stop(): void {
    for (const { link } of this.links()) link.close();
  }

  /**
   * Checks the lease of `member` at database time `readAt`. Returns the failure reason, or the milliseconds
   * until the next check.
   */
  async #checkLiveness(member: Member, readAt: number): Promise<string | number> {
    const { membership } = this.#dependencies.node;
    const entry = this.#workers.get(member.name);
    const leaseMs = member.expiresAt - member.heartbeatAt;
    const isUnlinked = entry?.incarnation === member.incarnation && !entry.link;
    const isLate = readAt - member.heartbeatAt > leaseMs / 2;
    const isSuspect = isUnlinked || (isLate && !entry?.link);
    if (isSuspect && (await isConnectionRefused(member))) return 'its process has ended';
    if (membership.connectedMs >= leaseMs) {
      if (readAt >= member.expiresAt) return 'its heartbeats have stopped';
      // A connection that timed out has already been idle for most of a lease.
      const reconnectTimeoutMs = entry?.reported ? leaseMs / 2 : leaseMs;
      if (isUnlinked && getMonotonicMs() - entry.unlinkedAt > reconnectTimeoutMs) return 'it cannot reach the leader';
    }
    return isUnlinked ? PROBE_INTERVAL_MS : Math.max(PROBE_INTERVAL_MS, member.expiresAt - readAt);
  }

  async #markWorkerLost(member: Member, cause: string): Promise<void> {
    const { node, writer } = this.#dependencies;
    const entry = this.#workers.get(member.name);
    const isUnlinked = entry?.incarnation === member.incarnation && !entry.link;
    if (!(await node.store.nodes.markLost(writer, member.incarnation, isUnlinked ? undefined : member.heartbeatAt)))
      return;
    this.#mayHaveOrphans = true;
    node.recordEvent('lost', `${member.name} is lost: ${cause}`, member.name);
    if (entry?.incarnation === member.incarnation) await this.#removeWorker(member.name, true);
  }

  async #removeWorker(name: string, hasCrashed: boolean): Promise<void> {
    const entry = this.#workers.get(name)!;
    this.#unlink(name, entry);
    const count = await requeueWorkerJobs(this.#dependencies, name, hasCrashed);
    this.#workers.delete(name);
    if (count > 0) this.#dependencies.node.log.warn(`${count} jobs of ${name} go to other workers`);
    this.#dependencies.requestDispatch();
  }

  async #registerWorker(link: NodeLink, hello: Hello): Promise<void> {
    const { node, writer } = this.#dependencies;
    const { name, incarnation } = hello;
    const member = await node.store.nodes.markConnected(writer, incarnation);
    if (member?.name !== name) throw new Error("this incarnation is not a member of the leader's cluster");
    if ((this.#workers.get(name)?.incarnation ?? incarnation) !== incarnation) await this.#removeWorker(name, true);

    // A worker that is not registered by now has no assignment from any leader.
    const entry = this.#workers.get(name) ?? { incarnation, link: undefined, unlinkedAt: 0, reported: true };
    this.#workers.set(name, entry);
    this.#unlink(name, entry);
    const workerLink = (entry.link = new WorkerLink(this.#dependencies, link, hello));
    void link.closed.then(() => {
      if (entry.link !== workerLink) return;
      this.#unlink(name, entry);
      this.#dependencies.onDisconnect();
    });
    await workerLink.completeHandshake(member.labels, !entry.reported);
    entry.reported = true;
    this.#dependencies.requestDispatch();
  }

  #unlink(name: string, entry: WorkerEntry): void {
    entry.link?.link.abort();
    entry.link = undefined;
    entry.unlinkedAt = getMonotonicMs();
    const workerState = this.#dependencies.scheduler.workers.get(name);
    if (workerState) workerState.availability = 'away';
  }
}
