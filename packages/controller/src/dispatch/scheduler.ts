import { NumberMap, isEligibleWorker, type SchedulingPolicy, type WorkerCapabilities } from '@yardmaster/protocol';
import { ProfileQueue, QUARANTINE_CRASH_COUNT, type Schedulable } from './profile-queue.ts';

/** The approximate run time of the short jobs that a worker's credits cover. */
const PREFETCH_MS = 50;
const BYTES_PER_CREDIT = 8 * 1024;
/** The maximum number of jobs that one profile assigns to one worker per round. */
const MAX_JOBS_PER_ROUND = 256;
const STEADY_JOBS = 32;
/** Unstarted jobs are recalled from a worker that has been busy this long while another is idle. */
const RECALL_AFTER_MS = 150;

export interface WorkerCapacity extends WorkerCapabilities {
  name: string;
  /** The maximum number of assigned short jobs per profile. The limit across all profiles is twice this. */
  credits: number;
  /** The maximum number of assigned slow jobs per profile. */
  concurrency: number;
}

/** `finishing` takes only the jobs of its own chains. `away` takes none, but its chains wait for it. */
export type Availability = 'active' | 'finishing' | 'away' | 'drained';

export interface WorkerState extends WorkerCapacity {
  availability: Availability;
  jobs: number;
  load: number;
  loads: Map<string, number>;
  /** The load of executed jobs whose reports are not yet committed. Their credits are already reused. */
  uncommittedLoad: number;
  quarantinedCount: number;
  lastScheduledSequence: number;
  /** The time at which the worker became busy, or of the last recall. */
  busySince: number;
}

export interface ActiveAssignment<Job extends Schedulable> {
  job: Job;
  workerState: WorkerState;
  profileQueue: ProfileQueue<Job>;
  token: number;
  weight: number;
  uncommittedLoad?: number;
  since: number;
}

export interface Dispatch<Job> {
  batches: { worker: string; token: number; jobs: Job[] }[];
  /** The time of the next dispatch pass if no event occurs. */
  wakeAt: number;
}

/** Decides which worker runs which job. It is pure: events in, decisions out, and no clock, socket or SQL. */
export class Scheduler<Job extends Schedulable> {
  readonly workers = new Map<string, WorkerState>();
  /** By position. */
  readonly assignments = new NumberMap<ActiveAssignment<Job>>();
  readonly profileQueues = new Map<string, ProfileQueue<Job>>();
  readyBytes = 0;
  #nonEmptyQueues = new Set<ProfileQueue<Job>>();
  #scheduleSequence = 0;
  #batches = 0;
  readonly #epoch: number;
  readonly #getPolicy: (profile: string) => SchedulingPolicy;
  readonly #getJobBytes: (job: Job) => number;

  constructor(epoch: number, getPolicy: (profile: string) => SchedulingPolicy, getJobBytes: (job: Job) => number) {
    this.#epoch = epoch;
    this.#getPolicy = getPolicy;
    this.#getJobBytes = getJobBytes;
  }

  refreshPolicies(): void {
    for (const profileQueue of this.profileQueues.values()) profileQueue.policy = this.#getPolicy(profileQueue.profile);
  }

  /** Adds or updates a worker. An existing worker keeps its assignments. */
  addWorker(capacity: WorkerCapacity, availability: Availability): void {
    const initialState = {
      jobs: 0,
      load: 0,
      uncommittedLoad: 0,
      loads: new Map<string, number>(),
      quarantinedCount: 0,
      lastScheduledSequence: 0,
      busySince: 0,
    };
    this.workers.set(
      capacity.name,
      Object.assign(this.workers.get(capacity.name) ?? initialState, capacity, { availability }),
    );
  }

  /** Removes `worker`, and returns its jobs for the caller to requeue. */
  removeWorker(worker: string): Job[] {
    const jobs = this.getAssignments(worker).map(({ job }) => this.release(job.position)!);
    this.workers.delete(worker);
    return jobs;
  }

  getAssignments(worker: string): ActiveAssignment<Job>[] {
    return [...this.assignments.values()].filter(({ workerState }) => workerState.name === worker);
  }

