import { duration } from '@yardmaster/protocol/schemas';
import { z } from 'zod';

const PERIOD_HINT = 'write a duration of at least 1s, such as 12h or 30d, or "forever"';

export { duration };

/** A retention period: milliseconds, or `forever`. */
export const period = z.union(
  [duration.refine((durationMs) => durationMs >= 1000, 'must be at least 1s'), z.literal('forever', PERIOD_HINT)],
  PERIOD_HINT,
);
