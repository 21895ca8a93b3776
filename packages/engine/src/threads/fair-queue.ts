import { isStored } from '@yardmaster/protocol';
import type { ThreadWork } from './thread-messages.ts';

/** Each large job keeps several chunks in memory, and more of them would only share the same core. */
const MAX_CONCURRENT_LARGE_JOBS = 2;
/** Every nth dequeue ignores priority, so that a low priority is delayed but never starved. */
const FAIRNESS_PERIOD = 8;

export interface QueuedTask {
  taskId: number;
  work: ThreadWork;
}

interface Queue {
  waiting: QueuedTask[];
  nextIndex: number;
  runningCount: number;
  priority: number;
  lastScheduledSequence: number;
}

/** Selects a thread's next job round-robin among profiles, so that no job waits for another profile's backlog. */
export class FairQueue {
  #queues = new Map<string, Queue>();
  #largeJobCount = 0;
  #sequence = 0;
  /** No queue has a higher priority. */
  #maxPriority = -Infinity;
  readonly #concurrency: number;

  constructor(concurrency: number) {
    this.#concurrency = concurrency;
  }

  get isIdle(): boolean {
    return this.#queues.size === 0;
  }

  add(job: QueuedTask, priority: number): void {
    let queue = this.#queues.get(job.work.profile);
    if (!queue)
      this.#queues.set(
        job.work.profile,
        (queue = { waiting: [], nextIndex: 0, runningCount: 0, priority, lastScheduledSequence: 0 }),
      );
    this.#maxPriority = this.#queues.size === 1 ? priority : Math.max(this.#maxPriority, priority);
    queue.priority = priority;
    queue.waiting.push(job);
  }

  /** The caller must call `finish` for the returned task. */
  dequeue(): QueuedTask | undefined {
    const weight = this.#sequence % FAIRNESS_PERIOD === 0 ? 0 : 1;
    let best: Queue | undefined;
    for (const queue of this.#queues.values()) {
      const head = queue.waiting[queue.nextIndex];
      if (!head || queue.runningCount >= this.#concurrency) continue;
      if (this.#largeJobCount >= MAX_CONCURRENT_LARGE_JOBS && isStored(head.work.input)) continue;
      if (
        !best ||
        ((queue.priority - best.priority) * weight || best.lastScheduledSequence - queue.lastScheduledSequence) > 0
      )
        best = queue;
      if (best.lastScheduledSequence === 0 && best.priority === this.#maxPriority) break;
    }
    if (!best) return undefined;
    const job = best.waiting[best.nextIndex++]!;
    if (best.nextIndex * 2 >= best.waiting.length) {
      best.waiting = best.waiting.slice(best.nextIndex);
      best.nextIndex = 0;
    }
    best.runningCount++;
    best.lastScheduledSequence = ++this.#sequence;
    if (isStored(job.work.input)) this.#largeJobCount++;
    return job;
  }

  finish({ work }: QueuedTask): void {
    const queue = this.#queues.get(work.profile)!;
    if (isStored(work.input)) this.#largeJobCount--;
    if (--queue.runningCount === 0 && queue.waiting.length === 0) this.#queues.delete(work.profile);
  }
}
