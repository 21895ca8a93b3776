import { sleepUnlessAborted } from '@yardmaster/connectors';
import { findListeningAgent, type AgentSupervisor } from '@yardmaster/engine';
import { InterruptibleTimer, ErrorState, type Node } from '@yardmaster/node';
import { getErrorMessage, getMonotonicMs } from '@yardmaster/protocol';
import { ChainRemover, JOBS_PER_STEP } from './chain-remover.ts';
import { toDurationMs, RetentionPolicies } from './policies.ts';
import type { LeaderService } from '../../leader-service.ts';

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const RUN_INTERVAL_MS = 1000;
const ERROR_RETRY_DELAY_MS = 10_000;
/** The minimum lifetime of an idempotency key, even if its job is removed sooner. */
const MIN_IDEMPOTENCY_KEY_TTL_MS = 7 * DAY_MS;
/** The maximum fraction of time spent scanning retained jobs. */
const MAX_SCAN_TIME_RATIO = 1 / 50;
/** The delay after a step equals its duration, or up to this multiple while jobs are being written. */
const MAX_DELAY_FACTOR = 12;
/** The key of the pass that belongs to no profile. */
const GLOBAL_PASS = '';

/** One retention pass. It yields after each step. */
type Pass = AsyncGenerator<void>;

/** Runs one retention pass per profile. Passes advance round-robin, with a delay after each step. */
export class RetentionService implements LeaderService {
  readonly policies: RetentionPolicies;
  readonly remover: ChainRemover;
  cleanedAt: number | undefined;
  problem: string | undefined;
  #passes = new Map<string, Pass>();
  /** When each profile's last pass ended, and how long it spent on jobs that stay. */
  #last = new Map<string, { at: number; scanMs: number }>();
  #timer = new InterruptibleTimer();
  #isTriggered = false;
  #hasRemoved = false;
  #lastGlobalPassAt = -Infinity;
  readonly #node: Node;
  readonly #writer: string;
  readonly #agents: Pick<AgentSupervisor, 'hasRunFor'>;
  readonly #isBusy: () => boolean;

  constructor(node: Node, writer: string, agents: Pick<AgentSupervisor, 'hasRunFor'>, isBusy: () => boolean) {
    this.#node = node;
    this.#writer = writer;
    this.#agents = agents;
    this.#isBusy = isBusy;
    this.policies = new RetentionPolicies(node);
    this.remover = new ChainRemover(node, writer, this.policies);
  }

  get isCleaning(): boolean {
    return this.#isTriggered || this.#hasRemoved || this.#passes.size > 0;
  }

  /** Restarts all passes immediately. */
  triggerRun(): void {
    this.#isTriggered = true;
    this.#timer.wake();
  }

  start(signal: AbortSignal): void {
    void this.#runLoop(signal);
  }

