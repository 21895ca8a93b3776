import { z } from 'zod';
import type { Contract } from '../operation.ts';
import { createPageSchema, nullableString, numberCursorQuery, time } from '../schemas.ts';
import { confirmation, dismissal, jobFilter, replayOptions } from './jobs.ts';

const bulkRequest = z.strictObject({
  /**
   * `retry` and `dismiss` select the unresolved failures that match (`retry` others if the filter says so), `cancel` the
   * unfinished jobs, and `replay` the ended ones of one profile.
   */
  action: z.enum(['retry', 'cancel', 'dismiss', 'replay']),
  filter: jobFilter,
  ...replayOptions.shape,
  ...dismissal.shape,
  force: z.boolean().optional().describe('Also retries or replays the jobs that need a confirmation.'),
});
export type BulkRequest = z.infer<typeof bulkRequest>;

const bulkCount = z.object({ count: z.int(), exact: z.boolean() });
export type BulkCount = z.infer<typeof bulkCount>;

const bulkProgress = bulkRequest.extend({
  id: z.string(),
  state: z.enum(['running', 'done', 'stopped', 'failed']),
  /** The count at its start. */
  total: bulkCount,
  changed: z.int(),
  /** Jobs whose status had changed in the meantime. */
  skipped: z.int(),
  /** How many of the skipped jobs need `force`. Absent if none does. */
  unconfirmed: z.int().optional(),
  error: nullableString,
  author: z.string(),
  startedAt: time,
  endedAt: time.nullable(),
});
export type BulkProgress = z.infer<typeof bulkProgress>;

export const bulkContract = {
  'POST /bulk/count': {
    role: 'operator',
    summary: 'Count the jobs that a bulk action would affect',
    body: bulkRequest,
    response: bulkCount,
  },
  'POST /bulk': {
    role: 'operator',
    summary: 'Start to retry, cancel, dismiss or replay all jobs that match a filter',
    query: confirmation,
    body: bulkRequest,
    response: bulkProgress,
    statuses: [202],
  },
  'GET /bulk': {
    role: 'operator',
    summary: 'The latest bulk actions, newest first',
    query: z.strictObject({ limit: numberCursorQuery.shape.limit }),
    response: createPageSchema(bulkProgress),
  },
  'GET /bulk/:id': {
    role: 'operator',
    summary: "A bulk action's progress",
    response: bulkProgress,
  },
  'POST /bulk/:id/stop': {
    role: 'operator',
    summary: 'Stop a bulk action. Completed changes are not rolled back',
    response: bulkProgress,
  },
} satisfies Contract;
