import { z } from 'zod';
import type { Contract } from '../operation.ts';
import { anyPassword, password, principal } from './access.ts';

const login = z.strictObject({
  user: z
    .string()
    .trim()
    .regex(/^[^\0]{1,128}$/, 'give a name'),
  password: anyPassword,
});
export type Login = z.infer<typeof login>;

const passwordChange = z.strictObject({ current: anyPassword, password });

const sessionView = principal.extend({ csrfToken: z.string().nullable() });
export type SessionView = z.infer<typeof sessionView>;

export const sessionsContract = {
  'POST /session': {
    role: 'nobody',
    summary: 'Log in, and get the session cookie',
    body: login,
    response: sessionView,
  },
  'GET /session': {
    role: 'anyone',
    summary: 'The authenticated caller',
    response: sessionView,
  },
  'DELETE /session': {
    role: 'anyone',
    summary: 'Log out',
  },
  'POST /session/password': {
    role: 'anyone',
    summary: "Change one's own password, which ends one's other sessions",
    body: passwordChange,
  },
  'GET /session/oidc': {
    role: 'nobody',
    summary: 'Whether single sign-on is set up',
    response: z.object({ enabled: z.boolean() }),
  },
  'POST /session/oidc': {
    role: 'nobody',
    summary: "Begin a single sign-on, and get the provider's address to send the browser to",
    response: z.object({ url: z.string() }),
  },
  'POST /session/oidc/finish': {
    role: 'nobody',
    summary: "Finish a single sign-on with the provider's response, and get the session cookie",
    body: z.strictObject({ query: z.string().describe('The query string of the redirect from the provider.') }),
    response: sessionView,
  },
} satisfies Contract;
