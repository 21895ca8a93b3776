import { z } from 'zod';
import type { Contract } from '../operation.ts';
import { createPageSchema, nameCursorQuery } from '../schemas.ts';

const counterView = z.object({
  name: z.string(),
  value: z.int().describe('The last control number that was used.'),
});

export const countersContract = {
  'GET /counters': {
    role: 'operator',
    summary: 'List the counters of EDI control numbers',
    query: nameCursorQuery,
    response: createPageSchema(counterView),
  },
  'PUT /counters/:name': {
    role: 'admin',
    summary: 'Set or create a counter. The next control number is the one after `value`',
    query: z.strictObject({
      force: z.stringbool().default(false).describe('Lower the counter, although control numbers may then repeat.'),
    }),
    body: z.strictObject({ value: z.int().min(0) }),
    response: counterView,
  },
} satisfies Contract;
