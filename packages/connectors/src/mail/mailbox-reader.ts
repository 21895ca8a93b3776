import { buffer } from 'node:stream/consumers';
import { type Chunks, INLINE_PAYLOAD_BYTES } from '@yardmaster/protocol';
import type { FetchMessageObject } from 'imapflow';
import { z } from 'zod';
import type { AgentContext } from '../connector.ts';
import type { ImapSession } from './imap-connection.ts';
import {
  hashParts,
  fetchFingerprints,
  FINGERPRINT_FIELDS,
  getFingerprint,
  isDifferentMailbox,
  type MailboxSample,
  SAMPLE_SIZE,
} from './mailbox-identity.ts';
import { findAttachments, getEnvelopeHeaders, type MessagePart, findTextPart } from './parts.ts';

export const mailboxOptions = z.strictObject({
  mailbox: z.string().min(1).default('INBOX').describe('The mailbox to read.'),
  take: z
    .enum(['attachments', 'message', 'text'])
    .default('attachments')
    .describe("What a job's input is: each attachment, the whole message as it was sent, or its plain text."),
  pattern: z.string().min(1).default('*').describe('The names of the attachments to take, ignoring case.'),
  from: z.string().min(1).optional().describe('Takes only messages whose sender contains this text.'),
  subject: z.string().min(1).optional().describe('Takes only messages whose subject contains this text.'),
  after: z
    .enum(['archive', 'delete', 'seen', 'leave'])
    .default('archive')
    .describe('What happens to a message once its jobs are stored. `seen` marks it as read.'),
  archive: z
    .string()
    .min(1)
    .default('Archive')
    .describe('The mailbox for `after: archive`. It is created if it is missing.'),
});

type Options = z.output<typeof mailboxOptions>;

/** Every message up to `uid` is processed, except that those in `stored` still await `after`. */
type MailboxCursor = {
  source: string;
  uid: number;
  stored: number[];
  /** Absent in a cursor of release 0.1.0. */
  sample?: MailboxSample;
  /** Set once the same UIDVALIDITY has been seen on two different mailboxes. */
  hasMoved?: boolean;
};

const MESSAGE_BATCH_SIZE = 100;
const CHUNK_BYTES = 1024 * 1024;

/** Reads a mailbox in UID order, independently of the `\Seen` flag. */
export class MailboxReader {
  readonly #session: ImapSession;
  private readonly options: Options;
  readonly #context: AgentContext;
  /** A hash of user, mailbox and UIDVALIDITY: the scope in which UIDs are unique. */
  readonly #identity: string;
  readonly #matchesPattern: (name: string) => boolean;
  #cursor: MailboxCursor;

  private constructor(
    session: ImapSession,
    options: Options,
    context: AgentContext,
    identity: string,
    matchesPattern: (name: string) => boolean,
    cursor: MailboxCursor,
  ) {
    this.#session = session;
    this.options = options;
    this.#context = context;
    this.#identity = identity;
    this.#matchesPattern = matchesPattern;
    this.#cursor = cursor;
  }

  static async open(session: ImapSession, options: Options, context: AgentContext): Promise<MailboxReader> {
    const { default: picomatch } = await import('picomatch');
    const { client } = session;
    const { uidValidity, uidNext, path } = await client.mailboxOpen(options.mailbox, {
      readOnly: options.after === 'leave',
    });
    const identity = hashParts(client.options.auth?.user, path, String(uidValidity));
    // Changed filters rescan the remaining messages. Idempotency keys skip those that have a job.
    const source = hashParts(identity, options.take, options.pattern, options.from, options.subject);
    const saved = (await context.loadCursor()) as MailboxCursor | undefined;
    const isSameSource = saved?.source === source;
    const isMoved =
      (isSameSource && uidNext <= saved.uid) || (!!saved?.sample && (await isDifferentMailbox(session, saved.sample)));
    const cursor =
      isSameSource && !isMoved ? saved : { source, uid: 0, stored: [], hasMoved: isMoved || !!saved?.hasMoved };
    const reader = new MailboxReader(
      session,
      options,
      context,
      identity,
      picomatch(options.pattern, { nocase: true, dot: true }),
      cursor,
    );
    if (cursor.sample?.server !== session.label) {
      const recent = cursor.sample?.recent ?? (await fetchFingerprints(session, cursor.uid ? [cursor.uid] : []));
      await reader.#saveCursor({ sample: { server: session.label, recent } });
    }
    return reader;
  }

