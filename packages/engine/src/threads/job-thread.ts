import { MessageChannel, Worker } from 'node:worker_threads';
import { getErrorCode, getErrorMessage, NumberMap, packForThread, unpack } from '@yardmaster/protocol';
import { SharedTaskTable, SLOT_COUNT, type StartCondition } from './shared-task-table.ts';
import { ThreadRpc } from './thread-rpc.ts';
import { createHelperLock, releaseHelperLock } from './helper-threads.ts';
import { createServiceHandlers, type JobServices, type ServiceCalls } from './job-services.ts';
import type {
  Attempt,
  FromThread,
  ResultBatch,
  ThreadData,
  ThreadWork,
  ToThread,
  WorkBatch,
} from './thread-messages.ts';

const MAX_TASK_ID = 2 ** 31 - 1;
/** More would take a node's memory above 300 MB. */
const MAX_THREADS_PER_INPUT = 2;
const HELPER_LOCK = createHelperLock();

export interface ThreadSettings {
  node: string;
  filesRoot: string;
  /** The maximum number of started jobs per profile in one thread. */
  concurrency: number;
  threads: number;
  memoryMb: number;
  services: JobServices;
}

/** A job that is queued or running in the thread pool. */
export interface Task {
  work: ThreadWork;
  onAttempt(attempt: Attempt): void;
  thread: JobThread | undefined;
  taskId: number;
  /** The time that it has run (`spentMs`) and been queued (`waitedMs`) on this thread. */
  spentMs: number;
  waitedMs: number;
  /** The task gets a dedicated thread, because a thread exited while running it. */
  isIsolated: boolean;
}

/**
 * Returns the environment without `YARDMASTER_*`, so that a script cannot print the cluster secret or database password
 * by accident.
 */
export function getThreadEnvironment(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('YARDMASTER_')));
}

/** The main thread's handle on one job thread. */
export class JobThread {
  readonly tasks = new NumberMap<Task>();
  readonly taskTable = new SharedTaskTable();
  readonly ready = Promise.withResolvers<void>();
  isReady = false;
  /** The thread gets no more tasks, and is terminated once its tasks have completed. */
  retired = false;
  /** The profile whose scripts it last ran. */
  lastScriptProfile: string | undefined;
  /** The time without a heartbeat while it has tasks. */
  unresponsiveMs = 0;
  idleMs = 0;
  #worker: Worker;
  #rpc: ThreadRpc<ServiceCalls>;
  #outgoing: [number[], ThreadWork[]] = [[], []];
  #lastTaskId = 0;
  #lastHeartbeat = 0;

  constructor(
    settings: ThreadSettings,
    startCondition: StartCondition,
    onExit: (thread: JobThread, cause: string) => void,
  ) {
    const { port1, port2 } = new MessageChannel();
    const { node, filesRoot, concurrency, threads, memoryMb, services } = settings;
    const limits = { maxOldGenerationSizeMb: memoryMb, maxYoungGenerationSizeMb: 24 };
    const workerData: ThreadData = {
      node,
      filesRoot,
      concurrency,
      taskTable: this.taskTable.memory,
      startCondition: startCondition.memory,
      rpc: port2,
      helperSettings: { threads: Math.min(threads, MAX_THREADS_PER_INPUT), limits, lock: HELPER_LOCK },
    };
    this.#rpc = new ThreadRpc(
      port1,
      createServiceHandlers(services, () => this.#rpc),
    );
    this.#worker = new Worker(new URL('./thread-main.ts', import.meta.url), {
      workerData,
      transferList: [port2],
      env: getThreadEnvironment(),
      resourceLimits: limits,
    });
    const { threadId } = this.#worker;
    let cause = 'ended its thread';
    this.#worker.on('message', (message: FromThread) => this.#receive(message));
    this.#worker.on('error', (error) => {
      const outOfMemory = getErrorCode(error) === 'ERR_WORKER_OUT_OF_MEMORY';
      cause = outOfMemory
        ? `needed more than the ${memoryMb} MB that the setting threadMemory allows`
        : `ended its thread: ${getErrorMessage(error)}`;
    });
    this.#worker.on('exit', () => {
      this.#rpc.close();
      releaseHelperLock(HELPER_LOCK, threadId);
      this.ready.reject(new Error(`a job thread could not start: it ${cause}`));
      onExit(this, cause);
    });
    this.ready.promise.catch(() => {});
  }

  get hasCapacity(): boolean {
    return this.tasks.size < SLOT_COUNT / 2;
  }

  /** Buffers `task` until the next `send`. */
  add(task: Task): void {
    do this.#lastTaskId = (this.#lastTaskId % MAX_TASK_ID) + 1;
    while (!this.taskTable.isFree(this.#lastTaskId));
    this.taskTable.markQueued(this.#lastTaskId);
    this.tasks.set(this.#lastTaskId, task);
    task.thread = this;
    task.taskId = this.#lastTaskId;
    task.spentMs = task.waitedMs = this.idleMs = 0;
    this.#outgoing[0].push(this.#lastTaskId);
    this.#outgoing[1].push(task.work);
  }

  send(clockOffset: number): void {
    if (this.#outgoing[0].length === 0) return;
    const batch = packForThread([...this.#outgoing, clockOffset] satisfies WorkBatch);
    this.#outgoing = [[], []];
    this.#worker.postMessage(batch, [batch]);
  }

  postMessage(message: Exclude<ToThread, ArrayBuffer>): void {
    this.#worker.postMessage(message);
  }

  /** Removes `task` unless it has started, and returns whether it did. */
  withdraw(task: Task): boolean {
    if (!this.taskTable.withdraw(task.taskId)) return false;
    this.removeTask(task);
    return true;
  }

  /** Removes `task`. Any later result for it is ignored. */
  removeTask(task: Task): void {
    this.taskTable.clear(task.taskId);
    this.tasks.delete(task.taskId);
    task.thread = undefined;
  }

  checkHeartbeat(elapsedMs: number): void {
    const { heartbeatCounter } = this.taskTable;
    const isUnresponsive =
      heartbeatCounter === this.#lastHeartbeat && this.isReady && (this.tasks.size > 0 || this.unresponsiveMs > 0);
    this.unresponsiveMs = isUnresponsive ? this.unresponsiveMs + elapsedMs : 0;
    this.#lastHeartbeat = heartbeatCounter;
  }

  async terminate(): Promise<void> {
    await this.#worker.terminate();
  }

  #receive(message: FromThread): void {
    this.unresponsiveMs = 0;
    if (message === 'ready') {
      this.isReady = true;
      return this.ready.resolve();
    }
    const [taskIds, attempts] = unpack<ResultBatch>(Buffer.from(message));
    for (let index = 0; index < taskIds.length; index++) {
      const task = this.tasks.get(taskIds[index]!);
      if (!task) continue;
      this.removeTask(task);
      task.onAttempt(attempts[index]!);
    }
  }
}
