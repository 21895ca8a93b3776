import { isDeepStrictEqual } from 'node:util';
import { getErrorMessage, RESTART_STEP, type Report, type WorkerCapabilities, type Work } from '@yardmaster/protocol';
import type { Catalog, LoadedProfile } from './definitions/catalog.ts';
import { ResponseExecutor, type DeliveryHost } from './delivery/response-executor.ts';
import { createErrorHandlerJob } from './delivery/on-error.ts';
import { listVersions, decodeProgress, type Encryptor } from './delivery/progress.ts';
import { getPinnedVersion } from './delivery/replay-version.ts';
import type { ProfileVersions } from './delivery/resumption.ts';
import { SharedValues } from './delivery/shared-values.ts';
import { listDisabledResponseIds, listSwitchVersions } from './delivery/switch-ids.ts';
import { CircuitBreakerCache } from './delivery/circuit-breaker-cache.ts';
import { setReportError } from './delivery/errors.ts';
import type { JobThread, Task } from './threads/job-thread.ts';
import type { Attempt, ThreadWork } from './threads/thread-messages.ts';
import { ThreadPool, type PoolSettings } from './threads/thread-pool.ts';

const MAX_CACHED_VERSIONS = 32;
/** The number of versions saved since a checkpoint that are matched one at a time. Earlier ones count as one edit. */
const MAX_INTERMEDIATE_VERSIONS = 16;
const LIBRARY_KINDS = ['connections', 'secrets', 'tables', 'modules'] as const;

export interface RunnerSettings
  extends
    PoolSettings,
    Pick<DeliveryHost, 'clusterId' | 'getJobCreatedAt' | 'hasCheckpoint' | 'mayRunAgain' | 'encryptor'> {
  loadVersion(profile: string, version: number): Promise<LoadedProfile | undefined>;
}

/** Records a job's reports, either through the leader or in the worker itself. */
export interface JobReporter {
  /**
   * Resolves once `report` is durable, with false if the name that it reserves is in use. Rejects if the job was
   * revoked.
   */
  progress(report: Report): Promise<boolean>;
  /** Receives the attempt's last report. Not called for a run that was aborted or withdrawn. */
  end(report: Report): void;
}

/** Recurses into children, since the profile that claims a request may have run in its shared source's attempt. */
function encryptReplies(attempt: Attempt, keyring: Encryptor): void {
  if (attempt.secretReply) {
    attempt.detail = {
      ...attempt.detail,
      reply: { sealed: keyring.encrypt('reply', JSON.stringify(attempt.secretReply)) },
    };
    delete attempt.secretReply;
  }
  if (attempt.children) for (const { report } of attempt.children) if (report) encryptReplies(report, keyring);
}

function listIntermediateVersions(from: number, to: number): number[] {
  return Array.from({ length: Math.min(to - from - 1, MAX_INTERMEDIATE_VERSIONS) }, (_, index) => to - 1 - index);
}

/** One attempt of one job: converted in a thread, then delivered from the main thread. */
export class JobRun implements Task {
  thread: JobThread | undefined;
  taskId = 0;
  spentMs = 0;
  waitedMs = 0;
  isIsolated = false;
  #executor: ResponseExecutor | undefined;
  #aborted = false;
  #vars: string | undefined;
  /** Set once the run has returned to a thread to plan further responses, or to acknowledge its input. */
  #startedAt: number | undefined;
  readonly #runner: JobRunner;
  work: ThreadWork;
  readonly #reporter: JobReporter;

  constructor(runner: JobRunner, work: ThreadWork, reporter: JobReporter) {
    this.#runner = runner;
    this.work = work;
    this.#reporter = reporter;
  }

  onAttempt(attempt: Attempt): void {
    if (this.#aborted) return;
    const { failedReport } = this.work;
    // An error in acknowledging, such as a timeout, must not replace the attempt's original error.
    if (failedReport) return this.#end(attempt.error?.message === failedReport.error?.message ? attempt : failedReport);
    if (attempt.error && this.#mayNeedAcknowledgement()) {
      this.#startedAt = attempt.startedAt;
      this.work = { ...this.work, failedReport: attempt };
      return this.#runner.pool.add(this);
    }
    if (this.#startedAt !== undefined) attempt.startedAt = this.#startedAt;
    encryptReplies(attempt, this.#runner.host.encryptor);
    if (!attempt.delivery) return this.#end(attempt);
    this.#vars = attempt.delivery.converted.vars;
    this.#executor = new ResponseExecutor(this.#runner.host, this.work, attempt, (report) =>
      this.#reporter.progress(report),
    );
    void this.#executor.run().then((report) => {
      if (this.#aborted) return;
      if (report.status !== 'progress') return this.#end(report);
      this.#executor = undefined;
      this.#startedAt = report.startedAt;
      this.work = { ...this.work, checkpoint: report.checkpoint };
      void this.#runner.resume(this);
    });
  }

  /** A checkpoint includes the conversion's acknowledgements. A conversion without one may have been interrupted. */
  #mayNeedAcknowledgement(): boolean {
    const { checkpoint, info, versions, profile } = this.work;
    if (checkpoint && checkpoint.step !== RESTART_STEP) return false;
    const pinned = getPinnedVersion(info);
    const spec = pinned ? versions?.[pinned] : this.#runner.host.catalog.profiles.get(profile)?.spec;
    return spec?.acknowledge !== undefined && (versions !== undefined || !info?.replay?.version);
  }

