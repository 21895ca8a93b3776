import { z } from 'zod';
import type { Contract } from '../operation.ts';
import { time } from '../schemas.ts';

const period = z.number().nullable().describe('Milliseconds, or null for no limit.');
const periods = z.object({ jobs: period, payloads: period });
export type RetentionPeriods = z.infer<typeof periods>;

const retention = z.object({
  defaults: periods.extend({ audit: period }),
  profiles: z.array(
    periods.extend({ name: z.string(), own: z.boolean(), stored: z.int(), removed: z.int(), unresolved: z.int() }),
  ),
  cleaning: z.boolean(),
  /** When this leader last ended a clean-up. */
  cleanedAt: time.nullable(),
  problem: z.string().nullable(),
  databaseBytes: z.int(),
});
export type Retention = z.infer<typeof retention>;
export type ProfileRetention = Retention['profiles'][number];

export const retentionContract = {
  'GET /retention': {
    role: 'viewer',
    summary: "Each profile's retention periods, and the clean-up status",
    response: retention,
  },
  'POST /retention/clean': {
    role: 'operator',
    summary: 'Start a clean-up now. It removes only expired data',
    response: retention,
    statuses: [202],
  },
} satisfies Contract;
