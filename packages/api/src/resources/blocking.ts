import { z } from 'zod';
import { expandKeys, type Contract } from '../operation.ts';
import { createPageSchema, nameCursorQuery, time } from '../schemas.ts';

const switchView = z.object({
  profile: z.string(),
  /** `agent`, or a response's id. */
  part: z.string(),
  /** `null` once the profile has no such part any more. */
  type: z.string().nullable(),
  /** Who disabled it, and when. */
  off: z.object({ author: z.string(), at: time }).nullable(),
  outages: z.array(z.object({ host: z.string().nullable(), since: time, message: z.string().nullable() })),
  /** The number of jobs that it blocks. */
  waiting: z.int(),
});
export type SwitchView = z.infer<typeof switchView>;

export const blockingContract = {
  'GET /switches': {
    role: 'viewer',
    summary: 'List agents and responses: whether each is enabled, whether its target is down, and how many jobs wait',
    query: nameCursorQuery.extend({ profile: z.string().optional().describe('Only those of this profile.') }),
    response: createPageSchema(switchView),
  },
  ...expandKeys(['enable', 'disable'], (action) => ({
    'POST /profiles/:name/agent/{action}': {
      role: 'admin',
      summary: `${action === 'enable' ? 'Enable' : 'Disable'} a profile's agent cluster-wide`,
    },
    'POST /profiles/:name/responses/:id/{action}': {
      role: 'admin',
      summary: `${action === 'enable' ? 'Enable' : 'Disable'} one response cluster-wide. A disabled response blocks its jobs`,
    },
  })),
} satisfies Contract;
