import { z } from 'zod';
import { columnNames, connectionOptions } from '../connection-options.ts';

const lines = z.strictObject({
  from: z.string().describe('The field of the record that holds the list of lines.'),
  table: z.string().min(1).describe("The lines' table."),
  link: z
    .record(z.string(), z.string())
    .refine((link) => Object.keys(link).length > 0, 'name at least one column, as in { order_id: id }')
    .describe("Each linking column of the lines' table, and the header's column that fills it: `{ order_id: id }`."),
});

export const responseOptions = z
  .strictObject({
    ...connectionOptions.shape,
    table: z
      .string()
      .min(1)
      .optional()
      .describe('The table that gets a row for each record, as `name` or `schema.name`.'),
    key: columnNames.optional().describe('The columns of a unique index. A row with the same key is updated.'),
    replace: z
      .union([z.boolean(), columnNames])
      .default(false)
      .describe('Deletes first: `true` all rows, a list of columns the rows that agree in them with some record.'),
    lines: z
      .union([lines, z.array(lines)])
      .transform((given) => [given].flat())
      .optional()
      .describe('Lists in the record that go into tables of their own.'),
    statement: z
      .string()
      .min(1)
      .optional()
      .describe('Instead of `table`: a statement to run for each record. `:name` binds that field.'),
    ledger: z
      .string()
      .min(1)
      .default('yardmaster_deliveries')
      .describe('The table that records deliveries, so that none is repeated. It is created if it is missing.'),
  })
  .superRefine((options, context) => {
    const addIssue = (option: string, message: string): void =>
      context.addIssue({ code: 'custom', path: [option], message });
    if (!options.table === !options.statement) addIssue('table', 'give either "table" or "statement"');
    for (const option of ['key', 'replace', 'lines'] as const) {
      if (options.statement && options[option]) addIssue(option, 'goes with "table", not with "statement"');
    }
  });

export type ResponseOptions = z.output<typeof responseOptions>;
