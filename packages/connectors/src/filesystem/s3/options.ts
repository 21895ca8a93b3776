import { z } from 'zod';
import { timeoutOption } from '../server.ts';
import { tlsOptions } from '../../tls.ts';

export const s3Options = z.strictObject({
  bucket: z
    .string()
    .regex(/^[^\s/]+$/, 'write the name of the bucket alone, and any prefix in "directory"')
    .describe("The bucket's name."),
  endpoint: z
    .url({ protocol: /^https?$/ })
    .optional()
    .describe("The server's URL, where it is not Amazon's."),
  region: z.string().min(1).default('us-east-1').describe("The bucket's region."),
  pathStyle: z
    .boolean()
    .optional()
    .describe('Whether the bucket is named in the path instead of the host. By default it is with an `endpoint`.'),
  accessKeyId: z.string().optional().describe('The id of the access key.'),
  secretAccessKey: z.string().optional().describe('The secret of the access key.'),
  sessionToken: z.string().optional().describe('The token that comes with a temporary access key.'),
  nodeCredentials: z
    .boolean()
    .default(false)
    .describe("Use the node's own AWS credentials (environment, shared files or role) instead of an access key."),
  tls: tlsOptions.optional().describe('Certificates for HTTPS.'),
  timeout: timeoutOption,
});

export type S3Options = z.output<typeof s3Options>;
