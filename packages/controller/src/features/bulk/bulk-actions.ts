import { randomUUID } from 'node:crypto';
import type { BulkProgress, BulkRequest } from '@yardmaster/api';
import { sleepUnlessAborted } from '@yardmaster/connectors';
import { getBackoffMs, getErrorMessage, Mutex, RequestError } from '@yardmaster/protocol';
import { createNotFoundError } from '../../http/problems.ts';
import { toIsoString } from '../../http/times.ts';
import { createBulkQuery, countBulk, findNextBatch, type CountDependencies } from './query.ts';
import { BulkReplay, type StepCounts } from './replay.ts';
import type { CommitDependencies, LeaderService } from '../../leader-service.ts';
import type { RetryOptions, RetryResult } from '../jobs/retry-jobs.ts';

const MAX_CONCURRENT_ACTIONS = 4;
const RETAINED_ACTIONS = 50;
const MAX_ATTEMPTS = 20;

interface Dependencies extends CommitDependencies, CountDependencies {
  writer: string;
  signal: AbortSignal;
  cancel: (ids: string[]) => Promise<string[]>;
  retry: (ids: string[], options: RetryOptions) => Promise<RetryResult>;
  dismiss: (numbers: number[], author: string, note: string | undefined) => Promise<number>;
}

interface Run {
  bulk: BulkProgress;
  cursor?: number | undefined;
}

/** Returns the function that processes one batch. It is idempotent. */
function createStepRunner({ store, cancel, retry, dismiss }: Dependencies, bulk: BulkProgress, replay: BulkReplay) {
  return async (numbers: number[]): Promise<StepCounts> => {
    const { action, author, note, force, filter } = bulk;
    if (action === 'dismiss') return { changed: await dismiss(numbers, author, note), unconfirmed: 0 };
    const ids = (await store.history.readRows(numbers, new Map())).map(({ id }) => id);
    if (action === 'replay') return replay.replayBatch(ids);
    if (action === 'cancel') return { changed: (await cancel(ids)).length, unconfirmed: 0 };
    const { retriedIds, reasons } = await retry(ids, { force, includesDismissed: filter.resolved === 'true' });
    return { changed: retriedIds.length, unconfirmed: reasons.length };
  };
}

/** Retries `operation` with backoff, up to `MAX_ATTEMPTS` times, to survive a database outage. */
async function withRetries<T>({ signal }: Dependencies, operation: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await operation();
    } catch (error) {
      if (error instanceof RequestError || signal.aborted || attempt === MAX_ATTEMPTS) throw error;
      await sleepUnlessAborted(getBackoffMs(attempt, 250, 5000), signal);
    }
  }
}

/**
 * Runs actions on all jobs that match a filter. Progress is saved after each batch, and the next leader resumes
 * from it.
 */
export class BulkActions implements LeaderService {
  #runs: Run[] = [];
  #loaded: Promise<void> = Promise.resolve();
  #saveMutex = new Mutex();
  readonly #dependencies: Dependencies;

  constructor(dependencies: Dependencies) {
    this.#dependencies = dependencies;
  }

  start(): void {
    const dependencies = this.#dependencies;
    this.#loaded = withRetries(dependencies, () => dependencies.store.bulk.list()).then((states) => {
      this.#runs = states.map((state) => JSON.parse(state) as Run);
      for (const run of this.#runs) if (run.bulk.endedAt === null) void this.#run(run);
    });
    // `list` rethrows the error.
    this.#loaded.catch(() => {});
  }

  /** Newest first. */
  async list(): Promise<BulkProgress[]> {
    await this.#loaded;
    return this.#runs.map(({ bulk }) => bulk);
  }

  async find(id: string): Promise<BulkProgress> {
    return (await this.#find(id)).bulk;
  }

  async startAction(request: BulkRequest, author: string): Promise<BulkProgress> {
    const total = await countBulk(this.#dependencies, request);
    if ((await this.list()).filter(({ state }) => state === 'running').length >= MAX_CONCURRENT_ACTIONS) {
      throw new RequestError(
        429,
        `${MAX_CONCURRENT_ACTIONS} bulk actions are running; wait for one to end, or stop it`,
      );
    }
    const bulk: BulkProgress = {
      ...request,
      id: randomUUID(),
      state: 'running',
      total,
      changed: 0,
      skipped: 0,
      error: null,
      author,
      startedAt: toIsoString(this.#dependencies.now()),
      endedAt: null,
    };
    const run = { bulk };
    await this.#save(run);
    this.#runs = [run, ...this.#runs.filter(({ bulk }, index) => index < RETAINED_ACTIONS || bulk.state === 'running')];
    void this.#run(run);
    return bulk;
  }

  async stopAction(id: string): Promise<BulkProgress> {
    const run = await this.#find(id);
    if (run.bulk.state === 'running') run.bulk.state = 'stopped';
    await this.#save(run);
    return run.bulk;
  }

  async #find(id: string): Promise<Run> {
    await this.#loaded;
    const found = this.#runs.find(({ bulk }) => bulk.id === id);
    if (!found) throw createNotFoundError('bulk action', id);
    return found;
  }

  /** Saves are serialized, so that an older state never overwrites a newer one. */
  #save(run: Run): Promise<void> {
    const { store, writer } = this.#dependencies;
    const { id, startedAt, endedAt } = run.bulk;
    const row = {
      id,
      started_at: Date.parse(startedAt),
      running: endedAt ? 0 : 1,
      state: JSON.stringify(run),
    } as const;
    return this.#saveMutex.runExclusive(() => store.bulk.save(writer, row));
  }

  async #run(run: Run): Promise<void> {
    const dependencies = this.#dependencies;
    const { bulk } = run;
    const step = createStepRunner(dependencies, bulk, new BulkReplay(dependencies, bulk));
    const isRunning = (): boolean => bulk.state === 'running';
    try {
      // Excludes jobs created after the action started.
      const query = createBulkQuery(bulk, Date.parse(bulk.startedAt));
      while (isRunning()) {
        // Cancelling starts at the end of the queue, away from the workers. The others keep the jobs' order.
        const found = await withRetries(dependencies, () =>
          findNextBatch(dependencies, query, run.cursor, bulk.action !== 'cancel'),
        );
        if (!isRunning()) break;
        const { changed, unconfirmed } = await withRetries(dependencies, () => step(found.numbers));
        bulk.changed += changed;
        if (!isRunning()) break;
        bulk.skipped += found.numbers.length - changed;
        if (unconfirmed > 0) bulk.unconfirmed = (bulk.unconfirmed ?? 0) + unconfirmed;
        run.cursor = found.next;
        if (found.next === undefined) bulk.state = 'done';
        else await withRetries(dependencies, () => this.#save(run));
      }
    } catch (error) {
      if (dependencies.signal.aborted) return;
      if (isRunning()) Object.assign(bulk, { state: 'failed', error: getErrorMessage(error) });
    }
    bulk.endedAt = toIsoString(dependencies.now());
    await withRetries(dependencies, () => this.#save(run)).catch(() => {});
  }
}
