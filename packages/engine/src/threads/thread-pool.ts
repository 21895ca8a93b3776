import { isStored, getMonotonicMs, type JobError, type WorkerCapabilities } from '@yardmaster/protocol';
import ms from 'ms';
import type { Catalog } from '../definitions/catalog.ts';
import { setReportError } from '../delivery/errors.ts';
import { StartCondition } from './shared-task-table.ts';
import { JobThread, type Task, type ThreadSettings } from './job-thread.ts';

const MONITOR_INTERVAL_MS = 50;
/** A thread without a heartbeat for this long is blocked by one job, and its other tasks are requeued. */
const STALL_TIMEOUT_MS = 200;
/** Tasks that have been queued for this long are rebalanced to another thread. */
const REBALANCE_DELAY_MS = 200;
/** Below this share of a core per thread, the machine is CPU-bound, and another thread would only add overhead. */
const MIN_CORE_SHARE = 0.7;
const RUNAWAY_TIMEOUT_MS = 1000;
/** A started task that another profile's job has blocked for this long is run again on another thread. */
const BLOCKED_TIMEOUT_MS = 3000;
const IDLE_TIMEOUT_MS = 10_000;
/** The number of stalled or retired threads allowed in addition to those that accept tasks. */
const MAX_EXTRA_THREADS = 4;

export interface PoolSettings extends ThreadSettings {
  /** The database's clock. */
  now(): number;
}

/**
 * A worker's job threads. The pool starts with one and grows when tasks queue up. A job that exceeds its time or memory
 * limit is the only one to fail: its thread is replaced, and the other jobs on it run again.
 */
export class ThreadPool {
  #settings: PoolSettings;
  #startCondition = new StartCondition();
  #threads: JobThread[] = [];
  #waiting: Task[] = [];
  #setup: { catalog: Catalog; traits: WorkerCapabilities };
  #isAssignScheduled = false;
  #monitorTimer: NodeJS.Timeout | undefined;
  #monitoredAt = 0;
  #cpu = process.cpuUsage();
  /** Moving average of the number of cores that this process uses. */
  #cores = 0;

  constructor(settings: PoolSettings, catalog: Catalog, traits: WorkerCapabilities) {
    this.#settings = settings;
    this.#setup = { catalog, traits };
  }

  warmUp(): Promise<void> {
    return this.#spawn().ready.promise;
  }

