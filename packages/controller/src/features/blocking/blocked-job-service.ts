import { isDeepStrictEqual } from 'node:util';
import { InterruptibleTimer } from '@yardmaster/node';
import {
  AGENT_PART,
  parseBlockKey,
  getReleaseCommand,
  RESTORE_HOLD_PROFILE,
  type LeaderMessage,
  type TargetStatus,
} from '@yardmaster/protocol';
import type { StoredJob } from '@yardmaster/store';
import { CircuitBreakers } from './circuit-breakers.ts';
import type { CommitDependencies, LeaderService } from '../../leader-service.ts';

const POLL_INTERVAL_MS = 500;
const IDLE_POLL_INTERVAL_MS = 1000;
const MIN_POLL_INTERVAL_MS = 50;
const RELEASE_BATCH_SIZE = 1000;
const MAX_BATCH_BYTES = 8 * 1024 * 1024;

/**
 * Releases jobs blocked by a switch or an unavailable target. Each poll compares the block keys in use with those that
 * still apply, so it does not matter which node or epoch blocked a job, or whether the block had just been lifted.
 */
export class BlockedJobService implements LeaderService {
  readonly circuitBreakers = new CircuitBreakers();
  #timer = new InterruptibleTimer();
  #blockKeysInUse: string[] = [];
  /** The definition versions behind each target's address when it became unavailable. */
  #addresses = new Map<string, string>();
  /** For each switch that is off, the responses of its profile. */
  #switchedResponses = new Map<string, unknown>();
  /** Switches whose blocked jobs must be replanned, each with the `seq` of the last job released. */
  #replanCursors = new Map<string, { afterSeq: number }>();
  readonly #dependencies: CommitDependencies;
  readonly #broadcast: (message: LeaderMessage) => void;

  constructor(dependencies: CommitDependencies, broadcast: (message: LeaderMessage) => void) {
    this.#dependencies = dependencies;
    this.#broadcast = broadcast;
  }

  async start(signal: AbortSignal): Promise<void> {
    const { store, membership } = this.#dependencies.node;
    for (const blockKey of await store.blocking.listBlockKeys()) {
      if (parseBlockKey(blockKey).host !== undefined) this.circuitBreakers.openBreaker(blockKey, membership.now());
    }
    this.#refreshBlocks();
    signal.addEventListener('abort', () => this.#timer.wake());
    void this.#runLoop(signal);
  }

  handleTargetStatus(status: TargetStatus): void {
    const { node } = this.#dependencies;
    const wasDown = this.circuitBreakers.byBlockKey.has(status.gate);
    if (!this.circuitBreakers.handleTargetStatus(status, node.membership.now())) return;
    const { profile, part } = parseBlockKey(status.gate);
    if (!status.down) node.log.info({ profile }, `the target of the response ${part} of ${profile} is back`);
    else if (!wasDown)
      node.log.warn({ profile }, `the response ${part} of ${profile} is paused: ${status.down.message}`);
    if (wasDown) this.#broadcastOutages();
    else this.#refreshBlocks();
  }

  onCatalogChange(): void {
    this.#refreshBlocks();
  }

  /** Closes the circuit breaker of each target whose address may have changed. */
  #refreshBlocks(): void {
    const { catalog } = this.#dependencies.node;
    const before = this.#addresses;
    const shared = catalog.listDefinitionsAffecting('target');
    this.#addresses = new Map();
    for (const blockKey of this.circuitBreakers.byBlockKey.keys()) {
      const address = [catalog.findDefinition('profile', parseBlockKey(blockKey).profile), ...shared]
        .map((one) => one?.version)
        .join();
      if ((before.get(blockKey) ?? address) === address) this.#addresses.set(blockKey, address);
      else this.circuitBreakers.byBlockKey.delete(blockKey);
    }
    this.#detectChangedResponses();
    this.#broadcastOutages();
  }

