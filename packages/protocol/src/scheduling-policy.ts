/** Which workers may run a profile's jobs, and how many at a time. */
export interface SchedulingPolicy {
  enabled: boolean;
  labels: readonly string[];
  /** The profile delivers to a relative path, so a worker needs the cluster's files root unless `labels` select it. */
  needsFiles: boolean;
  priority: number;
  /** The profile's jobs must acquire an `orderBy` key before they run. */
  ordered?: boolean;
  concurrency?: number | undefined;
  rate?: { count: number; perMs: number } | undefined;
}

export interface WorkerCapabilities {
  labels: readonly string[];
  sharesFiles: boolean;
}

export function isEligibleWorker({ labels, needsFiles }: SchedulingPolicy, worker: WorkerCapabilities): boolean {
  return labels.length > 0 ? labels.every((label) => worker.labels.includes(label)) : !needsFiles || worker.sharesFiles;
}

/** Whether `worker` may start a job without a dispatch by the leader. */
export function canRunLocally(policy: SchedulingPolicy, worker: WorkerCapabilities): boolean {
  return policy.enabled && !policy.ordered && !policy.concurrency && !policy.rate && isEligibleWorker(policy, worker);
}