  #end(report: Report): void {
    if (report.status === 'failed') {
      const { work } = this;
      const vars = this.#vars ?? work.info?.vars;
      const failed = vars === undefined ? work : { ...work, info: { ...work.info, vars } };
      const child = createErrorHandlerJob(this.#runner.host.catalog, failed, report.error!, report.endedAt);
      if (child) report.children = [...(report.children ?? []), child];
    }
    this.#reporter.end(report);
  }

  get aborted(): boolean {
    return this.#aborted;
  }

  /** Withdraws the job if it has not started, and returns whether it did. */
  withdraw(): boolean {
    return !this.#executor && this.#startedAt === undefined && this.#runner.pool.withdraw(this);
  }

  abort(): void {
    this.#aborted = true;
    if (this.#executor) this.#executor.abort();
    else this.#runner.pool.abort(this);
  }
}

/** Runs the jobs of one worker. */
export class JobRunner {
  readonly pool: ThreadPool;
  readonly host: DeliveryHost;
  #settings: RunnerSettings;
  #versions = new Map<string, Promise<LoadedProfile | undefined>>();

  constructor(settings: RunnerSettings, catalog: Catalog, traits: WorkerCapabilities) {
    this.#settings = settings;
    this.pool = new ThreadPool(settings, catalog, traits);
    this.host = {
      ...settings,
      catalog,
      libraryRevision: catalog.revision,
      traits,
      shared: new SharedValues(),
      circuitBreakers: new CircuitBreakerCache(),
    };
  }

  load(catalog: Catalog, traits: WorkerCapabilities): void {
    const isLibraryChanged = LIBRARY_KINDS.some((kind) => !isDeepStrictEqual(catalog[kind], this.host.catalog[kind]));
    if (isLibraryChanged) this.host.libraryRevision = catalog.revision;
    Object.assign(this.host, { catalog, traits });
    this.pool.load(catalog, traits);
  }

  start(work: Work, reporter: JobReporter): JobRun {
    const run = new JobRun(this, work, reporter);
    if (work.checkpoint || work.info?.replay?.version) void this.resume(run);
    else this.pool.add(run);
    return run;
  }

  async close(): Promise<void> {
    await Promise.all([this.pool.close(), this.host.shared.close()]);
  }

  /** Loads the profile versions that the checkpoint or replay of `run` refers to, and then queues it in the pool. */
  async resume(run: JobRun): Promise<void> {
    const { profile, checkpoint, info } = run.work;
    const { profiles, switchedOff = [] } = this.host.catalog;
    const current = profiles.get(profile);
    const replayed = info?.replay?.version;
    const progress = checkpoint && decodeProgress(checkpoint);
    const required = [...(progress ? listVersions(progress) : []), ...(replayed ? [replayed] : [])];
    const intermediate =
      progress && current && !getPinnedVersion(info) ? listIntermediateVersions(progress.version, current.version) : [];
    const switchVersions = replayed ? listSwitchVersions(listDisabledResponseIds(switchedOff, profile)) : [];
    try {
      const versions: ProfileVersions = {};
      for (const version of new Set([...required, ...intermediate, ...switchVersions])) {
        const { spec, loadError } =
          (version === current?.version ? current : await this.#loadVersion(profile, version)) ?? {};
        if (spec) versions[version] = spec;
        else if (required.includes(version))
          throw new Error(loadError ?? `the profile "${profile}" has no version ${version}`);
      }
      run.work = { ...run.work, versions };
      if (!run.aborted) this.pool.add(run);
    } catch (error) {
      this.#fail(run, required[0]!, error);
    }
  }

  #fail(run: JobRun, version: number, error: unknown): void {
    const rule = this.host.catalog.profiles.get(run.work.profile)?.spec?.retry;
    const retry = rule && { rule, attempt: (run.work.attempts ?? 0) + 1 };
    const now = this.#settings.now();
    const report: Report = { status: 'failed', version, startedAt: now, endedAt: now };
    run.onAttempt(setReportError(report, { kind: 'system', message: getErrorMessage(error) }, retry));
  }

  /** Cached, since a bulk replay requests one version thousands of times. */
  #loadVersion(profile: string, version: number): Promise<LoadedProfile | undefined> {
    const key = `${profile} ${version}`;
    let loading = this.#versions.get(key);
    if (!loading) {
      if (this.#versions.size >= MAX_CACHED_VERSIONS) this.#versions.clear();
      this.#versions.set(key, (loading = this.#settings.loadVersion(profile, version)));
      loading.catch(() => this.#versions.delete(key));
    }
    return loading;
  }
}