  /** After an edit, a job may no longer need the response at whose switch it waits. If it does, it waits there again. */
  #detectChangedResponses(): void {
    const { profiles, switchedOff = [] } = this.#dependencies.node.catalog.current;
    const before = this.#switchedResponses;
    this.#switchedResponses = new Map();
    for (const blockKey of switchedOff) {
      const { profile, part } = parseBlockKey(blockKey);
      if (part === AGENT_PART) continue;
      const responses = profiles.get(profile)?.spec?.responses;
      this.#switchedResponses.set(blockKey, responses);
      if (before.has(blockKey) && !isDeepStrictEqual(before.get(blockKey), responses))
        this.#replanCursors.set(blockKey, { afterSeq: 0 });
    }
  }

  /** Describes `blockKey`. A target's error message may quote job data, so it requires `includeData`. */
  describeBlock(blockKey: string, includeData: boolean): string {
    const { profile, part, host } = parseBlockKey(blockKey);
    if (profile === RESTORE_HOLD_PROFILE)
      return `held after a restore, as it may have been delivered since the backup; "${getReleaseCommand(blockKey)}" releases it`;
    if (part === AGENT_PART) return 'the agent of the profile that claims it is switched off';
    if (host === undefined) return `the response "${part}" is switched off`;
    const message = includeData ? this.circuitBreakers.byBlockKey.get(blockKey)?.message : undefined;
    return `the target of the response "${part}" is down${message ? `: ${message}` : ''}`;
  }

  /** Returns why jobs of `profile` are blocked, or `undefined` if none are. */
  getBlockReason(profile: string, includeData: boolean): string | undefined {
    const blockKey = this.#blockKeysInUse.find((name) => parseBlockKey(name).profile === profile);
    return blockKey && this.describeBlock(blockKey, includeData);
  }

  #broadcastOutages(): void {
    this.#broadcast({ type: 'outages', outages: this.circuitBreakers.list });
    this.#timer.wake();
  }

  async #runLoop(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const delayMs = await this.#runOnce().catch((error: unknown) => {
        this.#dependencies.node.log.debug({ error }, 'releasing blocked jobs failed; retrying at the next poll');
        return POLL_INTERVAL_MS;
      });
      await this.#timer.sleep(delayMs);
    }
  }

  /** Releases unblocked jobs. Returns the delay in milliseconds until the next poll. */
  async #runOnce(): Promise<number> {
    const { store, catalog, membership } = this.#dependencies.node;
    const blockKeysInUse = (this.#blockKeysInUse = await store.blocking.listBlockKeys());
    let delayMs =
      blockKeysInUse.length === 0 && this.circuitBreakers.byBlockKey.size === 0
        ? IDLE_POLL_INTERVAL_MS
        : POLL_INTERVAL_MS;
    for (const blockKey of blockKeysInUse) {
      const outage = this.circuitBreakers.byBlockKey.get(blockKey);
      if (outage ? outage.probeAt > membership.now() : catalog.current.switchedOff?.has(blockKey)) continue;
      const released = await this.#release(blockKey, outage ? 1 : RELEASE_BATCH_SIZE, ([job]) => {
        if (!outage) return;
        // Workers must know that the job is a probe before it is assigned.
        this.circuitBreakers.allowProbe(outage, job!.id, membership.now());
        this.#broadcastOutages();
      });
      if (released > 0) delayMs = 0;
    }
    for (const [blockKey, cursor] of this.#replanCursors) {
      let lastSeq = 0;
      await this.#release(blockKey, RELEASE_BATCH_SIZE, (jobs) => (lastSeq = jobs.at(-1)!.seq), cursor.afterSeq);
      cursor.afterSeq = lastSeq;
      if (lastSeq > 0) delayMs = 0;
      else if (this.#replanCursors.get(blockKey) === cursor) this.#replanCursors.delete(blockKey);
    }
    if (this.circuitBreakers.deleteIdle(blockKeysInUse, membership.now())) this.#broadcastOutages();
    for (const { probeAt } of this.circuitBreakers.byBlockKey.values()) {
      delayMs = Math.min(delayMs, Math.max(MIN_POLL_INTERVAL_MS, probeAt - membership.now()));
    }
    return delayMs;
  }

  #release(blockKey: string, maxJobs: number, before: (jobs: StoredJob[]) => void, afterSeq = 0): Promise<number> {
    const { committer, node } = this.#dependencies;
    return committer.runExclusive(async (write) => {
      const jobs = await node.store.jobs.readBlocked(blockKey, maxJobs, MAX_BATCH_BYTES, afterSeq);
      if (jobs.length === 0) return node.store.blocking.deleteStaleRows(blockKey).then(() => 0);
      before(jobs);
      await write(jobs.length, (commit) => {
        for (const job of jobs) {
          commit.enqueue(job);
          commit.rows.getValues('dropGated').push(job.seq);
        }
      });
      return jobs.length;
    });
  }
}
