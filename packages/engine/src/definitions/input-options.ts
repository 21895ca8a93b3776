import { duration } from '@yardmaster/connectors';
import { z } from 'zod';

const globs = z.union([z.string().min(1), z.array(z.string().min(1)).min(1)]);

const conditions = z.strictObject({
  name: globs.optional().describe("One or more globs for the file's name, ignoring case."),
  headers: z
    .record(z.string(), z.union([z.string(), z.array(z.string()).min(1)]))
    .optional()
    .describe('HTTP headers, each with the value or values that it may have.'),
  root: z.string().min(1).optional().describe("The local name of an XML input's root element."),
  when: z.string().optional().describe('An expression over `input` and the first `record`.'),
  rank: z
    .int()
    .default(0)
    .describe('Of several claims that match, the highest wins. A tie leaves the input unresolved.'),
});

export const claimOptions = z.union([z.string().transform((when) => conditions.parse({ when })), conditions]);
export type Claim = z.output<typeof conditions>;

export const duplicateOptions = z.strictObject({
  within: duration
    .refine((ms) => ms > 0 && ms <= 3650 * 86_400_000, 'must be more than 0 and at most 3650d')
    .describe('How long after an input arrived a duplicate of it is dropped.'),
  key: z
    .string()
    .optional()
    .describe(
      'An expression over `input`, `vars` and `record` whose value identifies duplicates. Without it, the bytes are compared.',
    ),
});

export const CLAIM_NAMES = ['record', 'input'];
export const DUPLICATE_KEY_NAMES = [...CLAIM_NAMES, 'vars'];
