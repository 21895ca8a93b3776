import { FIELD_TYPES, MAX_WAIT_DATA_BYTES, TASK_ROLES } from '@yardmaster/protocol';
import { z } from 'zod';
import type { Contract } from '../operation.ts';
import { createPageSchema, json, nullableString, time } from '../schemas.ts';
import { optionalShortText, waitBase, waitBaseFilter } from './waits.ts';

const taskFilter = waitBaseFilter.extend({
  assignee: optionalShortText,
  overdue: z.enum(['true']).optional().describe('Only those whose due time has passed.'),
});

const taskSummary = waitBase.extend({
  title: z.string(),
  assignee: nullableString,
  role: z.enum(TASK_ROLES),
  overdue: z.boolean(),
  escalatedAt: time.nullable(),
  /** Whether the caller may complete it now. */
  mayComplete: z.boolean(),
});
export type TaskSummary = z.infer<typeof taskSummary>;

const formField = z.object({
  type: z.enum(FIELD_TYPES),
  label: z.string().optional(),
  optional: z.boolean(),
  options: z.array(z.string()).optional(),
  min: z.number().optional(),
  max: z.number().optional(),
});

const taskView = taskSummary.extend({
  description: nullableString,
  form: z.record(z.string(), formField).nullable(),
  /** A number too long for a double is shown as its digits. The next profile gets it as a number. */
  input: json,
  result: json,
});
export type TaskView = z.infer<typeof taskView>;

const assignment = z.strictObject({
  assignee: optionalShortText.unwrap().nullable().describe("A user's name, or null for anyone of the task's role."),
});

export const tasksContract = {
  'GET /tasks': {
    role: 'operator',
    summary: 'Tasks: open ones oldest first, others newest first',
    query: taskFilter,
    response: createPageSchema(taskSummary),
  },
  'GET /tasks/:id': {
    role: 'operator',
    summary: 'A task with its data and its form',
    response: taskView,
  },
  'POST /tasks/:id/complete': {
    role: 'operator',
    summary: 'Complete a task. A second request gets 409',
    // JSON text, so that no number is rounded in transit.
    body: z.string().describe('The result, as JSON.'),
    maxBodyBytes: MAX_WAIT_DATA_BYTES,
    response: taskView,
  },
  'POST /tasks/:id/assign': {
    role: 'operator',
    summary: 'Assign a task to a user, or back to its role',
    body: assignment,
    response: taskView,
  },
  'POST /tasks/:id/cancel': {
    role: 'operator',
    summary: 'Cancel a task. Its chain does not continue from there',
    response: taskView,
  },
} satisfies Contract;
