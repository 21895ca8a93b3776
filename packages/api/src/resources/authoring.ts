import { getKindSpec, listDefinitionKinds } from '@yardmaster/protocol';
import { z } from 'zod';
import type { Contract } from '../operation.ts';
import { json, sourceProblem } from '../schemas.ts';
import { kind } from './definitions.ts';
import { jobError } from './jobs.ts';

const checkResult = z.object({
  problems: z.array(sourceProblem),
});
export type CheckResult = z.infer<typeof checkResult>;

const sample = z.union(
  [
    z.strictObject({ text: z.string(), name: z.string().optional() }),
    z.strictObject({ base64: z.string(), name: z.string().optional() }),
    z.strictObject({ job: z.string() }),
  ],
  'give one of "text", "base64" and "job"',
);
export type Sample = z.infer<typeof sample>;

const previewOutput = z.object({
  mediaType: z.string(),
  size: z.int(),
  text: z.string().optional(),
  truncated: z.boolean(),
});
export type PreviewOutputView = z.infer<typeof previewOutput>;

const previewView = checkResult.extend({
  /** `read`, then each step: its output record count, and the first records. */
  stages: z.array(z.object({ name: z.string(), count: z.int(), records: z.array(json) })),
  output: previewOutput.optional(),
  error: jobError.optional(),
  rejected: z.object({ count: z.int(), first: z.array(json) }),
  acknowledgements: z.array(previewOutput),
  logs: z.array(z.string()),
});
export type PreviewView = z.infer<typeof previewView>;

const proposalView = z.object({
  /** A profile, as YAML. */
  source: z.string(),
  format: z.string(),
  /** The sample's fields, each with the expression that reads it. */
  fields: z.array(z.object({ name: z.string(), expression: z.string(), example: json })),
});
export type ProposalView = z.infer<typeof proposalView>;

export const MAX_SAMPLE_BYTES = 8 * 1024 * 1024;
const MAX_BODY_BYTES = 2 * MAX_SAMPLE_BYTES;

const connectionTest = z.object({ ok: z.boolean(), message: z.string() });
export type ConnectionTest = z.infer<typeof connectionTest>;

export const authoringContract = {
  'GET /authoring/schema': {
    role: 'viewer',
    summary: 'The JSON Schema of a profile or a connection, for editors',
    query: z.strictObject({ kind: z.enum(listDefinitionKinds({ language: 'yaml' })).default('profile') }),
    response: z.record(z.string(), z.unknown()),
  },
  'POST /authoring/check': {
    role: 'admin',
    summary: 'Validate a source without saving it',
    body: z.strictObject({ source: z.string(), name: z.string().optional(), kind: kind.default('profile') }),
    maxBodyBytes: MAX_BODY_BYTES,
    response: checkResult,
  },
  'POST /authoring/preview': {
    role: 'admin',
    summary: 'Run a profile on a sample, and show the records after each step. Nothing is delivered',
    body: z.strictObject({ source: z.string().max(getKindSpec('profile').maxSourceBytes), sample }),
    maxBodyBytes: MAX_BODY_BYTES,
    response: previewView,
  },
  'POST /authoring/propose': {
    role: 'admin',
    summary: 'Propose a profile for a sample',
    body: z.strictObject({ sample, name: z.string().optional() }),
    maxBodyBytes: MAX_BODY_BYTES,
    response: proposalView,
  },
  'POST /connections/:name/test': {
    role: 'admin',
    summary: 'Connect from the leader and sign in, with the saved connection or with this source',
    body: z.strictObject({ source: z.string().optional() }),
    maxBodyBytes: 2 * getKindSpec('connection').maxSourceBytes,
    response: connectionTest,
  },
} satisfies Contract;
