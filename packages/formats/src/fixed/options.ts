import { z } from 'zod';
import { lineEndingOption, readEncodingOption, writeEncodingOption } from '../text/charsets.ts';
import { compileLayouts, layoutOptions, type LayoutOptions } from './layout.ts';

function checkLayouts(options: LayoutOptions, context: z.RefinementCtx): void {
  compileLayouts(options, (message, path) => context.addIssue({ code: 'custom', message, path }));
}

export const fixedReadOptions = layoutOptions
  .extend({
    skipLines: z.int().min(0).default(0).describe('How many lines of titles come before the records.'),
    shortLines: z
      .enum(['check', 'pad', 'refuse'])
      .default('check')
      .describe(
        '`check` accepts a line that lacks its trailing spaces, unless it ends inside a number or ends the input.',
      ),
    encoding: readEncodingOption,
  })
  .superRefine(checkLayouts);

export const fixedWriteOptions = layoutOptions
  .extend({
    lineEnding: z
      .enum([...lineEndingOption.unwrap().options, 'none'])
      .default('lf')
      .describe('What follows each record.'),
    encoding: writeEncodingOption,
  })
  .superRefine(checkLayouts);
