// A fake of the job threads. Conversions are real, and the seed determines their duration.
import { AttemptExecutor } from '../../packages/engine/src/threads/attempt-executor.ts';
import { computeOrderingKeys } from '../../packages/engine/src/threads/ordering-keys.ts';
import { simulator } from './simulator.ts';

interface Task {
  work: never;
  onAttempt(attempt: unknown): void;
}

const MAX_CONCURRENT_TASKS = 4;

export class AuthoringThread {
  #closeCount = 0;

  async call(name: string, ...values: Parameters<typeof computeOrderingKeys>) {
    if (name !== 'computeOrderingKeys') throw new Error(`the call ${name} needs a fake`);
    const closeCount = this.#closeCount;
    await simulator.sleep(simulator.sampleLatency() + simulator.random.pick([0, 300]));
    if (this.#closeCount > closeCount) throw new Error('the thread was closed');
    // Passes a library on every call, since all simulated leaders share this module.
    return computeOrderingKeys(values[0], values[1], values[2], { tables: new Map(), modules: new Map() });
  }

  close() {
    this.#closeCount++;
  }
}

export class ThreadPool {
  #attempts!: AttemptExecutor;
  #waiting: Task[] = [];
  #running = new Set<Task>();
  #startCondition = { revision: 0, leaseUntil: 0 };
  readonly #settings: { node: string; filesRoot: string; now(): number };

  constructor(settings: { node: string; filesRoot: string; now(): number }, catalog: never, traits: never) {
    this.#settings = settings;
    this.load(catalog, traits);
  }

  async warmUp() {}

  async close() {
    this.#waiting = [];
    this.#running.clear();
  }

  load(catalog: never, traits: never) {
    const { node, filesRoot } = this.#settings;
    const clockOffset = this.#settings.now() - performance.now();
    this.#attempts = new AttemptExecutor(catalog, traits, { node, filesRoot, clockOffset } as never);
    this.#startNext();
  }

  setStartCondition(revision: number, leaseUntil: number) {
    this.#startCondition = { revision, leaseUntil };
    this.#startNext();
  }

  add(task: Task) {
    this.#waiting.push(task);
    this.#startNext();
  }

  withdraw(task: Task) {
    const index = this.#waiting.indexOf(task);
    return index >= 0 && this.#waiting.splice(index, 1).length > 0;
  }

  abort(task: Task) {
    if (!this.withdraw(task)) this.#running.delete(task);
    this.#startNext();
  }

  #startNext() {
    const { revision, leaseUntil } = this.#startCondition;
    if (this.#attempts.catalog.revision < revision || performance.now() >= leaseUntil) return;
    while (this.#waiting.length > 0 && this.#running.size < MAX_CONCURRENT_TASKS)
      void this.#run(this.#waiting.shift()!);
  }

  async #run(task: Task) {
    this.#running.add(task);
    const attempt = await this.#attempts.run(task.work);
    await simulator.sleep(simulator.sampleLatency() + simulator.random.pick([0, 0, 0, 10, 80]));
    if (this.#running.delete(task)) task.onAttempt(attempt);
    this.#startNext();
  }
}
