import { z } from 'zod';
import { type Address, createAddressShape, assertNoTlsParameters } from '../address.ts';
import { oauthOptions } from '../http/oauth.ts';

const security = {
  oauth2: oauthOptions.optional().describe('Authenticates `user` with OAuth 2 tokens instead of a password.'),
  starttls: z
    .boolean()
    .optional()
    .describe(
      'Whether a plain connection must change to TLS before anything is sent. By default it must, except on loopback.',
    ),
};

export const IMAP_SCHEMES = ['imap', 'imaps'];
export const SMTP_SCHEMES = ['smtp', 'smtps'];

export const imapAccount = z.strictObject({
  ...createAddressShape(IMAP_SCHEMES, 'The server: `imaps://host` (port 993), or `imap://host` (port 143, STARTTLS).'),
  ...security,
});

export const smtpAccount = z.strictObject({
  ...createAddressShape(SMTP_SCHEMES, 'The server: `smtps://host` (port 465), or `smtp://host` (port 587, STARTTLS).'),
  ...security,
});

export type Account = z.output<typeof imapAccount>;

/** TLS is either required or disabled: an on-path attacker can strip opportunistic STARTTLS. */
export function getEncryption(account: Account, address: Address): { secure: boolean; starttls: boolean } {
  assertNoTlsParameters(address);
  const { scheme, host } = address;
  const secure = scheme.endsWith('s');
  const isLoopback = /^(localhost|127(\.\d+){3}|::1)$/.test(host);
  return { secure, starttls: !secure && (account.starttls ?? (!isLoopback || account.tls !== undefined)) };
}
