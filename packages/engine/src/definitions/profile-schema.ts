import { duration } from '@yardmaster/connectors';
import { z } from 'zod';
import type { Choice } from './choice.ts';
import { agentChoice, definitionName, responseChoice, type ResponseSpec } from './connector-options.ts';
import { claimOptions, duplicateOptions } from './input-options.ts';
import { readChoice, writeChoice } from './format-options.ts';
import { operationOptions } from './operations-schema.ts';
import { stepsSchema } from './step-schema.ts';

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const RATE = /^([1-9]\d{0,8}) ?\/ ?([1-9]\d{0,4})?([smhd])$/;
const RATE_HINT = 'write a count for each period, such as 100/s, 20/m or 5/10s';

const rate = z
  .string(RATE_HINT)
  .regex(RATE, RATE_HINT)
  .transform((text) => {
    const [, count, periods = '1', unit = 's'] = RATE.exec(text)!;
    return { count: Number(count), perMs: Number(periods) * UNIT_MS[unit]! };
  });

// Timers overflow beyond 24.8 days, and would fire immediately.
const timeout = duration.refine((ms) => ms > 0 && ms <= 24 * UNIT_MS.d!, 'must be more than 0 and at most 24d');

const onError = z.strictObject({
  profile: definitionName.describe('The profile that runs.'),
  send: z
    .enum(['report', 'input'])
    .default('report')
    .describe("Its input: a JSON report of the job, the error and the input, or the failed job's input itself."),
});

const texts = z.record(z.string(), z.string());
const document = z.union([z.string(), z.array(z.unknown()), z.record(z.string(), z.unknown())]);

const testSchema = z
  .strictObject({
    name: z.string().optional().describe('What the test shows.'),
    input: document.optional().describe('The input: text, or values that are sent as JSON.'),
    inputFile: z.string().optional().describe('A file with the input, relative to the profile.'),
    inputName: z.string().optional().describe('What expressions see as `input.name`.'),
    headers: texts.optional().describe('What expressions see as `input.headers`.'),
    query: texts.optional().describe('What expressions see as `input.query`.'),
    params: texts.optional().describe('What expressions see as `input.params`.'),
    vars: z.record(z.string(), z.json()).optional().describe('The variables that the job begins with.'),
    state: z.record(z.string(), z.json()).optional().describe('What the shared state contains when the test begins.'),
    output: document.optional().describe('The expected output: its text, or the records as values.'),
    outputFile: z.string().optional().describe('A file with the expected output, relative to the profile.'),
    rejected: z.int().min(0).optional().describe('How many records are expected to go to `rejects`. Without it, none.'),
    acknowledgement: z.string().min(1).optional().describe('Text that an acknowledgement must contain.'),
    error: z.string().min(1).optional().describe('Text that the error must contain.'),
  })
  .superRefine((test, context) => {
    const countDefined = (...keys: (keyof typeof test)[]) => keys.filter((key) => test[key] !== undefined).length;
    if (countDefined('input', 'inputFile') !== 1) context.addIssue('give either "input" or "inputFile"');
    if (countDefined('output', 'outputFile', 'error') !== 1) {
      context.addIssue('give one of "output", "outputFile" and "error"');
    }
  });

export type ProfileTest = z.output<typeof testSchema>;

/**
 * `toSchema` converts each choice to a schema: its parser for validation, or the union of its shapes for JSON Schema.
 */
// oxlint-disable-next-line typescript/explicit-module-boundary-types -- the spec's type is inferred from here
export function createProfileSchema(toSchema: <T>(choice: Choice<T>) => z.ZodType<T>) {
  return z.strictObject({
    name: definitionName.describe('Names the profile in the cluster, in chains and in URLs.'),
    description: z.string().optional().describe('What the profile is for.'),
    enabled: z.boolean().default(true).describe('Whether the profile accepts input.'),
    agent: toSchema(agentChoice)
      .optional()
      .describe('Where input comes from. Any profile also accepts submitted and chained input.'),
    claim: claimOptions
      .optional()
      .describe("Shares the agent's directory or HTTP path with other profiles, and selects this profile's input."),
    duplicates: duplicateOptions.optional().describe('Drops input that repeats an earlier one, however it arrives.'),
    read: toSchema(readChoice).optional().describe('How the input becomes records. JSON, if records are needed.'),
    steps: stepsSchema.default([]).describe('What happens to each record, in order.'),
    write: toSchema(writeChoice).optional().describe('How records become the output. The format read, by default.'),
    responses: z.array(toSchema(responseChoice)).max(100).default([]).describe('Where the output goes, in order.'),
    rejects: z
      .strictObject({
        profile: definitionName.describe('Gets one job: a JSON list of `{ line, place, reason, record }`.'),
        max: z.int().min(0).optional().describe('With more bad records than this, the job fails.'),
      })
      .optional()
      .describe('Sets aside the records that fail in reading or in a step. Without it, one bad record fails the job.'),
    acknowledge: z
      .strictObject({ profile: definitionName.describe('Gets one job for each acknowledgement.') })
      .optional()
      .describe('Answers EDIFACT and X12 input with acknowledgements, also when it is refused.'),
    onError: z
      .union([definitionName.transform((profile) => onError.parse({ profile })), onError])
      .optional()
      .describe('A profile that runs once for each job that has finally failed. It sees the cause as `vars.error`.'),
    route: z
      .strictObject({ labels: z.array(z.string().min(1)).describe('A worker needs all of these labels.') })
      .default({ labels: [] })
      .describe('Which workers may run the jobs.'),
    timeout: timeout.prefault('10m').describe('How long one attempt may take.'),
    retry: z
      .strictObject({
        attempts: z.int().min(1).max(1000).default(5).describe('How many attempts a job gets, the first included.'),
        delay: duration.prefault('1s').describe('The delay before the second attempt. It doubles each time.'),
        maxDelay: duration.prefault('5m').describe('The maximum delay between two attempts.'),
      })
      .prefault({})
      .describe('Errors of a target are retried. Errors in the data fail immediately.'),
    concurrency: z.int().min(1).optional().describe('How many jobs may run concurrently in the whole cluster.'),
    rate: rate.optional().describe('How many jobs may start in the whole cluster, such as `100/s`.'),
    priority: z.int().min(-1000).max(1000).default(0).describe('Jobs of a higher priority start first.'),
    ...operationOptions,
    orderBy: z
      .string()
      .optional()
      .describe(
        'An expression over `input` and `vars`. Jobs with the same value run one chain at a time, in order of acceptance.',
      ),
    tests: z.array(testSchema).default([]).describe('Examples that `yardmaster test` runs.'),
  });
}

/** A valid profile as plain JSON, with defaults filled in and durations in milliseconds. */
export type ProfileSpec = z.output<ReturnType<typeof createProfileSchema>>;

/** Returns a profile for a response's own `steps` and `write`. Its input is the records that `spec` wrote. */
export function createResponseProfile(spec: ProfileSpec, response: ResponseSpec): ProfileSpec | undefined {
  const { steps, write, ...plain } = response;
  if (!write) return undefined;
  const { agent: _agent, rejects: _rejects, acknowledge: _acknowledge, ...rest } = spec;
  return { ...rest, steps: steps ?? [], write, responses: [plain as ResponseSpec] };
}
