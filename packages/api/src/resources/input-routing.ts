import { definitionName } from '@yardmaster/protocol/schemas';
import { z } from 'zod';
import type { Contract } from '../operation.ts';
import { createPageSchema, numberCursorQuery } from '../schemas.ts';
import { submitResponse } from './jobs.ts';

const unresolvedView = z.object({
  /** The job that holds the input. */
  id: z.string(),
  source: z.string(),
  name: z.string().nullable(),
  size: z.int(),
  arrivedAt: z.iso.datetime(),
  reason: z.string(),
  /** The profiles that share the source now. */
  claimants: z.array(z.string()),
});
export type UnresolvedView = z.infer<typeof unresolvedView>;

const duplicateView = z.object({
  id: z.string(),
  profile: z.string(),
  of: z.string(),
  arrivedAt: z.iso.datetime(),
});
export type DuplicateView = z.infer<typeof duplicateView>;

const intakeView = z.object({
  refusal: z
    .object({ status: z.int(), cause: z.enum(['backlog', 'disk', 'database']), message: z.string() })
    .nullable(),
  backlog: z.object({ jobs: z.int(), most: z.int() }),
  /** Of the leader's data directory. */
  disk: z.object({ freeMb: z.int(), leastMb: z.int() }),
  /** Null without a limit. */
  database: z.object({ sizeMb: z.int(), mostMb: z.int() }).nullable(),
});
export type IntakeView = z.infer<typeof intakeView>;

export const inputRoutingContract = {
  'GET /unresolved': {
    role: 'operator',
    summary: 'Input of shared directories and HTTP paths that no profile claimed, newest first',
    query: numberCursorQuery.extend({ source: z.string().optional() }),
    response: createPageSchema(unresolvedView),
  },
  'POST /unresolved/:id/assign': {
    role: 'operator',
    summary: 'Assign unresolved input to a profile as a job. A second request gets 409',
    body: z.strictObject({ profile: definitionName }),
    response: submitResponse,
    statuses: [202],
  },
  'POST /unresolved/:id/dismiss': {
    role: 'operator',
    summary: 'Remove input from the unresolved list. Its job is cancelled and retains the input',
  },
  'GET /duplicates': {
    role: 'viewer',
    summary: 'The jobs that were dropped as duplicates, newest first',
    query: numberCursorQuery.extend({ profile: definitionName.optional() }),
    response: createPageSchema(duplicateView),
  },
  'GET /intake': {
    role: 'viewer',
    summary: 'Whether input is accepted, and backlog and disk usage relative to their limits',
    response: intakeView,
  },
} satisfies Contract;
