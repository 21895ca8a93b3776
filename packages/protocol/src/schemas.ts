// The scalar schemas that definitions and the API share. A separate export, since it loads zod.
import ms from 'ms';
import { z } from 'zod';

const DURATION_HINT = 'write a duration with its unit, such as 500ms, 5s, 10m, 2h or 30d';

/**
 * Parses a duration into milliseconds. The output is a number, which this schema rejects as input, so parse only once.
 * Set a default with `.prefault('5s')`.
 */
export const duration = z
  .string({ error: DURATION_HINT })
  .regex(/^\d{1,9}(\.\d{1,9})? ?(ms|s|m|h|d|w)$/, { error: DURATION_HINT })
  .transform((text) => Math.round(ms(text as ms.StringValue)));

export const definitionName = z
  .string()
  .regex(/^[A-Za-z\d][\w-]{0,63}$/, 'use up to 64 letters, digits, "-" and "_", starting with a letter or a digit');