  load(catalog: Catalog, traits: WorkerCapabilities): void {
    this.#setup = { catalog, traits };
    for (const thread of this.#threads) thread.postMessage(this.#setup);
  }

  /** After this call, no job starts on a revision below `revision`, or after the monotonic time `leaseUntil`. */
  setStartCondition(revision: number, leaseUntil: number): void {
    this.#startCondition.set(revision, leaseUntil);
    for (const thread of this.#threads) if (thread.tasks.size > 0) thread.postMessage('wake');
  }

  add(task: Task): void {
    this.#waiting.push(task);
    if (this.#isAssignScheduled) return;
    this.#isAssignScheduled = true;
    setImmediate(() => this.#assignTasks());
  }

  /** Removes `task` unless it has started, and returns whether it did. */
  withdraw(task: Task): boolean {
    if (task.thread) return task.thread.withdraw(task);
    const index = this.#waiting.lastIndexOf(task);
    if (index >= 0) this.#waiting.splice(index, 1);
    return index >= 0;
  }

  /** Stops `task`, whether queued or running. A script can only be stopped by terminating its thread. */
  abort(task: Task): void {
    const { thread } = task;
    if (this.withdraw(task) || !thread) return;
    thread.removeTask(task);
    if (this.#isCheapToRerun(task) && thread.unresponsiveMs < STALL_TIMEOUT_MS) return;
    thread.retired = true;
    this.#requeueUnstarted(thread, Infinity);
  }

  async close(): Promise<void> {
    clearInterval(this.#monitorTimer);
    this.#waiting = [];
    await Promise.all(this.#threads.splice(0).map((thread) => thread.terminate()));
  }

  #spawn(): JobThread {
    const thread = new JobThread(this.#settings, this.#startCondition, (exited, cause) =>
      this.#handleThreadExit(exited, cause),
    );
    thread.postMessage(this.#setup);
    this.#threads.push(thread);
    return thread;
  }

  #assignTasks(): void {
    this.#isAssignScheduled = false;
    const usable = this.#getUsableThreads();
    const occupied = new Map<string, Set<JobThread>>();
    const tasks = this.#waiting;
    this.#waiting = [];
    for (const task of tasks) {
      const thread = this.#selectThread(task, usable, occupied);
      if (thread) thread.add(task);
      else this.#waiting.push(task);
    }
    const clockOffset = this.#settings.now() - getMonotonicMs();
    for (const thread of this.#threads) thread.send(clockOffset);
    if (this.#monitorTimer || tasks.length === 0) return;
    this.#monitoredAt = getMonotonicMs();
    this.#cpu = process.cpuUsage();
    this.#monitorTimer = setInterval(() => this.#monitorThreads(), MONITOR_INTERVAL_MS).unref();
  }

  #getUsableThreads(): JobThread[] {
    return this.#threads.filter((thread) => !thread.retired && thread.unresponsiveMs < STALL_TIMEOUT_MS);
  }

  /** Scripts of different profiles get different threads if possible, so that one cannot block another. */
  #selectThread(task: Task, usable: JobThread[], occupied: Map<string, Set<JobThread>>): JobThread | undefined {
    const maySpawn = this.#threads.length < this.#settings.threads + MAX_EXTRA_THREADS;
    if (task.isIsolated) {
      // At the thread limit, use an idle thread instead.
      const idle = usable.findIndex(({ tasks }) => tasks.size === 0);
      const thread = maySpawn ? this.#spawn() : idle < 0 ? undefined : usable.splice(idle, 1)[0];
      return thread && Object.assign(thread, { retired: true });
    }

    const { profile } = task.work;
    const runsCode = this.#runsCode(task);
    // One profile's scripts never get every thread, since they might all block.
    const profileThreads = runsCode ? (occupied.get(profile) ?? this.#getProfileThreads(profile)) : undefined;
    const isConfined = profileThreads !== undefined && profileThreads.size > this.#settings.threads;
    if (isConfined) usable = usable.filter((thread) => profileThreads.has(thread));
    const isForeign = (thread: JobThread): boolean =>
      runsCode && thread.tasks.size > 0 && (thread.lastScriptProfile ?? profile) !== profile;
    const rank = (thread: JobThread): number => thread.tasks.size + (isForeign(thread) ? 1e6 : 0);
    let best: JobThread | undefined;
    for (const thread of usable) if (thread.hasCapacity && (!best || rank(thread) < rank(best))) best = thread;
    if (
      maySpawn &&
      !isConfined &&
      (usable.length === 0 || (best && isForeign(best) && usable.length < this.#settings.threads))
    ) {
      usable.push((best = this.#spawn()));
    }
    if (best && runsCode) best.lastScriptProfile = profile;
    if (profileThreads) occupied.set(profile, best ? profileThreads.add(best) : profileThreads);
    return best;
  }

  /** Returns the threads that jobs of `profile` occupy or may block. */
  #getProfileThreads(profile: string): Set<JobThread> {
    const occupies = ({ retired, unresponsiveMs, tasks }: JobThread): boolean =>
      (!retired || unresponsiveMs >= STALL_TIMEOUT_MS) &&
      [...tasks.values()].some(({ work }) => work.profile === profile);
    return new Set(this.#threads.filter(occupies));
  }

  #monitorThreads(): void {
    const now = getMonotonicMs();
    // Time during which this process was suspended is not charged to any job.
    const elapsedMs = Math.min(now - this.#monitoredAt, MONITOR_INTERVAL_MS * 3);
    this.#updateCoreUsage(now - this.#monitoredAt);
    this.#monitoredAt = now;
    const isStartBlocked = !this.#startCondition.allowsStart(this.#setup.catalog.revision);
    for (const thread of this.#threads.slice()) {
      thread.checkHeartbeat(elapsedMs);
      const longestWait = this.#updateTaskTimes(thread, elapsedMs, isStartBlocked);
      const isStalled = thread.unresponsiveMs >= STALL_TIMEOUT_MS;
      const { runningTaskId } = thread.taskTable;
      if (isStalled) this.#requeueBlockedTasks(thread, runningTaskId);
      else if (longestWait > REBALANCE_DELAY_MS && thread.isReady) this.#rebalance(thread);

      const runsNoJob = !thread.tasks.has(runningTaskId) && (runningTaskId !== 0 || thread.tasks.size === 0);
      if (thread.tasks.size === 0) thread.idleMs += elapsedMs;
      const isSpare = thread.idleMs > IDLE_TIMEOUT_MS && this.#threads.length > 1;
      const isRunaway = runsNoJob && thread.unresponsiveMs >= (thread.retired ? STALL_TIMEOUT_MS : RUNAWAY_TIMEOUT_MS);
      if (isSpare || isRunaway || (thread.retired && thread.tasks.size === 0)) this.#replace(thread);
    }
    if (this.#waiting.length > 0) this.#assignTasks();
    else if (
      this.#threads.length <= 1 &&
      this.#threads.every((thread) => thread.idleMs > RUNAWAY_TIMEOUT_MS && thread.unresponsiveMs === 0)
    ) {
      this.#monitorTimer = void clearInterval(this.#monitorTimer);
    }
  }

  #updateCoreUsage(elapsedMs: number): void {
    const { user, system } = process.cpuUsage(this.#cpu);
    this.#cpu = process.cpuUsage();
    this.#cores += ((user + system) / 1000 / Math.max(elapsedMs, MONITOR_INTERVAL_MS) - this.#cores) / 3;
  }

  /** Adds `elapsedMs` to each task, fails those that exceed their timeout, and returns the longest queue time. */
  #updateTaskTimes(thread: JobThread, elapsedMs: number, isStartBlocked: boolean): number {
    const blockingTask = thread.unresponsiveMs > 0 ? thread.taskTable.runningTaskId : 0;
    let longestWait = 0;
    for (const task of thread.tasks.values()) {
      if (!thread.taskTable.hasStarted(task.taskId)) {
        if (!isStartBlocked) longestWait = Math.max(longestWait, (task.waitedMs += elapsedMs));
      } else if (blockingTask === 0 || blockingTask === task.taskId) {
        task.spentMs += elapsedMs;
        const timeout = this.#getProfile(task)?.spec?.timeout ?? Infinity;
        if (task.spentMs <= timeout + MONITOR_INTERVAL_MS) continue;
        this.abort(task);
        this.#fail(task, 'timeout', `was stopped at its timeout of ${ms(timeout)}`);
      }
    }
    return longestWait;
  }

  /**
   * Requeues the tasks that are blocked behind task `running`. Those without side effects are rerun even if they have
   * started.
   */
  #requeueBlockedTasks(thread: JobThread, running: number): void {
    const blockingProfile = thread.tasks.get(running)?.work.profile;

    this.#requeueUnstarted(thread, Infinity);
    for (const task of thread.tasks.values()) {
      if (running === 0 || task.taskId === running) continue;
      if (!this.#isCheapToRerun(task)) {
        if (thread.unresponsiveMs < BLOCKED_TIMEOUT_MS || task.work.profile === blockingProfile) continue;
        // Its first run is still on this thread, and ends when the thread is terminated.
        thread.retired = true;
      }
      thread.removeTask(task);
      this.add(task);
    }
  }

  #rebalance(busy: JobThread): void {
    const usable = this.#getUsableThreads();
    if (usable.every((thread) => thread.tasks.size > 0)) {
      // A script may block its thread without using a core.
      const isStarved = busy.lastScriptProfile === undefined && this.#cores < usable.length * MIN_CORE_SHARE;
      if (isStarved || usable.length >= this.#settings.threads) return;
      this.#spawn();
    }
    this.#requeueUnstarted(busy, Math.ceil(busy.tasks.size / 2));
  }

  #requeueUnstarted(thread: JobThread, maxCount: number): void {
    const withdrawn: Task[] = [];
    for (const task of [...thread.tasks.values()].reverse())
      if (withdrawn.length < maxCount && thread.withdraw(task)) withdrawn.push(task);
    for (const task of withdrawn.reverse()) this.add(task);
  }

  #replace(thread: JobThread): void {
    this.#threads.splice(this.#threads.indexOf(thread), 1);
    void thread.terminate();
    for (const task of thread.tasks.values()) {
      thread.removeTask(task);
      this.#waiting.push(task);
    }
  }

  /** Isolates the task that was running. A task fails only once its dedicated thread has also exited. */
  #handleThreadExit(thread: JobThread, cause: string): void {
    if (!this.#threads.includes(thread)) return;
    const running = thread.tasks.get(thread.taskTable.runningTaskId);
    for (const task of thread.tasks.values()) {
      if (task.isIsolated && thread.isReady) {
        thread.removeTask(task);
        this.#fail(task, 'profile', cause);
      } else {
        task.isIsolated ||= running ? task === running : thread.taskTable.hasStarted(task.taskId);
      }
    }
    this.#replace(thread);
  }

  #fail(task: Task, kind: JobError['kind'], cause: string): void {
    const endedAt = this.#settings.now();
    const version = this.#getProfile(task)?.version ?? 0;
    const message = `${task.work.info?.name ?? 'input'}: the job ${cause}`;
    task.onAttempt(
      setReportError(
        { status: 'failed', version, startedAt: endedAt - Math.round(task.spentMs), endedAt },
        { kind, message },
      ),
    );
  }

  #getProfile({ work }: Task) {
    return this.#setup.catalog.profiles.get(work.profile);
  }

  #runsCode(task: Task): boolean {
    return this.#getProfile(task)?.runsCode === true;
  }

  #isCheapToRerun(task: Task): boolean {
    return !this.#runsCode(task) && !isStored(task.work.input);
  }
}
