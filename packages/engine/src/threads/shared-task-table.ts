import { getMonotonicMs } from '@yardmaster/protocol';

export const SLOT_COUNT = 16_384;
const RUNNING_INDEX = SLOT_COUNT;
const HEARTBEAT_INDEX = SLOT_COUNT + 1;

/**
 * Task states in shared memory, through which the main thread can monitor a job thread and withdraw tasks even while
 * that thread is blocked. A task's slot contains its id while it is queued, and the negated id once it has started.
 */
export class SharedTaskTable {
  #cells: Int32Array;
  readonly memory;

  constructor(memory = new SharedArrayBuffer((SLOT_COUNT + 2) * 4)) {
    this.memory = memory;
    this.#cells = new Int32Array(memory);
  }

  isFree(taskId: number): boolean {
    return this.#cells[taskId % SLOT_COUNT] === 0;
  }

  markQueued(taskId: number): void {
    this.#cells[taskId % SLOT_COUNT] = taskId;
  }

  clear(taskId: number): void {
    Atomics.store(this.#cells, taskId % SLOT_COUNT, 0);
  }

  /** Of `start` and `withdraw`, only the first succeeds. */
  start(taskId: number): boolean {
    return Atomics.compareExchange(this.#cells, taskId % SLOT_COUNT, taskId, -taskId) === taskId;
  }

  withdraw(taskId: number): boolean {
    return Atomics.compareExchange(this.#cells, taskId % SLOT_COUNT, taskId, 0) === taskId;
  }

  hasStarted(taskId: number): boolean {
    return Atomics.load(this.#cells, taskId % SLOT_COUNT) === -taskId;
  }

  /** The id of the task whose code is on the thread's stack, or 0. */
  get runningTaskId(): number {
    return Atomics.load(this.#cells, RUNNING_INDEX);
  }

  set runningTaskId(taskId: number) {
    this.#cells[RUNNING_INDEX] = taskId;
  }

  /** Keeps changing while the thread has tasks and its event loop is not blocked. */
  get heartbeatCounter(): number {
    return Atomics.load(this.#cells, HEARTBEAT_INDEX);
  }

  incrementHeartbeat(): void {
    this.#cells[HEARTBEAT_INDEX]!++;
  }
}

/**
 * The shared condition for starting a job: the worker's lease is valid, and the thread has the latest known revision.
 */
export class StartCondition {
  #cells: Float64Array;
  readonly memory;

  constructor(memory = new SharedArrayBuffer(16)) {
    this.memory = memory;
    this.#cells = new Float64Array(memory);
  }

  set(revision: number, leaseUntil: number): void {
    this.#cells[0] = revision;
    this.#cells[1] = leaseUntil;
  }

  allowsStart(revision: number): boolean {
    return revision >= this.#cells[0]! && getMonotonicMs() < this.#cells[1]!;
  }
}
