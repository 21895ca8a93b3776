import { statfs } from 'node:fs/promises';
import type { IntakeView } from '@yardmaster/api';
import { getErrorMessage, RequestError, type NodeRole } from '@yardmaster/protocol';
import type { Commit, Store } from '@yardmaster/store';
import type { Settings } from '../config/settings.ts';
import type { Log } from '../log.ts';

/** The members of `Node` that admission control uses. */
interface AdmissionContext {
  name: string;
  role: NodeRole;
  settings: Settings;
  log: Log;
  store: Store;
}

const MEASURE_INTERVAL_MS = 1000;
const MB = 1024 * 1024;
/** Hysteresis: input resumes at this fraction of a limit, so that agents do not stop and start with every job. */
const RESUME_RATIO = 0.9;

type Limits = Pick<Settings, 'maxBacklog' | 'minFreeDisk' | 'maxDatabase'>;
type Cause = NonNullable<IntakeView['refusal']>['cause'];

/**
 * Rejects input while the backlog, disk or database limit is exceeded. Measures once a second and counts this node's
 * commits in between, so a check needs no I/O. Workers read the leader's limits from the database.
 */
export class AdmissionControl {
  /** The error for new input while a limit is exceeded. */
  rejection: RequestError | undefined;
  onChange = (): void => {};
  #node: AdmissionContext;
  #limits: Limits;
  #cause: Cause | undefined;
  #backlog = 0;
  #addedSinceQuery = 0;
  #freeMb = Infinity;
  #databaseMb = 0;
  #measuredAt = -Infinity;
  #measuring: Promise<void> | undefined;

  constructor(node: AdmissionContext) {
    this.#node = node;
    this.#limits = node.settings;
  }

  get view(): IntakeView {
    const { rejection } = this;
    const { maxBacklog, minFreeDisk, maxDatabase } = this.#limits;
    return {
      refusal: rejection ? { status: rejection.status, cause: this.#cause!, message: rejection.message } : null,
      backlog: { jobs: this.#backlog, most: maxBacklog },
      disk: { freeMb: this.#freeMb, leastMb: minFreeDisk },
      database: maxDatabase ? { sizeMb: this.#databaseMb, mostMb: maxDatabase } : null,
    };
  }

  /** Stores this controller's limits as the cluster's. */
  async publishLimits(): Promise<void> {
    const { maxBacklog, minFreeDisk, maxDatabase } = this.#node.settings;
    await this.#node.store.metadata.set('limits', JSON.stringify({ maxBacklog, minFreeDisk, maxDatabase }));
    await this.#measure();
  }

  /** Clears the rejection. Call this when the node no longer accepts input, and so stops measuring. */
  reset(): void {
    this.#cause = this.rejection = undefined;
  }

  /**
   * Measures, unless the last measurement is recent. Never rejects: on a database error, the previous state remains.
   */
  async refresh(): Promise<void> {
    if (performance.now() - this.#measuredAt < MEASURE_INTERVAL_MS / 2) return;
    await (this.#measuring ??= this.#measure()
      .catch((error: unknown) => this.#node.log.debug(`cannot measure backlog and disk: ${getErrorMessage(error)}`))
      .finally(() => (this.#measuring = undefined)));
  }

  countCommit({ rows }: Commit): void {
    for (const { open } of rows.jobCounts.values()) {
      this.#backlog += open;
      this.#addedSinceQuery += open;
    }
    this.#evaluateLimits();
  }

  /** Throws while a limit is exceeded, unless `uniqueKey` already has a job, whose id the sender must still receive. */
  async assertAdmissible(uniqueKey: string | undefined): Promise<void> {
    const { rejection } = this;
    if (
      rejection &&
      (uniqueKey === undefined || !(await this.#node.store.jobs.findUniqueKeyOwners([uniqueKey])).has(uniqueKey))
    )
      throw rejection;
  }

  /**
   * Yields `chunks`, and throws once the disk or database limit is reached. A full backlog does not abort an upload.
   */
  async *abortWhenStorageFull(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of chunks) {
      if (this.rejection?.status === 503) throw this.rejection;
      yield chunk;
    }
  }

  async #measure(): Promise<void> {
    const { store, settings, role } = this.#node;
    this.#measuredAt = performance.now();
    const published = role === 'worker' ? await store.metadata.read('limits') : undefined;
    if (published) this.#limits = JSON.parse(published) as Limits;
    const { bavail, bsize } = await statfs(settings.data);
    this.#freeMb = Math.floor((bavail * bsize) / MB);
    if (this.#limits.maxDatabase) this.#databaseMb = Math.ceil((await store.usage.getUsedBytes()) / MB);
    this.#addedSinceQuery = 0;
    this.#backlog = (await store.usage.countBacklog()) + Math.max(0, this.#addedSinceQuery);
    this.#evaluateLimits();
  }

  #evaluateLimits(): void {
    const { maxBacklog, minFreeDisk, maxDatabase } = this.#limits;
    const getThresholdRatio = (cause: Cause): number => (this.#cause === cause ? RESUME_RATIO : 1);
    let cause: Cause | undefined;
    if (this.#freeMb * getThresholdRatio('disk') < minFreeDisk) cause = 'disk';
    else if (this.#databaseMb >= (maxDatabase || Infinity) * getThresholdRatio('database')) cause = 'database';
    else if (this.#backlog >= maxBacklog * getThresholdRatio('backlog')) cause = 'backlog';
    if (cause === this.#cause) return;
    const { name, log } = this.#node;
    const reasons = {
      disk: `the disk of ${name} has reached its reserve of ${minFreeDisk} MB (the setting minFreeDisk)`,
      database: `the database has reached ${maxDatabase} MB (the setting maxDatabase)`,
      backlog: `the backlog has reached ${maxBacklog} jobs (the setting maxBacklog)`,
    };
    this.#cause = cause;
    this.rejection =
      cause && new RequestError(cause === 'backlog' ? 429 : 503, `no input is taken for now: ${reasons[cause]}`);
    if (this.rejection) log.warn(this.rejection.message);
    else log.info('input is taken again');
    this.onChange();
  }
}
