import { duration } from '@yardmaster/connectors';
import { FIELD_TYPES, TASK_ROLES } from '@yardmaster/protocol';
import { definitionName } from '@yardmaster/protocol/schemas';
import { z } from 'zod';

const MAX_FIELDS = 30;
const TEN_YEARS_MS = 3650 * 86_400_000;

const positiveDuration = duration.refine((ms) => ms > 0 && ms <= TEN_YEARS_MS, 'must be more than 0 and at most 3650d');
const role = z.enum(TASK_ROLES);
const key = z.string().min(1);
const each = z.boolean().default(false);

const field = z
  .strictObject({
    type: z.enum(FIELD_TYPES).describe('The type of the value. A date is written as 2027-01-31.'),
    label: z.string().max(200).optional().describe("Displayed instead of the field's name."),
    optional: z.boolean().default(false).describe('Whether it may be omitted. It is then `null`.'),
    options: z.array(z.string().min(1).max(200)).min(1).max(200).optional().describe('What a `choice` offers.'),
    min: z.number().optional().describe('The minimum value, or the minimum length of text.'),
    max: z.number().optional().describe('The maximum value, or the maximum length of text.'),
  })
  .superRefine(({ type, options, min, max }, context) => {
    if ((type === 'choice') !== (options !== undefined))
      context.addIssue('a choice needs "options", and no other type takes them');
    if ((min ?? max) !== undefined && !['text', 'number', 'integer'].includes(type))
      context.addIssue(`a ${type} takes neither "min" nor "max"`);
    if (min! > max!) context.addIssue('"min" is more than "max"');
  });

const form = z
  .record(z.string().regex(/^[A-Za-z]\w{0,63}$/, 'use up to 64 letters, digits and "_", starting with a letter'), field)
  .refine((fields) => Object.keys(fields).length <= MAX_FIELDS, `a form has at most ${MAX_FIELDS} fields`);

const task = z
  .strictObject({
    title: z.string().min(1).describe('What the inbox shows. It may contain `${...}`.'),
    description: z.string().optional().describe('What to do. It may contain `${...}`.'),
    form: form.optional().describe('The fields of the result, by name. Without it, any JSON is a result.'),
    assignee: z
      .string()
      .optional()
      .describe('The one user, admins aside, who may complete it. It may contain `${...}`.'),
    role: role.default('operator').describe('The minimum role that may complete it.'),
    due: positiveDuration.optional().describe('After this long it is overdue.'),
    escalate: z
      .strictObject({
        assignee: z.string().optional().describe('The user who gets it. It may contain `${...}`.'),
        role: role
          .optional()
          .describe('The role that gets it. Without `assignee`, anyone of that role may complete it.'),
        profile: definitionName.optional().describe('Gets one job with `{ task, input }`, such as to send a reminder.'),
      })
      .optional()
      .describe('What happens, once, when it becomes overdue. It stays open.'),
    profile: definitionName.optional().describe('Gets `{ task, input, result }` once it is completed.'),
    each: each.describe('Creates one task for each record.'),
  })
  .refine(({ due, escalate }) => !escalate || due !== undefined, { path: ['escalate'], error: 'needs "due"' });

const wait = z.strictObject({
  key: key.describe('The key of the message, such as `order-${record.id}`. All profiles share the keys.'),
  timeout: positiveDuration.describe('How long to wait.'),
  profile: definitionName.optional().describe('Gets `{ key, input, message }` once the message has arrived.'),
  onTimeout: definitionName
    .optional()
    .describe('Gets `{ key, input, message: null }` if none arrived before the timeout. By default, `profile` does.'),
  each: each.describe('Waits for one message for each record.'),
});

const message = z.strictObject({
  key: key.describe('The key that a chain waits for, such as `order-${record.reference}`.'),
  keep: positiveDuration.prefault('7d').describe('How long the message is kept if no chain waits for it yet.'),
  each: each.describe('Sends one message for each record.'),
});

/** The responses that suspend or resume a chain. They are recorded in the same commit as their job. */
export const waitResponses = [
  { type: 'task', description: 'Creates a task for a person, and continues with its result.', options: task },
  { type: 'wait', description: 'Waits for a message with a matching key, and continues with it.', options: wait },
  { type: 'message', description: 'Sends the output to the chain that waits for this key.', options: message },
];

export type WaitResponseSpec =
  | ({ type: 'task' } & z.output<typeof task>)
  | ({ type: 'wait' } & z.output<typeof wait>)
  | ({ type: 'message' } & z.output<typeof message>);

const escapeNothing = (value: string): string => value;

/** The options of these responses that accept data. */
export const WAIT_TEMPLATES = {
  title: escapeNothing,
  description: escapeNothing,
  assignee: escapeNothing,
  'escalate.assignee': escapeNothing,
  key: escapeNothing,
};

export function isWaitResponse<Spec extends { type: string }>(response: Spec): response is Spec & WaitResponseSpec {
  return waitResponses.some(({ type }) => type === response.type);
}
