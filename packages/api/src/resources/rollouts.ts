import { duration } from '@yardmaster/protocol/schemas';
import { z } from 'zod';
import type { Contract } from '../operation.ts';
import { createPageSchema, json, nameCursorQuery, numberCursorQuery, time } from '../schemas.ts';
import { wait } from './jobs.ts';

const role = z.enum(['controller', 'worker']);

const summary = z.object({
  state: z.enum(['running', 'done', 'failed']),
  author: z.string(),
  startedAt: time,
  endedAt: time.nullable(),
  error: z.string().nullable(),
});

export const restartProgress = summary.extend({
  /** In restart order. */
  nodes: z.array(z.object({ name: z.string(), role, state: z.enum(['waiting', 'restarting', 'done', 'failed']) })),
});
export type RestartProgress = z.infer<typeof restartProgress>;

const commandRun = summary.extend({
  id: z.int(),
  command: z.string(),
  /** Of the command's module. */
  version: z.int(),
  args: json,
  oneByOne: z.boolean(),
  nodes: z.array(
    z.object({
      name: z.string(),
      role,
      state: z.enum(['waiting', 'running', 'done', 'failed', 'skipped']),
      result: json,
      error: z.string().nullable(),
    }),
  ),
});
export type CommandRun = z.infer<typeof commandRun>;

const rolloutRequest = z.strictObject({
  nodes: z.array(z.string()).min(1).optional().describe('Only the nodes of these names.'),
  role: role.optional().describe('Only controllers, or only workers.'),
  labels: z.array(z.string()).optional().describe('Only workers with all of these labels.'),
  timeout: duration
    .refine((ms) => ms >= 100 && ms <= 86_400_000, 'must lie between 100ms and 1d')
    .optional()
    .describe('How long each node has to rejoin once it has drained, or to run a command. By default `1m`.'),
});

const commandRequest = rolloutRequest.extend({
  args: json.optional().describe('The value passed to the command as `args`.'),
  oneByOne: z.boolean().default(false).describe('Run on the nodes sequentially, and stop at the first failure.'),
});
export type CommandRequest = z.input<typeof commandRequest>;

const waitQuery = z.strictObject({
  wait: wait.describe('A duration such as `30s` for which to wait until it has ended.'),
});

export const rolloutsContract = {
  'POST /cluster/restart': {
    role: 'admin',
    summary: 'Restart the nodes one at a time, the leader last',
    body: rolloutRequest,
    response: restartProgress,
    statuses: [202],
  },
  'GET /cluster/restart': {
    role: 'viewer',
    summary: 'The progress of the latest rolling restart',
    response: restartProgress,
  },
  'GET /cluster/commands': {
    role: 'operator',
    summary: 'List the modules that export a `command`',
    query: nameCursorQuery,
    response: createPageSchema(z.object({ name: z.string(), version: z.int() })),
  },
  'POST /cluster/commands/:name': {
    role: 'admin',
    summary: "Run a module's `command` on all nodes or some",
    query: waitQuery,
    body: commandRequest,
    response: commandRun,
    statuses: [202, 200],
  },
  'GET /cluster/runs': {
    role: 'operator',
    summary: 'List the runs of commands, newest first',
    query: numberCursorQuery,
    response: createPageSchema(commandRun),
  },
  'GET /cluster/runs/:id': {
    role: 'operator',
    summary: "One run of a command, with each node's result",
    query: waitQuery,
    response: commandRun,
  },
} satisfies Contract;
