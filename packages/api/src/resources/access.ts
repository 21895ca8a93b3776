import { ROLES } from '@yardmaster/protocol';
import { definitionName, duration } from '@yardmaster/protocol/schemas';
import { z } from 'zod';
import type { Contract } from '../operation.ts';
import { createPageSchema, nameCursorQuery, numberCursorQuery, time } from '../schemas.ts';

const name = z
  .string()
  .regex(/^[A-Za-z\d][\w.@+-]{0,127}$/, 'use up to 128 letters, digits and "_.@+-", starting with a letter or a digit');
export const anyPassword = z.string().max(1024);
export const password = anyPassword.min(8, 'a password has at least 8 characters');
const role = z.enum(ROLES);
const profiles = z.array(definitionName).max(1000).describe('The profiles that a submitter may send input to.');
const newUser = z.strictObject({ name, password, role, profiles: profiles.default([]) });
const userChange = z
  .strictObject({
    password,
    role,
    profiles,
    expected: z
      .strictObject({ role, profiles })
      .describe('The permissions that the caller last read. The status is 412 if they have changed.'),
  })
  .partial();
const newToken = z.strictObject({
  name,
  role,
  profiles: profiles.default([]),
  expiresIn: duration
    .refine((ms) => ms > 0 && ms <= 36_500 * 86_400_000, 'must be more than 0 and at most 36500d')
    .optional()
    .describe('A duration such as `90d`. Without it, the token lasts until it is revoked.'),
});

export const principal = z.object({ name: z.string(), role, profiles });
const userView = principal.extend({
  createdAt: time,
  lastLoginAt: time.nullable(),
});
export type UserView = z.infer<typeof userView>;

const tokenView = principal.extend({
  author: z.string(),
  createdAt: time,
  expiresAt: time.nullable(),
});
export type TokenView = z.infer<typeof tokenView>;

const createdToken = tokenView.extend({ token: z.string() });
export type CreatedToken = z.infer<typeof createdToken>;

const auditView = z.object({
  id: z.int(),
  at: time,
  /** A user's name, or `token:NAME`. */
  actor: z.string(),
  /** Such as `profile.save`, `job.retry`, `payload.view` or `session.login`. */
  action: z.string(),
  subject: z.string(),
  detail: z.string().nullable(),
  address: z.string().nullable(),
});
export type AuditView = z.infer<typeof auditView>;

const filter = z.string().optional();

export const accessContract = {
  'GET /users': {
    role: 'admin',
    summary: 'List users',
    query: nameCursorQuery,
    response: createPageSchema(userView),
  },
  'POST /users': {
    role: 'admin',
    summary: 'Add a user',
    body: newUser,
    response: userView,
    statuses: [201],
  },
  'PATCH /users/:name': {
    role: 'admin',
    summary: "Change a user's role, profiles or password",
    body: userChange,
    response: userView,
  },
  'DELETE /users/:name': {
    role: 'admin',
    summary: 'Delete a user, and end their sessions',
  },
  'GET /tokens': {
    role: 'admin',
    summary: 'List tokens',
    query: nameCursorQuery,
    response: createPageSchema(tokenView),
  },
  'POST /tokens': {
    role: 'admin',
    summary: 'Create a token, which is returned only once',
    body: newToken,
    response: createdToken,
    statuses: [201],
  },
  'DELETE /tokens/:name': {
    role: 'admin',
    summary: 'Revoke a token. No node accepts it once this returns',
  },
  'GET /audit': {
    role: 'admin',
    summary: 'The audit log, newest first',
    query: numberCursorQuery.extend({
      actor: filter,
      action: filter.describe('A full action name such as `profile.save`, or its first segment.'),
      subject: filter,
    }),
    response: createPageSchema(auditView),
  },
} satisfies Contract;
