import { z } from 'zod';
import { tableReadOptions, tableWriteOptions } from '../table/options.ts';
import { bomOption, lineEndingOption, readEncodingOption, writeEncodingOption } from '../text/charsets.ts';

const delimiter = z.string().regex(/^[^\r\n"]$/, 'is not one character such as ";" or "\\t" (in double quotes)');

export const readOptions = z.strictObject({
  ...tableReadOptions,
  delimiter: delimiter
    .optional()
    .describe('The cell delimiter. Default: detected among comma, semicolon, tab and `|`.'),
  quote: z
    .union([z.enum(['"', "'"]), z.literal(false)])
    .default('"')
    .describe(
      'The character that encloses a value that holds delimiters or line breaks. With `false`, quotes are plain text.',
    ),
  trim: z
    .boolean()
    .optional()
    .describe('Remove the spaces around unquoted values. Default: only if a space follows every delimiter.'),
  shortRows: z
    .enum(['fail', 'pad'])
    .default('fail')
    .describe('A row with fewer cells than the header fails, as it may be cut off, or is padded with blank cells.'),
  encoding: readEncodingOption,
});

export const writeOptions = z.strictObject({
  ...tableWriteOptions,
  delimiter: delimiter.default(',').describe('The cell delimiter.'),
  decimal: z.enum(['.', ',']).default('.').describe('The decimal mark of numbers.'),
  quote: z.enum(['needed', 'always']).default('needed').describe('Which values are put in double quotes.'),
  formulas: z
    .enum(['escape', 'keep'])
    .default('escape')
    .describe(
      "Text that a spreadsheet would run as a formula gets a leading `'`, or is kept for a reader that is a program.",
    ),
  lineEnding: lineEndingOption,
  encoding: writeEncodingOption,
  bom: bomOption,
});

export type CsvReadOptions = z.output<typeof readOptions>;
export type CsvWriteOptions = z.output<typeof writeOptions>;
