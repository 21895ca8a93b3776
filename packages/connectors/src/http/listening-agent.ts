import { z } from 'zod';
import type { ListeningAgent } from '../connector.ts';
import { signatureOptions } from './signature.ts';
import { headerOptions } from './headers.ts';

const customReply = z.strictObject({
  status: z
    .union([z.int().min(200).max(599), z.string().includes('${', { error: 'write a status from 200 to 599' })])
    .default(200)
    .describe('The status, or a template that gives it.'),
  headers: headerOptions.describe('Headers to add. Their values are templates.'),
  body: z
    .string(`write the body as text, and JSON in quotes, as in '{"id": "\${job.id}"}'`)
    .optional()
    .describe("A template for the body. Without it, the body is the job's output."),
});

const httpAgentOptions = z.strictObject({
  path: z
    .string()
    .regex(/^\/$|^(\/(:[A-Za-z_]\w*|(?!\.\.?(\/|$))[\w.~@+-]+))+$/, {
      error: 'write a path such as /orders or /orders/:id, with no slash at its end',
    })
    .refine((path) => !/^\/(api(\/|$)|health$|metrics$|$)/i.test(path), {
      error: 'the paths /, /api, /health and /metrics are reserved',
    })
    .describe('The path that workers serve. A segment such as `:id` matches anything and becomes `input.params.id`.'),
  method: z.enum(['GET', 'POST', 'PUT', 'PATCH', 'DELETE']).default('POST').describe('The method that is served.'),
  auth: z
    .enum(['token', 'none'])
    .default('token')
    .describe('`token` needs a token that may submit to this profile. `none` needs none, as for signed webhooks.'),
  reply: z
    .union([z.enum(['output', 'accepted']), customReply])
    .default('output')
    .describe(
      "`output` waits and responds with the job's output, `accepted` responds with 202 once the job is stored.",
    ),
  signature: signatureOptions.optional().describe('Rejects requests whose body is not signed with a shared secret.'),
});

export type HttpAgentOptions = z.output<typeof httpAgentOptions>;

export const httpAgent: ListeningAgent<typeof httpAgentOptions> = {
  type: 'http',
  description: 'Accepts HTTP requests. Every worker serves it.',
  options: httpAgentOptions,
  canReply: true,
  claimBy: 'headers',
  endpointLabel: 'method and path',
  getSourceName: ({ method, path }) => `${method} ${path}`,
  // The names of path parameters do not affect matching.
  getEndpointKey: ({ method, path }) => `${method} ${path.replace(/:\w+/g, ':')}`,
  isBodiless: ({ method }) => method === 'GET' || method === 'DELETE',
};
