import type { Counters } from '@yardmaster/formats';

/** Creates in-memory counters that start at 1, for output that is not delivered. */
export function createLocalCounters(): Counters {
  const lastValues = new Map<string, number>();
  return { next: async (counter) => lastValues.set(counter, (lastValues.get(counter) ?? 0) + 1).get(counter)! };
}
