import { DEFINITION_KINDS, getKindSpec, listDefinitionKinds } from '@yardmaster/protocol';
import { z } from 'zod';
import { expandKeys, type Contract } from '../operation.ts';
import { createPageSchema, nameCursorQuery, nullableString, numberCursorQuery, time } from '../schemas.ts';
import { stats } from './cluster.ts';

export const kind = z.enum(DEFINITION_KINDS);
const definitionSummary = z.object({ name: z.string(), version: z.int(), author: z.string(), savedAt: time });
export type DefinitionSummary = z.infer<typeof definitionSummary>;

const definitionView = definitionSummary.extend({ source: z.string() });

const versionView = definitionView.omit({ name: true });
export type VersionView = z.infer<typeof versionView>;

const connectionSummary = definitionSummary.extend({ type: nullableString });
export type ConnectionSummary = z.infer<typeof connectionSummary>;

const saveResponse = z.object({
  name: z.string(),
  version: z.int(),
  result: z.enum(['created', 'changed', 'unchanged']),
});
export type SaveResponse = z.infer<typeof saveResponse>;

const profileSummary = definitionSummary.extend({
  enabled: z.boolean(),
  description: nullableString,
  /** The types and formats that it uses. */
  agent: nullableString,
  read: nullableString,
  write: nullableString,
  responses: z.array(z.string()),
  next: z.array(
    z.object({
      profile: z.string(),
      via: z.enum(['chain', 'balanced', 'wait', 'rejects', 'error', 'task', 'acknowledgement']),
    }),
  ),
  /** `failing`: a job failed in the last hour. `blocked` and `broken` (its agent) come with a `problem`. */
  health: z.enum(['ok', 'disabled', 'failing', 'blocked', 'broken']),
  problem: nullableString,
  jobs: stats.shape.jobs,
  /** The mean run time of its jobs. */
  runMs: z.number().nullable(),
});
export type ProfileSummary = z.infer<typeof profileSummary>;
/** An edge of the chain graph. */
export type ProfileLink = ProfileSummary['next'][number];

const profileView = profileSummary.extend({ source: nullableString });
export type ProfileView = z.infer<typeof profileView>;

const applyRequest = z.strictObject({
  definitions: z
    .array(z.strictObject({ kind, name: z.string(), source: z.string(), ifVersion: z.int().min(0).optional() }))
    .max(4000),
  /** Validates the definitions and reports the changes, without saving. */
  dryRun: z.boolean().optional(),
});
export type ApplyRequest = z.infer<typeof applyRequest>;

const applyResult = z.object({
  /** In a dry run, `before` is the source that a change would replace. */
  results: z.array(saveResponse.extend({ kind, before: z.string().optional() })),
});
export type ApplyResult = z.infer<typeof applyResult>;

const MAX_APPLY_BYTES = 32 * 1024 * 1024;

export const VERSIONED_KINDS = listDefinitionKinds({ isSecret: false });
/** The kinds with the default list operation, and those with the default read operation. The others have extra fields. */
export const DEFAULT_LIST_KINDS = DEFINITION_KINDS.filter((kind) => kind !== 'profile' && kind !== 'connection');
export const DEFAULT_VIEW_KINDS = VERSIONED_KINDS.filter((kind) => kind !== 'profile');

const IF_MATCH = {
  'If-Match': 'The `ETag` that the caller last saw. The answer is 412 if there is another by now.',
};

export const definitionsContract = {
  'GET /profiles': {
    role: 'viewer',
    summary: 'List profiles with their health, and their downstream profiles',
    query: nameCursorQuery,
    response: createPageSchema(profileSummary),
  },
  'GET /profiles/:name': {
    role: 'viewer',
    summary: 'A profile, for operators with its source',
    response: profileView,
  },
  ...expandKeys(['enable', 'disable'], (action) => ({
    'POST /profiles/:name/{action}': {
      role: 'admin',
      summary: `${action === 'enable' ? 'Enable' : 'Disable'} a profile cluster-wide`,
      response: saveResponse,
    },
  })),
  ...expandKeys(DEFAULT_LIST_KINDS, (kind) => ({
    'GET /{kind}s': {
      role: getKindSpec(kind).isSecret ? 'admin' : 'viewer',
      summary: `List ${kind}s`,
      query: nameCursorQuery,
      response: createPageSchema(definitionSummary),
    },
  })),
  'GET /connections': {
    role: 'viewer',
    summary: 'List connections',
    query: nameCursorQuery,
    response: createPageSchema(connectionSummary),
  },
  ...expandKeys(DEFAULT_VIEW_KINDS, (kind) => ({
    'GET /{kind}s/:name': {
      role: 'operator',
      summary: `A ${kind} with its source`,
      response: definitionView,
    },
  })),
  ...expandKeys(DEFINITION_KINDS, (kind) => ({
    'PUT /{kind}s/:name': {
      role: 'admin',
      summary: `Save a ${kind}. It is live on every node once this returns`,
      headers: { ...IF_MATCH, 'If-None-Match': '`*` saves it only if there is none of this name.' },
      body: z.string(),
      maxBodyBytes: getKindSpec(kind).maxSourceBytes,
      response: saveResponse,
      statuses: [200, 201],
    },
    'DELETE /{kind}s/:name': {
      role: 'admin',
      summary: `Delete a ${kind}`,
      headers: IF_MATCH,
    },
  })),
  'POST /apply': {
    role: 'admin',
    summary: 'Save several definitions atomically',
    body: applyRequest,
    maxBodyBytes: MAX_APPLY_BYTES,
    response: applyResult,
  },
  ...expandKeys(VERSIONED_KINDS, (kind) => ({
    'GET /{kind}s/:name/versions': {
      role: 'operator',
      summary: `A ${kind}'s versions, newest first. They are retained after its deletion`,
      query: numberCursorQuery,
      response: createPageSchema(versionView),
    },
    'GET /{kind}s/:name/versions/:version': {
      role: 'operator',
      summary: `One version of a ${kind}`,
      response: versionView,
    },
    'POST /{kind}s/:name/rollback': {
      role: 'admin',
      summary: `Save an earlier version of a ${kind} as the newest, by default the one before`,
      headers: IF_MATCH,
      body: z.strictObject({ version: z.int().min(1).optional() }),
      response: saveResponse,
    },
  })),
} satisfies Contract;
