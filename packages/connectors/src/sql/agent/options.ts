import type { InputInfo } from '@yardmaster/protocol';
import { z } from 'zod';
import { duration } from '../../duration.ts';
import { scheduleOptions } from '../../schedule.ts';
import { columnNames, connectionOptions } from '../connection-options.ts';

export const agentOptions = z
  .strictObject({
    ...connectionOptions.shape,
    table: z.string().min(1).optional().describe('The table or view to read, as `name` or `schema.name`.'),
    where: z.string().min(1).optional().describe('An SQL condition that the rows must meet.'),
    cursor: columnNames.optional().describe('Columns that grow with each new or changed row, such as `[changed, id]`.'),
    late: duration.prefault('5m').describe('With `cursor`: how long after it got its cursor values a row may commit.'),
    start: z
      .enum(['beginning', 'end'])
      .default('beginning')
      .describe('With `cursor`: `end` skips the rows that exist at first.'),
    mark: z
      .string()
      .min(1)
      .optional()
      .describe("SQL assignments that take a row out of `where`, such as `status = 'sent'`."),
    delete: z.boolean().default(false).describe('Deletes each row once its job is stored.'),
    key: columnNames
      .optional()
      .describe('With `mark` or `delete`: the columns that identify a row. By default its primary key.'),
    query: z
      .string()
      .min(1)
      .optional()
      .describe('Instead of `table`: a query whose whole result is one job at each tick.'),
    batch: z.int().min(1).max(10_000).default(500).describe('The maximum number of rows of `table` per job.'),
    ...scheduleOptions,
    every: scheduleOptions.every.describe('The polling interval. For `table` it is `5s` by default.'),
  })
  .superRefine((options, context) => {
    const addIssue = (option: string, message: string): void =>
      context.addIssue({ code: 'custom', path: [option], message });
    const modes = (['cursor', 'mark', 'delete', 'query'] as const).filter((mode) => options[mode]);
    if (modes.length !== 1)
      addIssue(modes[1] ?? 'cursor', 'give exactly one of "cursor", "mark", "delete" and "query"');
    if (!options.table === !options.query) addIssue('table', 'give either "table" or "query"');
    if (options.mark && !options.where) addIssue('mark', 'needs "where", which tells the rows that are not marked yet');
    if (options.query && options.where) addIssue('where', 'belongs in the query');
    if (options.query && !options.every && !options.schedule) addIssue('query', 'needs "schedule" or "every"');
    if (options.key && !options.mark && !options.delete) addIssue('key', 'goes with "mark" or "delete"');
  });

export type AgentOptions = z.output<typeof agentOptions>;

export function getInputInfo({ table = 'query' }: AgentOptions): InputInfo {
  return { name: `${table}.json`, contentType: 'application/json' };
}
