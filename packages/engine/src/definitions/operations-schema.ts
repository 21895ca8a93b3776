import { duration, interval, period, scheduleOptions } from '@yardmaster/connectors';
import { checkExpression, compileExpression } from '@yardmaster/profile';
import { z } from 'zod';
import { type AgentSpec, definitionName } from './connector-options.ts';
import { BYTES, type FormatSpec } from './format-options.ts';
import type { Issue } from './issues.ts';

export const BUSINESS_KEY_NAMES = ['record', 'input'];
const MAX_KEYS = 8;

const keyName = z.string().regex(/^[A-Za-z][\w-]{0,39}$/, 'name a key with a letter, then letters, digits, "_" or "-"');

const keys = z
  .record(keyName, z.string('write an expression, such as record.order_id'))
  .refine((entries) => Object.keys(entries).length <= MAX_KEYS, `a profile can have ${MAX_KEYS} keys`);

const retentionPeriods = z
  .strictObject({
    jobs: period.optional().describe('How long a job is kept after it has ended, such as `90d`, or `forever`.'),
    payloads: period
      .optional()
      .describe('How long its input and output are kept. They are deleted with the job at the latest.'),
  })
  .refine(
    ({ jobs, payloads }) => typeof jobs !== 'number' || (payloads !== 'forever' && (payloads ?? 0) <= jobs),
    'payloads go with their jobs, so they cannot be kept for longer',
  );

const keep = z.union(
  [retentionPeriods, period.transform((jobs): z.output<typeof retentionPeriods> => ({ jobs }))],
  'write a period such as 30d, or { jobs: 90d, payloads: 7d }',
);

const recovery = z.boolean().default(false).describe('Runs this profile once more when the incident has ended.');
const profiles = z.array(definitionName).min(1).optional().describe('The profiles to watch. All, by default.');

const rule = z.discriminatedUnion(
  'for',
  [
    z.strictObject({
      for: z.literal('failures'),
      profiles,
      quiet: interval.prefault('15m').describe("A profile's incident ends after this long without a new failure."),
      recovery,
    }),
    z.strictObject({
      for: z.literal('backlog'),
      profiles,
      above: z.int().min(0).describe('How many jobs of one profile may be queued or running.'),
      lasting: duration.prefault('1m').describe('How long the count must exceed `above`.'),
      recovery,
    }),
    z.strictObject({ for: z.literal('lost-node'), recovery }),
    z.strictObject({
      for: z.literal('silence'),
      profile: definitionName.describe('The profile that expects input.'),
      key: z
        .record(keyName, z.string('put the value in quotes').trim().min(1).max(200))
        .refine((entries) => Object.keys(entries).length === 1, 'give one business key, such as { partner: acme }')
        .optional()
        .describe('Only jobs with this business key count.'),
      within: interval.describe('A job must have arrived within this time.'),
      by: scheduleOptions.schedule.describe('A cron pattern of deadlines. With it, `within` counts back from each.'),
      timezone: scheduleOptions.timezone.describe('The time zone of `by`.'),
      recovery,
    }),
  ],
  'write "for:" with one of failures, backlog, lost-node and silence',
);

export type WatchRule = z.output<typeof rule>;

export const operationOptions = {
  keys: keys.optional().describe('Business keys to find jobs by: expressions over `input` and each `record` as read.'),
  keep: keep.optional().describe("How long ended jobs are kept. By default, the cluster's settings apply."),
  watch: z.array(rule).max(100).optional().describe('Runs this profile once for each incident that these rules find.'),
};

type OperationsSpec = z.output<z.ZodObject<typeof operationOptions>> & { read?: FormatSpec; agent?: AgentSpec };

export function* validateOperations({ keys = {}, read, watch, agent }: OperationsSpec): Iterable<Issue> {
  for (const [name, source] of Object.entries(keys)) {
    const path = ['keys', name];
    const message = checkExpression(source, BUSINESS_KEY_NAMES);
    if (message) yield { path, message };
    else if (
      (read?.format ?? BYTES) === BYTES &&
      compileExpression(source, BUSINESS_KEY_NAMES, { tables: new Map(), modules: new Map() }).uses.has('record')
    ) {
      yield { path, message: 'there are no records, since the profile has no "read" format' };
    }
  }
  if (watch && agent) {
    yield { path: ['watch'], message: 'the failures of a watching profile raise no alert, so it cannot have an agent' };
  }
}
