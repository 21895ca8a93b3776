import { isJobId, JOB_STATUSES, type JobError } from '@yardmaster/protocol';
import { duration } from '@yardmaster/protocol/schemas';
import { z } from 'zod';
import type { Contract } from '../operation.ts';
import { createPageSchema, nameCursorQuery, nullableString, numberCursorQuery, time } from '../schemas.ts';

const shortText = z.string().regex(/^[^\0]{1,200}$/, 'give 1 to 200 characters');
const isoDateTime = z.union(
  [z.iso.datetime({ offset: true }), z.iso.date()],
  'write a time such as 2027-01-31T08:00:00Z',
);

export const jobFilter = z
  .strictObject({
    profile: shortText,
    status: z.enum(JOB_STATUSES),
    node: shortText.describe('The node that the job ended on, or is running on.'),
    root: z.string().refine(isJobId, "give a job's id").describe("The id of the chain's first job."),
    from: isoDateTime.describe('Created at or after this time.'),
    to: isoDateTime.describe('Created before this time.'),
    q: shortText.describe(
      "A job's id, or text in an input's name. For operators also a business key, and text in errors and small payloads.",
    ),
    key: z
      .string()
      .regex(/^[\w-]{1,40}=[^\0]{1,200}$/, "write a key's name and its value, such as order=4711")
      .describe('A business key, as `NAME=VALUE`. For operators.'),
    resolved: z.enum(['true', 'false']).describe('Only resolved, or only unresolved, failed jobs.'),
  })
  .partial();
export type JobFilter = z.infer<typeof jobFilter>;

export const jobError = z.object({
  message: z.string(),
  line: z.int().optional(),
  kind: z.enum(['data', 'profile', 'target', 'timeout', 'system']),
}) satisfies z.ZodType<JobError>;

const jobSummary = z.object({
  id: z.string(),
  profile: z.string(),
  /** The profile's version, once an attempt has ended. */
  version: z.int().nullable(),
  status: z.enum(JOB_STATUSES),
  node: nullableString,
  attempts: z.int(),
  parent: nullableString,
  root: z.string(),
  /** The input's name. */
  name: nullableString,
  /** For a job that waits for a retry, that of its last attempt. Below `operator`, it holds nothing from the data. */
  error: jobError.nullable(),
  createdAt: time,
  startedAt: time.nullable(),
  endedAt: time.nullable(),
  /** When a waiting job resumes. */
  dueAt: time.nullable(),
});
export type JobSummary = z.infer<typeof jobSummary>;

const jobPage = z.object({
  items: z.array(jobSummary),
  next: nullableString,
  /** With a short page that has a `next`: the creation time that the search has reached. */
  searchedTo: time.nullable(),
});
export type JobPage = z.infer<typeof jobPage>;

const attemptDetail = {
  logs: z.array(z.string()),
  responses: z.array(
    z.object({ type: z.string(), status: z.enum(['delivered', 'skipped', 'failed']), note: z.string().optional() }),
  ),
};
const texts = z.record(z.string(), z.string());
const replay = z.object({
  of: z.string(),
  version: z.int().optional(),
  response: z.int().optional(),
  followsCurrent: z.boolean().optional(),
  bulk: z.string().optional(),
  inputOf: z.string().optional(),
  checksDuplicates: z.literal(true).optional(),
});
const inputInfo = z
  .object({
    name: z.string(),
    contentType: z.string(),
    headers: texts,
    query: texts,
    params: texts,
    scheduledAt: z.string(),
    replay,
    vars: z.string(),
  })
  .partial();

const jobView = jobSummary.extend({
  /** `info` is null below `operator`. */
  input: z.object({ size: z.int(), info: inputInfo.nullable() }),
  output: z.object({ size: z.int() }).nullable(),
  /** Retention has purged the input and the output. */
  payloadsRemoved: z.boolean(),
  /** Its business keys. Empty below `operator`. */
  keys: z.record(z.string(), z.array(z.string())),
  resolution: z.object({ at: time, by: z.string(), note: nullableString }).nullable(),
  replay: replay.nullable(),
  /** The attempts that have ended, oldest first: at most the last hundred. */
  history: z.array(
    jobSummary
      .pick({ version: true, node: true, startedAt: true, error: true })
      .extend({ endedAt: time, ...attemptDetail }),
  ),
  ...attemptDetail,
  /** Why a queued job is not being dispatched, or which ordering key, switch or target blocks a waiting one. */
  blocked: nullableString,
});
export type JobView = z.infer<typeof jobView>;
export type AttemptView = JobView['history'][number];

