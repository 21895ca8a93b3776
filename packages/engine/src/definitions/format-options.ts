import { type Format, formats, wrappers } from '@yardmaster/formats';
import type { Json } from '@yardmaster/protocol';
import { z } from 'zod';
import { type Choice, createChoice } from './choice.ts';

/** The pseudo-format for data that is not parsed into records. */
export const BYTES = 'bytes';

export interface FormatSpec {
  format: string;
  wrapper?: string;
  [option: string]: Json | undefined;
}

export function findFormat(name: unknown): Format | undefined {
  return formats.find((format) => format.name === name);
}

/** Whether writing with these options increments the cluster's counters. */
export function usesCounters(write: FormatSpec | undefined): boolean {
  return findFormat(write?.format)?.usesCounters === true;
}

const multipleRecipients = z
  .boolean()
  .optional()
  .describe('Allow one output to hold records for several recipients, and deliver all of it to one target.');

function createFormatChoice(side: 'readOptions' | 'writeOptions', wrapperDescription: string): Choice<FormatSpec> {
  const wrapper = z
    .enum(wrappers.map(({ name }) => name))
    .optional()
    .describe(wrapperDescription);
  // The EDI formats declare the option themselves, since their writers enforce it too.
  const getSharedOptions = (options: z.ZodObject): Record<string, z.ZodType> =>
    side === 'writeOptions' && !('multipleRecipients' in options.shape) ? { wrapper, multipleRecipients } : { wrapper };
  const createMember = (name: string, description: string, options: z.ZodObject) => ({
    name,
    shapes: (): [z.ZodObject] => [
      options.safeExtend({ format: z.literal(name).describe(description), ...getSharedOptions(options) }),
    ],
  });
  return createChoice('format', () => [
    ...formats.map((format) => createMember(format.name, format.description, format[side])),
    createMember(BYTES, 'No records: the bytes pass through unchanged.', z.strictObject({})),
  ]);
}

export const readChoice = createFormatChoice(
  'readOptions',
  'Unpacks the input first. A profile that reads a text format detects this automatically.',
);
export const writeChoice = createFormatChoice('writeOptions', 'Packs the output.');
