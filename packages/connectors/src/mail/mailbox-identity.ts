import { createHash } from 'node:crypto';
import type { FetchMessageObject } from 'imapflow';
import type { ImapSession } from './imap-connection.ts';

/** Detects whether saved UIDs still identify the same messages. UIDVALIDITY can be equal on two servers. */
export type MailboxSample = {
  server: string;
  /** The UID and fingerprint of the last messages that were read. */
  recent: [uid: number, fingerprint: string][];
};

export const SAMPLE_SIZE = 100;
export const FINGERPRINT_FIELDS = { uid: true, size: true, envelope: true, internalDate: true };

export const hashParts = (...parts: unknown[]): string =>
  createHash('sha256').update(JSON.stringify(parts)).digest('base64url').slice(0, 22);

/** The same for a copy of the message on another server, if it has a `Message-ID`. */
export function getFingerprint({ envelope = {}, size, internalDate }: FetchMessageObject, server: string): string {
  return hashParts(envelope.messageId || [server, internalDate], envelope.date, envelope.subject, size);
}

/** Fetches the fingerprints of those of `uids` that exist. */
export async function fetchFingerprints(
  { client, label }: ImapSession,
  uids: number[],
): Promise<MailboxSample['recent']> {
  const messages = uids.length > 0 ? await client.fetchAll(uids, FINGERPRINT_FIELDS, { uid: true }) : [];
  return messages
    .filter(({ uid, size }) => uids.includes(uid) && size !== undefined)
    .map((message) => [message.uid, getFingerprint(message, label)]);
}

/** Whether the open mailbox is another than that of `sample`. The sampled messages decide, and without them the URL. */
export async function isDifferentMailbox(session: ImapSession, { server, recent }: MailboxSample): Promise<boolean> {
  const expected = new Map(recent);
  const actual = await fetchFingerprints(session, [...expected.keys()]);
  if (actual.length === 0) return server !== session.label;
  return actual.some(([uid, fingerprint]) => expected.get(uid) !== fingerprint);
}