export const wait = duration
  .refine((ms) => ms <= 3_600_000, 'must be at most 1h')
  .optional()
  .describe('A duration such as `30s` for which to wait until the job has ended.');

export const submitResponse = z.object({ id: z.string() });
export type SubmitResponse = z.infer<typeof submitResponse>;

const positiveInteger = z.coerce.number<number>().int().min(1).max(1_000_000_000);

export const replayOptions = z
  .strictObject({
    version: z
      .union(
        [z.enum(['current', 'original']), positiveInteger],
        'write "current", "original" or the number of a version',
      )
      .describe("The profile's version to replay on. The current one, by default."),
    response: positiveInteger.describe('The only response that the replay delivers, counted from 1.'),
  })
  .partial();
export type ReplayOptions = z.infer<typeof replayOptions>;

export const confirmation = z.strictObject({
  force: z
    .stringbool({ truthy: ['true'], falsy: ['false'] })
    .optional()
    .describe('`true` confirms the reason of a 409 that has `needsConfirmation`, and proceeds.'),
});

export const dismissal = z.strictObject({
  note: z
    .string()
    .regex(/^[^\0]{1,1000}$/, 'give 1 to 1000 characters')
    .optional()
    .describe('Why the failure is dismissed.'),
});

export const jobsContract = {
  'POST /profiles/:name/jobs': {
    role: 'submitter',
    summary: 'Submit the body as a job. Other query parameters are passed in `input.query`',
    query: z
      .object({ name: z.string().max(1000).optional().describe("The input's name."), wait })
      .catchall(z.string('give it once')),
    headers: {
      'Idempotency-Key': 'A key that this profile has seen makes no second job, and is answered with the first.',
      'Yardmaster-Delay': 'How long the job waits, as in `10m`, or until when, as in `2027-03-01T08:00+01:00`.',
      'Yardmaster-Params': 'Values for `input.params`, written as a query is.',
      traceparent: "The caller's span, which the job's spans follow from while tracing is on.",
    },
    streams: 'request',
    response: z.union([jobView, submitResponse]),
    statuses: [202, 200],
  },
  'POST /jobs/:id/replay': {
    role: 'operator',
    summary: 'Replay a job as a new job. An optional body replaces the input',
    query: replayOptions.extend(confirmation.shape),
    headers: { 'Idempotency-Key': 'A key that has replayed this job makes no second replay.' },
    streams: 'request',
    response: submitResponse,
    statuses: [202],
  },
  'GET /jobs': {
    role: 'viewer',
    summary: 'Find jobs, newest first. A page may be short and still have a `next`',
    query: jobFilter.extend(numberCursorQuery.shape),
    response: jobPage,
  },
  'GET /jobs/:id': {
    role: 'anyone',
    summary: 'A job with its attempts. A submitter sees only the jobs of its profiles',
    query: z.strictObject({ wait }),
    response: jobView,
  },
  'GET /jobs/:id/chain': {
    role: 'viewer',
    summary: "The job's whole chain, parents before their children",
    query: nameCursorQuery,
    response: createPageSchema(jobSummary),
  },
  'POST /jobs/:id/retry': {
    role: 'operator',
    summary: 'Run a failed or cancelled job again. One that is resolved or has not ended needs `force`',
    query: confirmation,
    response: jobView,
  },
  'POST /jobs/:id/cancel': {
    role: 'operator',
    summary: 'Cancel a job that has not ended',
    response: jobView,
  },
  'POST /jobs/:id/dismiss': {
    role: 'operator',
    summary: 'Resolve a failure without running the job again, so that it can be cleaned up',
    query: dismissal,
    response: jobView,
  },
} satisfies Contract;
