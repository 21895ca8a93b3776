import { z } from 'zod';
import { expandKeys, type Contract } from '../operation.ts';
import { json, nullableString } from '../schemas.ts';
import { jobError } from './jobs.ts';

const payloadText = z.object({
  /** Of the whole payload, in bytes. */
  size: z.int(),
  offset: z.int(),
  /** The `offset` of the next part, or null at the end. */
  nextOffset: z.int().nullable(),
  /** The number of the line that `text` starts in. Null if an `offset` other than 0 was asked for. */
  firstLine: z.int().nullable(),
  /** Null if the bytes are not text. */
  text: nullableString,
});
export type PayloadText = z.infer<typeof payloadText>;

const payloadRecords = z.object({
  /** Null if the profile passes bytes through. */
  format: nullableString,
  records: z.array(json),
  /** The payload holds more than these. */
  truncated: z.boolean(),
  /** Why reading stopped early. */
  error: jobError.nullable(),
});
export type PayloadRecords = z.infer<typeof payloadRecords>;

export const payloadsContract = {
  ...expandKeys(['input', 'output'], (side) => ({
    'GET /jobs/:id/{side}': {
      role: 'operator',
      summary: `Download a job's ${side}`,
      streams: 'response',
    },
    'GET /jobs/:id/{side}/text': {
      role: 'operator',
      summary: `Up to 64 KiB of a job's ${side}, as text`,
      query: z.strictObject({
        offset: z.coerce.number<number>().int().min(0).optional().describe('The start offset in bytes.'),
        line: z.coerce
          .number<number>()
          .int()
          .min(1)
          .optional()
          .describe('A line number to show, with preceding context.'),
      }),
      response: payloadText,
    },
    'GET /jobs/:id/{side}/records': {
      role: 'operator',
      summary: `The first records of a job's ${side}`,
      response: payloadRecords,
    },
  })),
} satisfies Contract;
