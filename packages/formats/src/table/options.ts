import { z } from 'zod';

export const columnType = z.enum(['text', 'integer', 'number', 'boolean', 'date', 'datetime']);

const column = z.union([
  columnType,
  z.strictObject({
    type: columnType.describe('The type to which the cells are converted.'),
    format: z.string().min(1).optional().describe('The format of a date, such as `dd.MM.yy` or `yyyyMMddHHmm`.'),
    locale: z
      .string()
      .regex(/^[a-z]{2,3}(-[A-Z]{2})?$/, 'is not a language such as de or fr-CH')
      .optional()
      .describe('The language of the month names in `format`, such as `de`.'),
  }),
]);

export type ColumnOption = z.output<typeof column>;

/** The read options of every format whose records are rows. Spread them into its schema. */
export const tableReadOptions = {
  header: z
    .union([z.boolean(), z.int().min(1), z.array(z.string().min(1)).min(1)])
    .default(true)
    .describe(
      '`true` finds the header below any title rows, and a number gives its line. ' +
        'For an input without one, a list gives the names, and `false` makes each record a list.',
    ),
  columns: z
    .record(z.string(), column)
    .optional()
    .describe(
      'Types by column name (by number from 1 with `header: false`): `text`, `integer`, `number`, `boolean`, ' +
        '`date` or `datetime`, or `{ type, format }`. A blank cell of a typed column is `null`.',
    ),
  decimal: z
    .enum(['.', ','])
    .optional()
    .describe('The decimal mark. Without it, a number that could be read with either mark fails.'),
  dateOrder: z
    .enum(['dmy', 'mdy'])
    .optional()
    .describe(
      'Whether `03/04/2027` has the day or the month first. Without it, another date in the column must show it.',
    ),
  blanks: z.array(z.string()).optional().describe('Texts that count as blank in typed columns, such as `n/a`.'),
  repeatedHeader: z
    .enum(['skip', 'keep'])
    .default('skip')
    .describe('A later row that repeats a header of several columns, as in joined exports, is skipped or is a record.'),
  totalRow: z
    .enum(['fail', 'skip', 'keep'])
    .default('fail')
    .describe('A total or subtotal row is rejected, is skipped together with a closing note below it, or is a record.'),
};

export type TableReadOptions = z.output<z.ZodObject<typeof tableReadOptions>>;

export const tableWriteOptions = {
  header: z.boolean().default(true).describe('Write the column names as the first row.'),
  columns: z
    .array(z.string())
    .min(1)
    .optional()
    .describe(
      'The fields to write, in order. Default: those of the first record, and a later record with another fails.',
    ),
};

export type TableWriteOptions = z.output<z.ZodObject<typeof tableWriteOptions>>;
