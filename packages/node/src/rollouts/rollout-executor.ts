import { setTimeout as sleep } from 'node:timers/promises';
import { runCommand } from '@yardmaster/engine';
import { getErrorMessage, type NodeRole } from '@yardmaster/protocol';
import type { Rollout, RolloutStepOutcome, Store } from '@yardmaster/store';
import type { Settings } from '../config/settings.ts';
import type { CatalogSync } from '../definitions/catalog-sync.ts';
import type { Log } from '../log.ts';
import type { Membership } from '../membership/membership.ts';

/** The members of `Node` that rollout steps use. */
interface RolloutContext {
  name: string;
  role: NodeRole;
  settings: Settings;
  log: Log;
  store: Store;
  membership: Membership;
  catalog: CatalogSync;
  stopping: boolean;
  exitRequested: PromiseWithResolvers<'restart' | Error>;
}

const RETRY_DELAY_MS = 250;

/** Executes this node's rollout steps: restarts the node, or runs a command once and reports its outcome. */
export class RolloutExecutor {
  /** Never pruned, since an in-flight query result may still list a step that has just ended. */
  #startedRolloutIds = new Set<number>();
  #running = new Set<Promise<void>>();
  private readonly node: RolloutContext;

  constructor(node: RolloutContext) {
    this.node = node;
    node.membership.on('heartbeat', ({ hasRolloutStep }) => {
      if (hasRolloutStep && !node.stopping) this.#track(this.#claimAndRunSteps());
    });
  }

  /** Resolves once the commands that run here have been reported. */
  async waitForSteps(): Promise<void> {
    await Promise.all(this.#running);
  }

  #track(work: Promise<void>): void {
    const tracked = work
      .catch((error: unknown) => this.node.log.debug(`cannot claim a rollout step yet: ${getErrorMessage(error)}`))
      .finally(() => this.#running.delete(tracked));
    this.#running.add(tracked);
  }

  async #claimAndRunSteps(): Promise<void> {
    const { store, name, membership } = this.node;
    const ids = await store.rollouts.claimRolloutSteps(name, membership.incarnation);
    await Promise.all(
      ids.map(async (id) => {
        if (this.#startedRolloutIds.has(id)) return;
        const [rollout] = await store.rollouts.list({ id });
        if (!rollout || this.#startedRolloutIds.has(id)) return;
        this.#startedRolloutIds.add(id);
        if (rollout.command === null) return this.node.exitRequested.resolve('restart');
        const outcome = await this.#runCommand(rollout, rollout.command).catch((error: unknown) => ({
          error: getErrorMessage(error),
        }));
        await this.#reportOutcome(id, outcome);
      }),
    );
  }

  async #runCommand({ version, args, timeoutMs }: Rollout, module: string): Promise<RolloutStepOutcome> {
    const { store, catalog, name, role, settings } = this.node;
    // Every node runs the version that was current when the rollout started, even if the module is saved again
    // meanwhile.
    const saved = await store.definitions.findVersion('module', module, version);
    if (!saved) return { error: `version ${version} of the module "${module}" is gone` };
    const { tables, modules, secrets } = catalog.current;
    const library = { tables, secrets, modules: new Map(modules).set(module, saved.source) };
    const node = { name, role, labels: role === 'worker' ? settings.labels : [], files: settings.files };
    return runCommand({ module, library, args, node }, timeoutMs);
  }

  async #reportOutcome(id: number, outcome: RolloutStepOutcome): Promise<void> {
    const { node } = this;
    for (; ; await sleep(RETRY_DELAY_MS)) {
      try {
        return await node.store.rollouts.reportStepOutcome(id, node.name, outcome);
      } catch (error) {
        if (node.stopping) throw error;
      }
    }
  }
}