  /** Whether a job is assigned to this worker or waits to continue a chain there. */
  hasWorkFor(worker: string, now: number): boolean {
    const hasPinnedJob = (profileQueue: ProfileQueue<Job>): boolean =>
      Boolean(profileQueue.pinned.get(worker)?.length) && profileQueue.getStartQuota(now) > 0;
    return (this.workers.get(worker)?.jobs ?? 0) > 0 || [...this.#nonEmptyQueues].some(hasPinnedJob);
  }

  offer(job: Job): void {
    const profileQueue = this.#getProfileQueue(job.profile);
    const queue = profileQueue.selectQueue(job);
    if (queue.length === 0 || queue[queue.length - 1]!.position < job.position) queue.push(job);
    else
      queue.splice(
        queue.findIndex(({ position }) => position > job.position),
        0,
        job,
      );
    this.#countReady(profileQueue, job, 1);
  }

  /** Takes over an assignment that an earlier leader made. */
  adopt(worker: string, job: Job, token: number, now: number): void {
    const profileQueue = this.#getProfileQueue(job.profile);
    const workerState = this.workers.get(worker)!;
    profileQueue.running++;
    // The previous leader may not have saved the rate limiter state for this start.
    const { rate } = profileQueue.policy;
    if (rate && profileQueue.nextStartAt < now) profileQueue.nextStartAt = now + rate.perMs / rate.count;
    this.#addAssignment({
      job,
      workerState,
      profileQueue,
      token,
      weight: this.#getWeight(profileQueue, workerState, job),
      since: now,
    });
  }

  /** Restores the rate limit of `profile` that an earlier leader saved. */
  setNextStartTime(profile: string, until: number): void {
    this.#getProfileQueue(profile).nextStartAt = until;
  }

  /**
   * Releases the credits of a slow job that has run but is not yet committed. The released load is bounded:
   * while commits stall, a worker is assigned at most twice what its credits allow.
   */
  markExecuted(assignment: ActiveAssignment<Job>): boolean {
    const { workerState, profileQueue, weight } = assignment;
    if (weight <= 1 || workerState.uncommittedLoad + weight > workerState.credits) return false;
    this.#unload(workerState, profileQueue, weight);
    workerState.uncommittedLoad += assignment.uncommittedLoad = weight;
    assignment.weight = 0;
    return true;
  }

  /** Ends an assignment. `runMs` is how long the job took, if it ran. */
  release(position: number, runMs?: number): Job | undefined {
    const assignment = this.assignments.get(position);
    if (!assignment) return undefined;
    const { job, workerState, profileQueue, weight } = assignment;
    this.assignments.delete(position);
    profileQueue.running--;
    workerState.jobs--;
    workerState.uncommittedLoad -= assignment.uncommittedLoad ?? 0;
    this.#unload(workerState, profileQueue, weight);
    if (job.workerCrashCount >= QUARANTINE_CRASH_COUNT) workerState.quarantinedCount--;
    if (runMs !== undefined) profileQueue.recordRunTime(runMs);
    return job;
  }

  /** Removes a ready or assigned job. Returns the worker that it was assigned to. */
  remove({ position, profile }: Pick<Job, 'position' | 'profile'>): string | undefined {
    const worker = this.assignments.get(position)?.workerState.name;
    const profileQueue = this.profileQueues.get(profile);
    if (this.release(position) || !profileQueue) return worker;
    for (const queue of profileQueue.queues()) {
      const index = queue.findIndex((job) => job.position === position);
      if (index >= 0) this.#countReady(profileQueue, queue.splice(index, 1)[0]!, -1);
    }
    return undefined;
  }

  /** The lowest position of each profile that is ready or assigned. */
  getLowestPositions(): Map<string, number> {
    const lowest = new Map<string, number>();
    const updateLowest = ({ profile, position }: Job): unknown =>
      lowest.set(profile, Math.min(position, lowest.get(profile) ?? position));
    for (const { job } of this.assignments.values()) updateLowest(job);
    for (const profileQueue of this.#nonEmptyQueues)
      for (const [first] of profileQueue.queues()) if (first) updateLowest(first);
    return lowest;
  }

  /** Assigns ready jobs by descending priority, and round-robin among profiles of equal priority. */
  dispatch(now: number): Dispatch<Job> {
    const batches = new Map<WorkerState, Dispatch<Job>['batches'][number]>();
    const assignJobs = (
      profileQueue: ProfileQueue<Job>,
      queue: Job[],
      workerState: WorkerState,
      maxCount: number,
    ): number => {
      let count = 0;
      for (; count < maxCount && count < queue.length; count++) {
        const job = queue[count]!;
        const weight = this.#getWeight(profileQueue, workerState, job);
        if (!this.#fits(profileQueue, workerState, weight)) break;
        let batch = batches.get(workerState);
        if (!batch)
          batches.set(workerState, (batch = { worker: workerState.name, token: this.#nextToken(), jobs: [] }));
        batch.jobs.push(job);
        profileQueue.recordStart();
        this.#countReady(profileQueue, job, -1);
        this.#addAssignment({ job, workerState, profileQueue, token: batch.token, weight, since: now });
      }
      queue.splice(0, count);
      if (count > 0) workerState.lastScheduledSequence = profileQueue.lastScheduledSequence = ++this.#scheduleSequence;
      return count;
    };

    let profileQueues = [...this.#nonEmptyQueues].sort(
      (a, b) => b.policy.priority - a.policy.priority || a.lastScheduledSequence - b.lastScheduledSequence,
    );
    while (profileQueues.length > 0) {
      const topPriority = profileQueues[0]!.policy.priority;
      profileQueues = profileQueues.filter(
        (profileQueue) =>
          profileQueue.policy.priority < topPriority ||
          (this.#dispatchProfile(profileQueue, now, assignJobs) > 0 && profileQueue.readyCount > 0),
      );
    }
    let wakeAt = Infinity;
    for (const profileQueue of this.#nonEmptyQueues) wakeAt = Math.min(wakeAt, profileQueue.getWakeTime(now));
    return { batches: [...batches.values()], wakeAt };
  }

  /** Selects the workers that should return unstarted jobs because another eligible worker is idle. */
  planRecalls(now: number): { worker: string; most: number }[] {
    const idle = [...this.workers.values()].filter(
      (workerState) => workerState.availability === 'active' && workerState.jobs === 0,
    );
    const recalls: { worker: string; most: number }[] = [];
    for (const workerState of idle.length > 0 ? this.workers.values() : []) {
      if (workerState.jobs < 2 || now - workerState.busySince < RECALL_AFTER_MS) continue;
      const policies = [...workerState.loads.keys()].map((profile) => this.profileQueues.get(profile)!.policy);
      if (!policies.some((policy) => idle.some((other) => isEligibleWorker(policy, other)))) continue;
      workerState.busySince = now;
      recalls.push({
        worker: workerState.name,
        most: Math.floor((workerState.jobs * idle.length) / (idle.length + 1)),
      });
    }
    return recalls;
  }

  /** Returns why no worker can run jobs of `profile`, or `undefined`. */
  getBlockReason(profile: string): string | undefined {
    const policy = this.#getPolicy(profile);
    const active = [...this.workers.values()].filter(({ availability }) => availability === 'active');
    if (!policy.enabled) return 'the profile is disabled';
    if (active.some((workerState) => isEligibleWorker(policy, workerState))) return undefined;
    if (policy.labels.length > 0)
      return `no active worker has the label${policy.labels.length > 1 ? 's' : ''} ${policy.labels.join(', ')}`;
    if (active.length === 0) return 'no worker is active';
    return "no active worker shares the leader's files directory: mount the same directory as YARDMASTER_FILES on every node, or route the profile to labelled workers";
  }

  #dispatchProfile(
    profileQueue: ProfileQueue<Job>,
    now: number,
    assignJobs: (profileQueue: ProfileQueue<Job>, queue: Job[], workerState: WorkerState, maxCount: number) => number,
  ): number {
    const quota = profileQueue.getStartQuota(now);
    let assignedCount = 0;
    for (const [worker, queue] of quota > 0 ? profileQueue.pinned : []) {
      const workerState = this.workers.get(worker);
      if (queue.length === 0) profileQueue.pinned.delete(worker);
      else if (
        !workerState ||
        workerState.availability === 'drained' ||
        !isEligibleWorker(profileQueue.policy, workerState)
      )
        profileQueue.unpin(worker);
      else if (workerState.availability !== 'away')
        assignedCount += assignJobs(
          profileQueue,
          queue,
          workerState,
          Math.min(MAX_JOBS_PER_ROUND, quota - assignedCount),
        );
    }
    if (assignedCount >= quota) return assignedCount;

    const quarantinedJob = profileQueue.quarantined[0];
    const isolatedWorker =
      quarantinedJob &&
      this.#findLeastLoaded(profileQueue, quarantinedJob, (workerState) => workerState.quarantinedCount === 0);
    if (isolatedWorker) assignedCount += assignJobs(profileQueue, profileQueue.quarantined, isolatedWorker, 1);

    const workerState =
      assignedCount < quota && profileQueue.free[0] && this.#findLeastLoaded(profileQueue, profileQueue.free[0]);
    if (!workerState) return assignedCount;
    return (
      assignedCount +
      assignJobs(
        profileQueue,
        profileQueue.free,
        workerState,
        Math.min(MAX_JOBS_PER_ROUND, this.#getBatchSize(profileQueue, workerState), quota - assignedCount),
      )
    );
  }

  /** Slow jobs are assigned singly, each to the least loaded worker. Short jobs are split evenly. */
  #getBatchSize(profileQueue: ProfileQueue<Job>, workerState: WorkerState): number {
    if (profileQueue.runMs >= 1) return 1;
    // Under steady load, workers get full batches round-robin, since a frame costs more than many short jobs.
    if (profileQueue.running >= STEADY_JOBS && profileQueue.runMs * MAX_JOBS_PER_ROUND < PREFETCH_MS)
      return MAX_JOBS_PER_ROUND;
    return Math.max(
      1,
      Math.ceil((profileQueue.free.length + profileQueue.running) / this.workers.size) - workerState.jobs,
    );
  }

  #findLeastLoaded(
    profileQueue: ProfileQueue<Job>,
    job: Job,
    isFree?: (workerState: WorkerState) => boolean,
  ): WorkerState | undefined {
    let best: WorkerState | undefined;
    for (const workerState of this.workers.values()) {
      if (workerState.availability !== 'active' || isFree?.(workerState) === false) continue;
      if (
        best &&
        (workerState.load / workerState.credits - best.load / best.credits ||
          workerState.lastScheduledSequence - best.lastScheduledSequence) >= 0
      )
        continue;
      if (
        isEligibleWorker(profileQueue.policy, workerState) &&
        this.#fits(profileQueue, workerState, this.#getWeight(profileQueue, workerState, job))
      )
        best = workerState;
    }
    return best;
  }

  /** A profile can always have one job on a worker, so that profiles that saturate the worker cannot starve it. */
  #fits(profileQueue: ProfileQueue<Job>, workerState: WorkerState, weight: number): boolean {
    const profileLoad = workerState.loads.get(profileQueue.profile);
    return (
      profileLoad === undefined ||
      (profileLoad + weight <= workerState.credits && workerState.load + weight <= workerState.credits * 2)
    );
  }

  #getWeight(profileQueue: ProfileQueue<Job>, { credits, concurrency }: WorkerState, job: Job): number {
    const byTime = Math.min((profileQueue.runMs * credits) / PREFETCH_MS, credits / concurrency);
    const bySize = Math.min(this.#getJobBytes(job) / BYTES_PER_CREDIT, credits / 4);
    return Math.max(1, Math.floor(byTime), Math.floor(bySize));
  }

  #addAssignment(assignment: ActiveAssignment<Job>): void {
    const { job, workerState, profileQueue, weight } = assignment;
    this.assignments.set(job.position, assignment);
    if (workerState.jobs++ === 0) workerState.busySince = assignment.since;
    workerState.load += weight;
    workerState.loads.set(profileQueue.profile, (workerState.loads.get(profileQueue.profile) ?? 0) + weight);
    if (job.workerCrashCount >= QUARANTINE_CRASH_COUNT) workerState.quarantinedCount++;
  }

  #unload(workerState: WorkerState, { profile }: ProfileQueue<Job>, weight: number): void {
    workerState.load -= weight;
    const remainingLoad = (workerState.loads.get(profile) ?? 0) - weight;
    if (remainingLoad > 0) workerState.loads.set(profile, remainingLoad);
    else workerState.loads.delete(profile);
  }

  #countReady(profileQueue: ProfileQueue<Job>, job: Job, change: 1 | -1): void {
    const bytes = this.#getJobBytes(job) * change;
    profileQueue.readyBytes += bytes;
    this.readyBytes += bytes;
    profileQueue.readyCount += change;
    if (profileQueue.readyCount === 0) this.#nonEmptyQueues.delete(profileQueue);
    else if (profileQueue.readyCount === 1) this.#nonEmptyQueues.add(profileQueue);
  }

  #getProfileQueue(profile: string): ProfileQueue<Job> {
    let profileQueue = this.profileQueues.get(profile);
    if (!profileQueue)
      this.profileQueues.set(profile, (profileQueue = new ProfileQueue(profile, this.#getPolicy(profile))));
    return profileQueue;
  }

  #nextToken(): number {
    return this.#epoch * 2 ** 32 + (++this.#batches % 2 ** 32);
  }
}
