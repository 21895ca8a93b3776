import { getErrorMessage } from '@yardmaster/protocol';
import type { ImapFlow } from 'imapflow';
import { parseAddress } from '../address.ts';
import type { Connection } from '../connector.ts';
import { OAuthTokenCache } from '../http/oauth.ts';
import { toTlsSettings } from '../tls.ts';
import { type Account, getEncryption, IMAP_SCHEMES, imapAccount } from './account.ts';

export interface ImapSession {
  client: ImapFlow;
  label: string;
  /** Returns the last error that the library logged, since many commands only resolve `false` on failure. */
  getLastError(): string;
}

/** The library's message is "Command failed". The server's reply is in `responseText`. */
const getImapErrorMessage = (error: unknown): string =>
  (error as { responseText?: string }).responseText ?? getErrorMessage(error);

/** Runs `operation` on a new connection, which is closed afterwards or when `signal` aborts. */
export async function withImap<T>(
  account: Account,
  signal: AbortSignal,
  operation: (session: ImapSession) => Promise<T>,
): Promise<T> {
  const { ImapFlow } = await import('imapflow');
  const address = parseAddress(account, IMAP_SCHEMES);
  const { host, label, user = '', password } = address;
  const { secure, starttls } = getEncryption(account, address);
  const accessToken = account.oauth2 && (await new OAuthTokenCache(account.oauth2).getToken());
  let lastError: unknown = 'the server refused';
  const ignore = (): void => {};
  const recordError = ({ err }: { err?: unknown }): void => void (lastError = err ?? lastError);
  const client = new ImapFlow({
    host,
    port: address.port ?? (secure ? 993 : 143),
    secure,
    doSTARTTLS: secure ? undefined : starttls,
    tls: toTlsSettings(account.tls),
    auth: accessToken ? { user, accessToken } : { user, pass: password },
    logger: { trace: ignore, debug: ignore, info: ignore, warn: recordError, error: recordError, fatal: recordError },
    connectionTimeout: account.timeout,
    greetingTimeout: account.timeout,
    socketTimeout: account.timeout,
    autoIdleDelay: 200,
  });
  client.on('error', (error) => (lastError = error));
  const close = (): void => client.close();
  signal.addEventListener('abort', close);
  try {
    signal.throwIfAborted();
    await client.connect();
    return await operation({ client, label, getLastError: () => getImapErrorMessage(lastError) });
  } catch (error) {
    throw new Error(`${label}: ${getImapErrorMessage(error)}`);
  } finally {
    signal.removeEventListener('abort', close);
    close();
  }
}

export const imapConnection: Connection<typeof imapAccount> = {
  type: 'imap',
  description: 'A mail account to read.',
  options: imapAccount,
  test: (options, signal) =>
    withImap(options, signal, async ({ client, label }) => {
      const { exists } = await client.mailboxOpen('INBOX', { readOnly: true });
      return `${label} has ${exists} messages in INBOX`;
    }),
};
