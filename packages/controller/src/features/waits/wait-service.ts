import { ErrorState } from '@yardmaster/node';
import { getErrorMessage, getMonotonicMs } from '@yardmaster/protocol';
import type { PendingWork } from '@yardmaster/store';
import { checkWaits } from './checks.ts';
import { BackgroundTask } from '../../dispatch/background-task.ts';
import { OrderingKeyResolver, type KeyResolverDependencies } from '../ordering/key-resolver.ts';
import { ScopeCompletionService } from './scope-completion.ts';
import type { LeaderService } from '../../leader-service.ts';

/** Commits and workers send notifications, so a poll finds work only after an error. */
const POLL_INTERVAL_MS = 2500;

/**
 * Resumes jobs that wait for a key, a split, a task or a message. It holds no state that a later leader needs:
 * each run reads the due rows from the database, and writes the result in one commit.
 */
export class WaitService implements LeaderService {
  #keyResolver: OrderingKeyResolver;
  #tasks: Record<keyof PendingWork, BackgroundTask>;
  #nextCheck: NodeJS.Timeout | undefined;
  #polledAt = -Infinity;
  readonly #dependencies: KeyResolverDependencies;

  constructor(dependencies: KeyResolverDependencies) {
    this.#dependencies = dependencies;
    const scopeCompletion = new ScopeCompletionService(dependencies);
    this.#keyResolver = new OrderingKeyResolver(dependencies);
    this.#tasks = {
      turns: this.#createTask('orderBy keys', () => this.#keyResolver.runOnce()),
      scopes: this.#createTask('the ends of chains', () => scopeCompletion.runOnce()),
      waits: this.#createTask('tasks and messages', () => this.#check()),
    };
  }

  handlePendingWork({ turns, scopes, waits }: PendingWork): void {
    if (turns) this.#tasks.turns.wake();
    if (scopes) this.#tasks.scopes.wake();
    if (waits) this.#tasks.waits.wake();
  }

  /** Polls every `POLL_INTERVAL_MS`, to recover from lost notifications and failed runs. */
  runMaintenance(): void {
    this.#keyResolver.warmUp();
    if (getMonotonicMs() - this.#polledAt >= POLL_INTERVAL_MS) this.poll();
  }

  /** Checks for work written by other nodes. */
  poll(): void {
    this.#polledAt = getMonotonicMs();
    this.handlePendingWork({ turns: true, scopes: true, waits: true });
  }

  resign(): void {
    for (const task of Object.values(this.#tasks)) task.close();
    clearTimeout(this.#nextCheck);
    this.#keyResolver.close();
  }

  async #check(): Promise<boolean> {
    const inMs = (await checkWaits(this.#dependencies)) - this.#dependencies.node.membership.now();
    clearTimeout(this.#nextCheck);
    // A later check needs no timer, since a poll precedes it.
    if (inMs > 0 && inMs < 5000) this.#nextCheck = setTimeout(() => this.#tasks.waits.wake(), inMs).unref();
    return inMs <= 0;
  }

  #createTask(subject: string, runOnce: () => Promise<boolean>): BackgroundTask {
    const errorState = new ErrorState(this.#dependencies.node.log, `${subject} are being processed again`);
    return new BackgroundTask(
      async () => {
        const hasMore = await runOnce();
        errorState.clear();
        return hasMore;
      },
      (error) => errorState.set(`cannot process ${subject}, and keeps trying: ${getErrorMessage(error)}`),
    );
  }
}
