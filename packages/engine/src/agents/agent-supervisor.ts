import { setTimeout as sleep } from 'node:timers/promises';
import { agents, type AgentContext } from '@yardmaster/connectors';
import { redactText } from '@yardmaster/formats';
import { AGENT_PART, getBackoffMs, getErrorMessage } from '@yardmaster/protocol';
import { type Catalog, isPartDisabled } from '../definitions/catalog.ts';
import { resolveAgentOptions } from '../conversion/options.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import { getAgentsUpstreamOfArchive } from './file-loops.ts';

/** An agent that has run this long without an error counts as recovered. */
const RECOVERY_PERIOD_MS = 5000;
const STOP_GRACE_MS = 5000;

export interface AgentHost {
  createContext(profile: string): Omit<AgentContext, 'profile' | 'signal' | 'problem'>;
  /** Called when the error of the agent of `profile` changes. `message` is `null` once it is cleared. */
  onAgentError(profile: string, message: string | null): void;
}

interface RunningAgent {
  /** The agent restarts when this changes. */
  fingerprint: string;
  startedAt: number;
  stop: AbortController;
  stopped: Promise<unknown>;
}

function getAgentFingerprint(spec: ProfileSpec, catalog: Catalog): string {
  try {
    return JSON.stringify([spec.agent?.type, resolveAgentOptions(spec, catalog)]);
  } catch (error) {
    return getErrorMessage(error);
  }
}

/** Runs the agent of every enabled profile, and restarts it with a backoff when it fails. */
export class AgentSupervisor {
  readonly errors = new Map<string, { message: string; since: number }>();
  #running = new Map<string, RunningAgent>();
  /** The latest catalog. An agent keeps running while other profiles change. */
  #catalog: Catalog | undefined;
  #stopping: Promise<unknown> = Promise.resolve();
  readonly #host: AgentHost;

  constructor(host: AgentHost) {
    this.#host = host;
  }

  /**
   * Starts and stops agents to match `catalog`; `undefined` stops all. Resolves once the outdated agents have stopped.
   */
  async reconcileAgents(catalog: Catalog | undefined): Promise<void> {
    this.#catalog = catalog;
    const stopping: Promise<unknown>[] = [];
    for (const name of new Set([...this.#running.keys(), ...(catalog?.profiles.keys() ?? [])])) {
      const { spec, policy } = catalog?.profiles.get(name) ?? {};
      const shouldRun =
        policy?.enabled &&
        !spec?.claim &&
        !isPartDisabled(catalog!, name, AGENT_PART) &&
        agents.some(({ type }) => type === spec?.agent?.type);
      const fingerprint = shouldRun ? getAgentFingerprint(spec!, catalog!) : '';
      const previous = this.#running.get(name);
      if ((previous?.fingerprint ?? '') === fingerprint) continue;

      previous?.stop.abort();
      const previousStopped = previous
        ? Promise.race([previous.stopped, sleep(STOP_GRACE_MS, undefined, { ref: false })])
        : Promise.resolve();
      stopping.push(previousStopped);
      this.#setAgentError(name, null);
      const stop = new AbortController();
      const stopped = shouldRun
        ? previousStopped.then(() => this.#runWithRestarts(name, spec!, catalog!, stop.signal))
        : previousStopped;
      this.#running.set(name, { fingerprint, startedAt: performance.now(), stop, stopped });
    }
    this.#stopping = Promise.all([this.#stopping, ...stopping]).then(() => {});
    await Promise.all(stopping);
  }

  /** Resolves once every aborted agent has stopped. */
  async waitUntilStopped(): Promise<void> {
    await this.#stopping;
  }

  /** Whether the agent of `profile` was started at least `durationMs` ago, and has no error. */
  hasRunFor(profile: string, durationMs: number): boolean {
    const running = this.#running.get(profile);
    return !!running?.fingerprint && performance.now() - running.startedAt >= durationMs && !this.errors.has(profile);
  }

  async #runWithRestarts(profile: string, spec: ProfileSpec, catalog: Catalog, signal: AbortSignal): Promise<void> {
    const agent = agents.find(({ type }) => type === spec.agent?.type)!;
    let recoveryTimer: NodeJS.Timeout | undefined;
    let failureCount = 0;
    const setError = (message: string | null): void => {
      clearTimeout(recoveryTimer);
      if (message === null) failureCount = 0;
      if (!signal.aborted) this.#setAgentError(profile, message && redactText(message));
    };
    while (!signal.aborted) {
      try {
        if (failureCount > 0) recoveryTimer = setTimeout(() => setError(null), RECOVERY_PERIOD_MS).unref();
        await agent.run(resolveAgentOptions(spec, catalog), {
          ...this.#host.createContext(profile),
          profile,
          signal,
          problem: setError,
          getUpstreamAgents: () => getAgentsUpstreamOfArchive(this.#catalog ?? catalog, profile),
        });
      } catch (error) {
        setError(getErrorMessage(error));
      }
      await sleep(getBackoffMs(++failureCount, 250, 30_000), undefined, { signal }).catch(() => {});
    }
    clearTimeout(recoveryTimer);
  }

  #setAgentError(profile: string, message: string | null): void {
    const previous = this.errors.get(profile);
    if ((previous?.message ?? null) === message) return;
    if (message === null) this.errors.delete(profile);
    else this.errors.set(profile, { message, since: previous?.since ?? this.#host.createContext(profile).now() });
    this.#host.onAgentError(profile, message);
  }
}
