import { ALERT_KINDS, type Json } from '@yardmaster/protocol';
import { z } from 'zod';
import type { Contract } from '../operation.ts';
import { createPageSchema, numberCursorQuery, time } from '../schemas.ts';

const incidentView = z.object({
  id: z.int(),
  kind: z.enum(ALERT_KINDS),
  /** The profile or node that it is about. */
  subject: z.string(),
  message: z.string(),
  /** The profile that is run for it. */
  watcher: z.string(),
  openedAt: time,
  closedAt: time.nullable(),
  /** The jobs that reported its opening and its closing. */
  alertJob: z.string().nullable(),
  recoveryJob: z.string().nullable(),
});
export type IncidentView = z.infer<typeof incidentView>;

/** The input of a profile that is run for an incident. */
export interface Alert extends Pick<IncidentView, 'kind' | 'subject' | 'message' | 'openedAt' | 'closedAt'> {
  incident: number;
  state: 'open' | 'closed';
  facts: Record<string, Json>;
}

export const alertsContract = {
  'GET /incidents': {
    role: 'viewer',
    summary: 'List the incidents of the `watch` rules, newest first',
    query: numberCursorQuery.extend({ open: z.enum(['true']).optional().describe('Only those that have not ended.') }),
    response: createPageSchema(incidentView),
  },
} satisfies Contract;
