import { z } from 'zod';
import { duration } from '../duration.ts';
import { tlsOptions } from '../tls.ts';
import type { Escape } from '../connector.ts';
import { escapeHeader, headerOptions } from './headers.ts';
import { oauthOptions } from './oauth.ts';
import { escapePath, escapeUrl } from './url.ts';

const auth = z.discriminatedUnion('type', [
  z.strictObject({
    type: z.literal('basic').describe('A user and a password.'),
    user: z.string().describe('The user.'),
    password: z.string().describe('The password.'),
  }),
  z.strictObject({
    type: z.literal('bearer').describe('A fixed token.'),
    token: z.string().min(1).describe('The token.'),
  }),
  z.strictObject({
    type: z.literal('header').describe('An API key in a header.'),
    name: z.string().min(1).describe("The header's name, such as `X-Api-Key`."),
    value: z.string().min(1).describe('The key.'),
  }),
  z.strictObject({
    type: z.literal('oauth2').describe('Tokens from an OAuth 2 server, renewed as they expire.'),
    ...oauthOptions.shape,
  }),
]);

export const connectionOptions = z.strictObject({
  url: z
    .string()
    .regex(/^(https?:\/\/|\$\{)/i, { error: 'write a URL that starts with http:// or https://' })
    .describe('The URL of the requests.'),
  auth: auth.optional().describe('The authentication method: `basic`, `bearer`, `header` or `oauth2`.'),
  tls: tlsOptions.optional().describe('Trusted certificate authorities, and a client certificate.'),
  hosts: z
    .array(z.string().regex(/^(\*\.)?[\w.:[\]-]+$/, { error: 'write a host such as api.example.com or *.example.com' }))
    .default([])
    .describe('Hosts that data, a redirect or a next page may lead to: `api.example.com:8443`, `*.example.com`.'),
  timeout: duration.prefault('60s').describe('The timeout for each reply from the server.'),
});

export type ConnectionOptions = z.output<typeof connectionOptions>;

export const requestShape = {
  ...connectionOptions.shape,
  path: z.string().optional().describe("Appended to `url`, for when that is a connection's."),
  headers: headerOptions.describe('Headers to add.'),
  query: z.record(z.string(), z.string()).default({}).describe('Values to add to the query.'),
};

/** The request options that may contain data, and the escape function of each. */
export const requestTemplates: Record<string, Escape> = {
  url: escapeUrl,
  path: escapePath,
  'query.*': (value) => value,
  'headers.*': escapeHeader,
};
