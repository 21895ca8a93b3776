// The schemas that several resources share.
import type { Json } from '@yardmaster/protocol';
import { z } from 'zod';

/** ISO 8601, in UTC. */
export const time = z.iso.datetime();
export const nullableString = z.string().nullable();
export const json = z.unknown() as z.ZodType<Json, Json>;

const limit = z.coerce
  .number<number>()
  .int()
  .min(1)
  .max(1000)
  .default(100)
  .describe('The maximum number of items to return.');
const CURSOR = 'The `next` of the previous page.';

export const nameCursorQuery = z.strictObject({ limit, cursor: z.string().optional().describe(CURSOR) });
export const numberCursorQuery = z.strictObject({
  limit,
  cursor: z.coerce.number<string>('give the `next` of the page before').int().min(0).optional().describe(CURSOR),
});

export interface Page<Item> {
  items: Item[];
  /** The `cursor` of the next page, or null on the last. */
  next: string | null;
}

export function createPageSchema<Item>(item: z.ZodType<Item>): z.ZodType<Page<Item>> {
  return z.object({ items: z.array(item), next: nullableString });
}

/** An error in a definition's source. Lines and columns count from 1. */
export const sourceProblem = z.object({ line: z.int(), column: z.int(), message: z.string() });
export type SourceProblem = z.infer<typeof sourceProblem>;

/** The body of every error response (RFC 9457). */
export const problemDetails = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  /** The cause and the remedy, for display. */
  detail: z.string(),
  /** With 409: `detail` is a risk that the operator may accept by repeating the call with `force=true`. */
  needsConfirmation: z.literal(true).optional(),
  /** With 422: the location of the first of `problems`. */
  line: z.int().optional(),
  column: z.int().optional(),
  /** `definition` is `KIND/NAME`. */
  problems: z.array(z.object({ definition: z.string(), ...sourceProblem.shape })).optional(),
});
export type ProblemDetails = z.infer<typeof problemDetails>;