  async poll(): Promise<void> {
    const { client, label } = this.#session;
    const { from, subject } = this.options;
    await client.noop();
    const found = await client.search(
      { uid: `${this.#cursor.uid + 1}:*`, deleted: false, ...(from && { from }), ...(subject && { subject }) },
      { uid: true },
    );
    if (!found) throw new Error(`the mailbox cannot be searched: ${this.#session.getLastError()}`);
    // `n:*` includes the last message even if its UID is below n.
    const uids = found.filter((uid) => uid > this.#cursor.uid).sort((a, b) => a - b);
    let errorMessage = await this.#applyAfterAction();
    for (let start = 0; start < uids.length; start += MESSAGE_BATCH_SIZE) {
      const batch = uids.slice(start, start + MESSAGE_BATCH_SIZE);
      const fetched = await client.fetchAll(batch, { ...FINGERPRINT_FIELDS, bodyStructure: true }, { uid: true });
      const messages = fetched.filter((message) => batch.includes(message.uid) && message.size !== undefined);
      const stored = await this.#submitMessages(messages);
      const recent = messages.map((message): [number, string] => [message.uid, getFingerprint(message, label)]);
      await this.#saveCursor({
        uid: batch.at(-1)!,
        sample: { server: label, recent: [...this.#cursor.sample!.recent, ...recent].slice(-SAMPLE_SIZE) },
        stored: this.options.after === 'leave' ? [] : [...this.#cursor.stored, ...stored],
      });
      errorMessage ??= await this.#applyAfterAction();
    }
    this.#context.problem(errorMessage);
  }

  /** Submits the selected parts of `messages`. Returns the UIDs of the messages that have any. */
  async #submitMessages(messages: FetchMessageObject[]): Promise<number[]> {
    const parts = messages.flatMap((message) =>
      this.#selectParts(message).map((piece) => {
        const uidKey = `imap:${this.#identity}:${message.uid}:${piece.part ?? ''}`;
        const key = `${uidKey}:${getFingerprint(message, this.#session.label)}`;
        // The jobs of release 0.1.0 have keys without a fingerprint, which hold until the mailbox moves.
        return { message, piece, key, knownKeys: this.#cursor.hasMoved ? [key] : [key, uidKey] };
      }),
    );
    const existingKeys = await this.#context.taken(parts.flatMap(({ knownKeys }) => knownKeys));
    const submits: Promise<unknown>[] = [];
    for (const { message, piece, key, knownKeys } of parts) {
      if (knownKeys.some((knownKey) => existingKeys.has(knownKey))) continue;
      const body = await this.#download(message.uid, piece);
      const submit = this.#context.submit({
        body,
        key,
        info: { name: piece.name, contentType: piece.contentType, headers: getEnvelopeHeaders(message) },
      });
      // Small parts share commits. `Promise.all` below throws their errors.
      submit.catch(() => {});
      if (submits.push(submit) % MESSAGE_BATCH_SIZE === 0 || !(body instanceof Uint8Array)) await submit;
    }
    await Promise.all(submits);
    return [...new Set(parts.map(({ message }) => message.uid))];
  }

  #selectParts({ uid, size = 0, bodyStructure }: FetchMessageObject): MessagePart[] {
    if (this.options.take === 'message') return [{ name: `${uid}.eml`, contentType: 'message/rfc822', size }];
    if (!bodyStructure) return [];
    if (this.options.take === 'text') return findTextPart(bodyStructure, `${uid}.txt`);
    return findAttachments(bodyStructure).filter(({ name }) => this.#matchesPattern(name));
  }

  async #download(uid: number, { part, size, name }: MessagePart): Promise<Uint8Array | Chunks> {
    const decodeText = this.options.take === 'text';
    const { content } = await this.#session.client.download(String(uid), part, {
      uid: true,
      chunkSize: CHUNK_BYTES,
      decodeText,
    });
    if (content) return size <= INLINE_PAYLOAD_BYTES ? buffer(content) : content;
    if (size === 0) return new Uint8Array();
    throw new Error(`${name} of message ${uid} is no longer there`);
  }

  /** Applies `options.after` to the stored messages. Returns an error message if that fails. */
  async #applyAfterAction(): Promise<string | null> {
    const { client } = this.#session;
    const { after, archive, mailbox } = this.options;
    while (this.#cursor.stored.length > 0) {
      const uids = this.#cursor.stored.slice(0, MESSAGE_BATCH_SIZE);
      const move = (): Promise<unknown> => client.messageMove(uids, archive, { uid: true });
      const done =
        after === 'archive'
          ? (await move()) || (await client.mailboxCreate(archive).then(move, () => false))
          : after === 'leave' ||
            (await (after === 'delete'
              ? client.messageDelete(uids, { uid: true })
              : client.messageFlagsAdd(uids, ['\\Seen'], { uid: true })));
      if (!done && !client.usable) throw new Error('the server closed the connection');
      if (!done)
        return `Messages in ${mailbox} have their jobs, but "after: ${after}" fails: ${this.#session.getLastError()}`;
      await this.#saveCursor({ stored: this.#cursor.stored.slice(MESSAGE_BATCH_SIZE) });
    }
    return null;
  }

  async #saveCursor(change: Partial<MailboxCursor>): Promise<void> {
    this.#cursor = { ...this.#cursor, ...change };
    await this.#context.saveCursor(this.#cursor);
  }
}
