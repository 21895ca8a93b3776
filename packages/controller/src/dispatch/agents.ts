import { mergeProcessedFileKeys } from '@yardmaster/connectors';
import { AgentSupervisor, getSharedSourceName, type Catalog } from '@yardmaster/engine';
import { INLINE_PAYLOAD_BYTES } from '@yardmaster/protocol';
import { hashIdempotencyKey } from '@yardmaster/store';
import type { Node } from '@yardmaster/node';
import { submitInput } from './intake.ts';
import type { CommitDependencies, LeaderService } from '../leader-service.ts';

/** Files left in their directory must not be ingested again when a profile gains or loses `claim`. */
function getPreviousConsumers({ profiles }: Catalog, profile: string): string[] {
  const { spec, candidateProfiles } = profiles.get(profile) ?? {};
  return spec?.agent?.after === 'leave' ? (candidateProfiles ?? [getSharedSourceName(spec.agent)!]) : [];
}

/** The inputs and cursors of its agents are fenced by the leader's epoch. */
function createAgentSupervisor(dependencies: CommitDependencies): AgentSupervisor {
  const { node, committer } = dependencies;
  const { store, log } = node;
  return new AgentSupervisor({
    createContext: (profile) => ({
      filesRoot: node.settings.files,
      now: node.membership.now,
      async submit({ body, ...rest }) {
        // No await before a small body is added, so that jobs keep the order of the calls.
        const isSmall = body instanceof Uint8Array && body.length <= INLINE_PAYLOAD_BYTES;
        const input = isSmall ? body : await store.payloads.write(body instanceof Uint8Array ? [body] : body);
        return submitInput(dependencies, { ...rest, profile, input });
      },
      async taken(keys) {
        const consumers = [profile, ...getPreviousConsumers(node.catalog.current, profile)];
        const claims = keys.map((key) => consumers.map((consumer) => hashIdempotencyKey(consumer, key)));
        const holders = await store.jobs.findUniqueKeyOwners(claims.flat());
        return new Set(keys.filter((_, index) => claims[index]!.some((claim) => holders.has(claim))));
      },
      async loadCursor() {
        const consumers = [profile, ...getPreviousConsumers(node.catalog.current, profile)];
        const cursors = await Promise.all(consumers.map((consumer) => store.jobs.readCursor(consumer)));
        return cursors.length === 1 ? cursors[0] : mergeProcessedFileKeys(cursors);
      },
      saveCursor: (cursor) =>
        new Promise((written, failed) =>
          committer.add({
            sequenceCount: 0,
            bytes: 0,
            write: (commit) => commit.setCursor(profile, cursor),
            onWritten: written,
            onFailed: failed,
          }),
        ),
    }),
    onAgentError(profile, message) {
      if (message === null) log.info({ profile }, `the agent of ${profile} has no problem any more`);
      else log.error({ profile }, `the agent of ${profile} has a problem: ${message}`);
    },
  });
}

/** Runs the agents while `canRun` returns true and admission control accepts input. */
export class AgentService implements LeaderService {
  readonly supervisor: AgentSupervisor;
  #isRunning = false;
  readonly #node: Node;
  readonly #canRun: () => boolean;

  constructor(dependencies: CommitDependencies, canRun: () => boolean) {
    this.supervisor = createAgentSupervisor(dependencies);
    this.#node = dependencies.node;
    this.#canRun = canRun;
  }

  start(): void {
    this.#node.admissionControl.onChange = () => this.reconcile();
  }

  /** Starts or stops the agents. Call it whenever the result of `canRun` may have changed. */
  reconcile(): void {
    const { admissionControl, catalog } = this.#node;
    const shouldRun = this.#canRun() && !admissionControl.rejection;
    if (shouldRun !== this.#isRunning) void this.supervisor.reconcileAgents(shouldRun ? catalog.current : undefined);
    this.#isRunning = shouldRun;
  }

  onCatalogChange(): void {
    if (this.#isRunning) void this.supervisor.reconcileAgents(this.#node.catalog.current);
  }

  async resign(): Promise<void> {
    this.#isRunning = false;
    await this.supervisor.reconcileAgents(undefined);
  }
}
