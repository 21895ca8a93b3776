import { duration } from '@yardmaster/connectors';
import { z } from 'zod';

const MAX_DELAY_MS = 3650 * 86_400_000;
const TIME = z.union([z.iso.date(), z.iso.datetime({ offset: true }), z.iso.datetime({ offset: true, precision: -1 })]);

export const DELAY_HINT =
  'write a duration of at most 3650d such as 10m, a date such as 2027-03-01, or a time with its zone such as 2027-03-01T08:00+01:00';

/** A relative delay in milliseconds, or an absolute time in epoch milliseconds. Stored in checkpoints. */
export type Delay = { forMs: number } | { until: number };

/** A date means midnight UTC. Returns `undefined` for invalid text, including a time without a zone. */
export function parseDelay(text: string): Delay | undefined {
  const forMs = duration.safeParse(text).data;
  if (forMs !== undefined) return forMs <= MAX_DELAY_MS ? { forMs } : undefined;
  return TIME.safeParse(text).success ? { until: Date.parse(text) } : undefined;
}

/** Returns 0 for a time in the past. */
export function getDelayMs(delay: Delay, now: number): number {
  return 'forMs' in delay ? delay.forMs : Math.max(0, delay.until - now);
}