  async #runLoop(signal: AbortSignal): Promise<void> {
    const errorState = new ErrorState(this.#node.log, 'the clean-up works again');
    signal.addEventListener('abort', () => this.#timer.wake());
    while (!signal.aborted) {
      try {
        await this.#startPasses();
        await this.#runPasses(signal);
        this.problem = void errorState.clear();
        if (!this.isCleaning) await this.#timer.sleep(RUN_INTERVAL_MS);
      } catch (error) {
        if (signal.aborted) return;
        errorState.set((this.problem = `the clean-up failed, and will try again: ${getErrorMessage(error)}`));
        await this.#timer.sleep(ERROR_RETRY_DELAY_MS);
      }
    }
  }

  async #startPasses(): Promise<void> {
    const isTriggered = this.#isTriggered;
    for (const profile of (await this.#node.store.activity.countByProfile()).keys()) {
      const { at, scanMs } = this.#last.get(profile) ?? { at: -Infinity, scanMs: 0 };
      const { payloads } = await this.policies.getPolicy(profile);
      const isDue = getMonotonicMs() - at >= Math.max(Math.min(payloads / 10, HOUR_MS), scanMs / MAX_SCAN_TIME_RATIO);
      if (isTriggered || (isDue && !this.#passes.has(profile)))
        this.#passes.set(profile, this.#runProfilePass(profile));
    }
    const isGlobalPassDue = isTriggered || this.#hasRemoved || getMonotonicMs() - this.#lastGlobalPassAt >= HOUR_MS;
    if (isGlobalPassDue && !this.#passes.has(GLOBAL_PASS)) this.#passes.set(GLOBAL_PASS, this.#runGlobalPass());
    if (isTriggered) this.#isTriggered = false;
  }

  /** Runs for `RUN_INTERVAL_MS`, or until all passes have ended. */
  async #runPasses(signal: AbortSignal): Promise<void> {
    const endAt = getMonotonicMs() + RUN_INTERVAL_MS;
    // A map's iteration also reaches what is added to it meanwhile.
    for (const [name, pass] of this.#passes) {
      const startedAt = getMonotonicMs();
      if (signal.aborted || startedAt > endAt) return;
      const { done } = await pass.next();
      this.#passes.delete(name);
      if (!done) this.#passes.set(name, pass);
      if (!this.isCleaning) this.cleanedAt = this.#node.membership.now();
      const tookMs = getMonotonicMs() - startedAt;
      let delayCount = 0;
      do await sleepUnlessAborted(tookMs, signal);
      while (++delayCount < MAX_DELAY_FACTOR && this.#isBusy());
    }
  }

  async *#runProfilePass(profile: string): Pass {
    const { store, membership } = this.#node;
    const retainedRoots = new Set<number>();
    let scanMs = 0;
    for (let after = 0, hasMore = true; hasMore;) {
      const startedAt = getMonotonicMs();
      const policy = await this.policies.getPolicy(profile);
      const now = membership.now();
      const jobs = await store.retentionReader.listJobsAfter(profile, after, JOBS_PER_STEP);
      const old = jobs.filter((job) => job.createdAt + (job.hasPayloads ? policy.payloads : policy.jobs) <= now);
      const roots = [...new Set(old.map(({ chain }) => chain))].filter((root) => !retainedRoots.has(root));
      let hasRemoved = false;
      for await (const _ of this.remover.removeExpired(roots, retainedRoots)) {
        hasRemoved = this.#hasRemoved = true;
        yield;
      }
      if (!hasRemoved) scanMs += getMonotonicMs() - startedAt;
      hasMore = jobs.length === JOBS_PER_STEP && jobs.at(-1)!.createdAt + policy.payloads <= now;
      after = jobs.at(-1)?.seq ?? after;
      yield;
    }
    while (
      (await this.#canDeleteIdempotencyKeys(profile)) &&
      (await store.retentionWriter.deleteIdempotencyKeys(
        this.#writer,
        profile,
        membership.now() - MIN_IDEMPOTENCY_KEY_TTL_MS,
      ))
    ) {
      yield;
    }
    this.#last.set(profile, { at: getMonotonicMs(), scanMs });
  }

  /**
   * Input that stays at its source is known by its key for as long as the profile leaves it there. Input that could
   * not be removed is noted in its agent's cursor, which an agent that has been running is sure to have saved.
   */
  async #canDeleteIdempotencyKeys(profile: string): Promise<boolean> {
    const agent = (await this.policies.getPolicy(profile)).spec?.agent;
    if (!agent || findListeningAgent(agent)) return true;
    return agent.after !== 'leave' && this.#agents.hasRunFor(profile, HOUR_MS);
  }

  /** Deletes unreferenced payloads, trims the logs and shrinks the database. */
  async *#runGlobalPass(): Pass {
    const { store, settings, membership } = this.#node;
    this.#lastGlobalPassAt = getMonotonicMs();
    this.#hasRemoved = false;
    while (await store.payloads.sweep()) yield;
    while (await store.retentionWriter.trimLogs(this.#writer, membership.now() - toDurationMs(settings.keepAudit)))
      yield;
    while (await store.retentionWriter.vacuum()) yield;
  }
}
