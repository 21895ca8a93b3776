import { z } from 'zod';
import { hostOption, portOption, timeoutOption } from '../server.ts';
import { LEGACY_ALGORITHM_NAMES } from './algorithms.ts';

const hostKey = z.string().min(1);

export const sftpOptions = z.strictObject({
  host: hostOption,
  port: portOption.default(22).describe("The server's port."),
  user: z.string().min(1).describe('The account to sign in to.'),
  password: z.string().optional().describe("The account's password."),
  privateKey: z.string().optional().describe('The text of a private key, in OpenSSH, PEM or PuTTY (version 2) form.'),
  passphrase: z.string().optional().describe('The passphrase of `privateKey`.'),
  hostKey: z
    .union([hostKey, z.array(hostKey)])
    .optional()
    .describe("The server's key, or several: a fingerprint (`SHA256:...`), or lines as `ssh-keyscan` prints them."),
  verifyHostKey: z.boolean().default(true).describe('Whether the server must present a key named in `hostKey`.'),
  legacyAlgorithms: z
    .union([z.boolean(), z.array(z.enum(LEGACY_ALGORITHM_NAMES))])
    .optional()
    .describe('Deprecated algorithms to offer after the default ones: a list of their names, or `true` for all.'),
  timeout: timeoutOption,
});

export type SftpOptions = z.output<typeof sftpOptions>;
