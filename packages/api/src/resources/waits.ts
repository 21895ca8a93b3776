import { MAX_WAIT_DATA_BYTES, WAIT_KINDS, WAIT_STATUSES } from '@yardmaster/protocol';
import { duration } from '@yardmaster/protocol/schemas';
import { z } from 'zod';
import type { Contract } from '../operation.ts';
import { createPageSchema, nullableString, numberCursorQuery, time } from '../schemas.ts';
import { jobFilter } from './jobs.ts';

export const optionalShortText = jobFilter.shape.profile;

export const waitBase = z.object({
  /** The job that follows it gets the same id. */
  id: z.string(),
  status: z.enum(WAIT_STATUSES),
  /** The job that created it, and that job's profile. */
  job: z.string(),
  profile: z.string(),
  /** The profile that follows. */
  next: nullableString,
  createdAt: time,
  dueAt: time.nullable(),
  endedAt: time.nullable(),
  /** A user or a token, or the job that sent the message. */
  endedBy: nullableString,
});

export const waitBaseFilter = numberCursorQuery.extend({
  status: z.enum(WAIT_STATUSES).default('open'),
  profile: optionalShortText.describe('The profile that created it.'),
  root: jobFilter.shape.root,
});

const waitFilter = waitBaseFilter.extend({
  kind: z.enum(WAIT_KINDS).optional(),
  key: optionalShortText.describe('The key of the message that it waits for. Requires the operator role.'),
});

const waitView = waitBase.extend({ kind: z.enum(WAIT_KINDS), reason: z.string() });
export type WaitView = z.infer<typeof waitView>;

const messageView = z.object({
  key: z.string(),
  sender: z.string(),
  createdAt: time,
  expiresAt: time,
});
export type MessageView = z.infer<typeof messageView>;

const chainCancellation = z.object({ jobs: z.int(), waits: z.int() });

export const waitsContract = {
  'GET /waits': {
    role: 'viewer',
    summary: 'List waits for tasks, messages and the children of splits',
    query: waitFilter,
    response: createPageSchema(waitView),
  },
  'POST /waits/:id/cancel': {
    role: 'operator',
    summary: 'Cancel a wait. Its chain does not continue from there',
    response: waitView,
  },
  'GET /messages': {
    role: 'operator',
    summary: 'The messages that no chain has waited for yet, the oldest first',
    query: numberCursorQuery,
    response: createPageSchema(messageView),
  },
  'POST /messages/:key': {
    role: 'operator',
    summary: 'Send a message to the chain that waits, or will wait, for this key',
    query: z.strictObject({
      keep: duration
        .refine((ms) => ms > 0 && ms <= 3650 * 86_400_000, 'must be more than 0 and at most 3650d')
        .prefault('7d')
        .describe('How long it is kept if no chain waits for it yet.'),
    }),
    body: z.string().describe('The message, as JSON.'),
    maxBodyBytes: MAX_WAIT_DATA_BYTES,
    statuses: [202],
  },
  'POST /jobs/:id/chain/cancel': {
    role: 'operator',
    summary: "Cancel all open jobs, tasks and waits in the job's chain",
    response: chainCancellation,
  },
} satisfies Contract;
