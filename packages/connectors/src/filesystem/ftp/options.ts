import { z } from 'zod';
import { hostOption, portOption, timeoutOption } from '../server.ts';
import { tlsOptions } from '../../tls.ts';

export const ftpOptions = z.strictObject({
  host: hostOption,
  port: portOption.optional().describe("The server's port. By default 21, or 990 with implicit encryption."),
  user: z.string().min(1).default('anonymous').describe('The account to sign in to.'),
  password: z.string().optional().describe("The account's password."),
  encryption: z
    .enum(['explicit', 'implicit', 'none'])
    .default('explicit')
    .describe(
      'FTPS after `AUTH TLS`, FTPS from the first byte, or plain FTP, which shows the password to the network.',
    ),
  tls: tlsOptions.optional().describe('Certificates for FTPS.'),
  connections: z.int().min(1).max(32).default(4).describe('The maximum number of connections per node.'),
  timeout: timeoutOption,
});

export type FtpOptions = z.output<typeof ftpOptions>;
