import { getErrorCode, getErrorMessage } from '@yardmaster/protocol';
import type { Transporter } from 'nodemailer';
import { parseAddress } from '../address.ts';
import { type Connection, TargetError } from '../connector.ts';
import { withTimeout } from '../timeout.ts';
import { OAuthTokenCache } from '../http/oauth.ts';
import { toTlsSettings } from '../tls.ts';
import { type Account, getEncryption, SMTP_SCHEMES, smtpAccount } from './account.ts';

export interface Mailer {
  transport: Transporter;
  label: string;
}

export async function openMailer(account: Account): Promise<Mailer> {
  const { createTransport } = await import('nodemailer');
  const address = parseAddress(account, SMTP_SCHEMES);
  const { host, label, user, password } = address;
  const { secure, starttls } = getEncryption(account, address);
  const tokens = account.oauth2 && new OAuthTokenCache(account.oauth2);
  let token = '';
  const provisionCallback = (
    _user: string,
    renew: boolean,
    done: (error: Error | null, token?: string, expires?: number) => void,
  ): void => {
    if (renew) tokens!.invalidate(token);
    // An expiry in the past makes the library ask each time, so that the cache alone decides.
    tokens!.getToken().then((fresh) => done(null, (token = fresh), 1), done);
  };
  const transport = createTransport({
    pool: true,
    maxRequeues: 0,
    host,
    port: address.port ?? (secure ? 465 : 587),
    secure,
    requireTLS: starttls,
    ignoreTLS: !secure && !starttls,
    tls: toTlsSettings(account.tls),
    auth: tokens ? { type: 'OAuth2', user, provisionCallback } : user ? { user, pass: password } : undefined,
    connectionTimeout: account.timeout,
    greetingTimeout: account.timeout,
    socketTimeout: account.timeout,
    disableFileAccess: true,
    disableUrlAccess: true,
  });
  return { transport, label };
}

/** A 5xx reply to the sender, a recipient or the message is permanent. One to the login ends once a secret is fixed. */
export function toSmtpTargetError(label: string, error: unknown): TargetError {
  const { responseCode = 0 } = error as { responseCode?: number };
  const code = getErrorCode(error) ?? '';
  // 452 also stands for one full mailbox, and for too many recipients.
  const isStorageFull = responseCode === 452 && /4\.3\.1|system storage|disk|spool/i.test(getErrorMessage(error));
  return new TargetError(`${label}: ${getErrorMessage(error)}`, {
    permanent:
      /^E(ENVELOPE|MESSAGE)$/.test(code) && responseCode !== 530 && (responseCode >= 500 || responseCode === 0),
    down: /^E(CONNECTION|SOCKET|DNS|TIMEDOUT)$/.test(code) || responseCode === 421 || isStorageFull,
    full: isStorageFull,
  });
}

export const smtpConnection: Connection<typeof smtpAccount> = {
  type: 'smtp',
  description: 'A server that sends mail.',
  options: smtpAccount,
  async test(options, signal) {
    const { transport, label } = await openMailer(options);
    try {
      await withTimeout(transport.verify(), 'it', options.timeout, signal);
      return `${label} takes mail`;
    } catch (error) {
      throw toSmtpTargetError(label, error);
    } finally {
      transport.close();
    }
  },
};
