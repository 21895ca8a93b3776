/** A monotonic clock in milliseconds, shared by all threads of a process. */
export function getMonotonicMs(): number {
  return process.uptime() * 1000;
}

/** The delay after `failureCount` failures. It doubles from `initialMs` up to `maxMs`, with up to 25% jitter. */
export function getBackoffMs(failureCount: number, initialMs: number, maxMs: number): number {
  const ceiling = Math.min(maxMs, initialMs * 2 ** Math.min(failureCount - 1, 40));
  return Math.round(Math.min(maxMs, ceiling * (1 + Math.random() / 4)));
}
