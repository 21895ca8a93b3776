import { z } from 'zod';
import type { Contract } from '../operation.ts';
import { createPageSchema, nullableString, numberCursorQuery, time } from '../schemas.ts';
import { confirmation } from './jobs.ts';
import { optionalShortText } from './waits.ts';

const keyStatus = z.enum(['held', 'stuck']);

const keyFilter = numberCursorQuery.extend({
  profile: optionalShortText,
  key: optionalShortText.describe('Requires the operator role and `profile`.'),
  status: keyStatus.optional(),
});

const keyView = z.object({
  profile: z.string(),
  /** Null below `operator`. */
  key: nullableString,
  /** `stuck`: its chain has ended with a failed job, and the key's other jobs wait until that is retried or skipped. */
  status: keyStatus,
  /** The job whose chain holds it. */
  job: z.string(),
  acceptedAt: time,
  /** How many jobs wait behind it. Counting stops at 10,000, and `waitingIsExact` is then false. */
  waiting: z.int(),
  waitingIsExact: z.boolean(),
});
export type KeyView = z.infer<typeof keyView>;

export const orderingContract = {
  'GET /keys': {
    role: 'viewer',
    summary: 'The orderBy keys that jobs hold, the oldest first',
    query: keyFilter,
    response: createPageSchema(keyView),
  },
  'POST /keys/:id/retry': {
    role: 'operator',
    summary: "Retry the failed jobs of the chain that blocks a key, identified by the key's job",
    query: confirmation,
  },
  'POST /keys/:id/skip': {
    role: 'operator',
    summary: 'Release a key that this job blocks to the next job. Failed jobs remain failed',
  },
} satisfies Contract;
