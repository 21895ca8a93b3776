import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import type { SharedTaskTable } from './shared-task-table.ts';

const LINGER_MS = 1000;

/**
 * Keeps `runningTaskId` correct across a script's awaits and timers, so that a blocked thread or an uncaught error is
 * attributed to the right job. It slows every promise, so it is enabled only while scripts run.
 */
export class ScriptTracker {
  #owner = new AsyncLocalStorage<number>();
  #hook: ReturnType<typeof createHook>;
  #scriptCount = 0;
  #lingerTimer = setTimeout(() => this.#disableIfIdle(), LINGER_MS).unref();

  constructor(taskTable: SharedTaskTable) {
    this.#hook = createHook({ before: () => (taskTable.runningTaskId = this.#owner.getStore() ?? 0) });
  }

  get taskId(): number | undefined {
    return this.#owner.getStore();
  }

  /** The caller must call `finish` when the job has ended. */
  start<T>(taskId: number, operation: () => T): T {
    this.#scriptCount++;
    this.#hook.enable();
    return this.#owner.run(taskId, operation);
  }

  /** Starts a job without a script, which must be distinguished from concurrent scripts. */
  runWithoutScript<T>(taskId: number, operation: () => T): T {
    return this.#isEnabled ? this.#owner.run(taskId, operation) : operation();
  }

  finish(): void {
    this.#scriptCount--;
    this.#isLingering = true;
    this.#lingerTimer.refresh();
  }

  #isLingering = false;

  get #isEnabled(): boolean {
    return this.#scriptCount > 0 || this.#isLingering;
  }

  #disableIfIdle(): void {
    this.#isLingering = false;
    if (this.#isEnabled) return;
    this.#hook.disable();
    this.#owner.disable();
  }
}
