import { duration } from '@yardmaster/protocol/schemas';
import { z } from 'zod';
import type { Contract } from '../operation.ts';
import { createPageSchema, nameCursorQuery, time } from '../schemas.ts';

const MAX_BODY_BYTES = 1024 * 1024;

const IF_MATCH = {
  'If-Match': "The key's `revision` that the caller last saw. The answer is 412 if it has changed since.",
};

const stateView = z.object({
  key: z.string(),
  json: z.string().describe('The value as JSON text, so that a long number stays exact.'),
  revision: z.int().describe('Increases with each change of the key. Pass it in `If-Match`.'),
  changedAt: time,
  expiresAt: time.nullable(),
});
export type StateView = z.infer<typeof stateView>;

const ttl = duration
  .refine((ms) => ms > 0 && ms <= 3650 * 86_400_000, 'must be more than 0 and at most 3650d')
  .optional()
  .describe('A duration after which the key expires.');

export const stateContract = {
  'GET /state': {
    role: 'operator',
    summary: 'List the shared state, by key',
    query: nameCursorQuery.extend({ prefix: z.string().optional().describe('Only the keys that begin with this.') }),
    response: createPageSchema(stateView),
  },
  'GET /state/:key': {
    role: 'operator',
    summary: 'One key of the shared state',
    response: stateView,
  },
  'PUT /state/:key': {
    role: 'operator',
    summary: 'Set a key to the JSON in the body. Every worker reads the new value once this returns',
    query: z.strictObject({
      ttl,
      expected: z
        .string()
        .optional()
        .describe('JSON. The status is 412 unless this is the current value; `null` expects none.'),
    }),
    headers: IF_MATCH,
    body: z.string(),
    maxBodyBytes: MAX_BODY_BYTES,
    response: stateView,
  },
  'POST /state/:key/increment': {
    role: 'operator',
    summary: 'Add to a counter, which starts at 0',
    query: z.strictObject({
      ttl,
      by: z
        .string()
        .regex(/^-?(0|[1-9]\d{0,99})(\.\d{1,100})?$/, 'write a number such as 5 or -0.5')
        .default('1')
        .describe('The increment.'),
    }),
    response: stateView,
  },
  'DELETE /state/:key': {
    role: 'operator',
    summary: 'Remove a key, if it exists',
    headers: IF_MATCH,
  },
} satisfies Contract;
