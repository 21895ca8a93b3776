import { Readable } from 'node:stream';
import { domainToASCII } from 'node:url';
import { DataError, quoteValue } from '@yardmaster/formats';
import { INLINE_PAYLOAD_BYTES } from '@yardmaster/protocol';
import type { SendMailOptions } from 'nodemailer';
import { z } from 'zod';
import { type Delivery, type Response, TargetError } from '../connector.ts';
import { bufferOutput } from '../output.ts';
import { smtpAccount } from './account.ts';
import { escapeAddress, escapeHtml, toSingleLine } from './escapes.ts';
import { openMailer, smtpConnection, toSmtpTargetError } from './smtp-connection.ts';

const addresses = z.union([z.string(), z.array(z.string())]).transform((list) => [list].flat().join(', '));

const options = z
  .strictObject({
    ...smtpAccount.shape,
    from: z.string().min(1).describe('The sender, as `orders@example.com` or `Orders <orders@example.com>`.'),
    to: addresses.describe('The recipients: a list, or text with commas.'),
    cc: addresses.optional().describe('The copy recipients.'),
    bcc: addresses.optional().describe('The blind-copy recipients.'),
    replyTo: addresses.optional().describe('The addresses for replies.'),
    subject: z.string().describe('The subject.'),
    text: z.string().optional().describe('The plain text.'),
    html: z.string().optional().describe('The text as HTML. Data in it is escaped.'),
    output: z
      .enum(['attachment', 'text', 'none'])
      .default('attachment')
      .describe("Where the job's output goes: into an attachment, into the mail's text, or nowhere."),
    name: z
      .string()
      .min(1)
      .optional()
      .describe("The attachment's name. By default the input's, with the extension of the format written."),
  })
  .refine(({ output, text }) => output !== 'text' || text === undefined, {
    path: ['text'],
    error: 'the output is the text already',
  });

type Options = z.output<typeof options>;
type Mailbox = { name: string; address: string };

export const mailResponse: Response<typeof options> = {
  type: 'mail',
  description: 'Sends a mail with the output attached.',
  options,
  connection: smtpConnection,
  listDestinationOptions: () => ['to', 'cc', 'bcc'],
  templates: {
    ...Object.fromEntries(['from', 'to', 'cc', 'bcc', 'replyTo'].map((option) => [option, escapeAddress])),
    subject: toSingleLine,
    text: (value) => value,
    html: escapeHtml,
    name: (value) => toSingleLine(value).replace(/[\\/]/g, '_'),
  },
  async deliver(options, delivery) {
    const { url, user, password, tls, timeout, oauth2, starttls } = options;
    const account = { url, user, password, tls, timeout, oauth2, starttls };
    const { transport, label } = await delivery.shared(
      `smtp ${JSON.stringify(account)}`,
      () => openMailer(account),
      (opening) =>
        opening.then(
          (mailer) => mailer.transport.close(),
          () => {},
        ),
    );
    const mail = await composeMail(options, delivery);
    const record = (delivery.staged ?? {}) as RecipientRecord;
    const pending = selectPendingRecipients(mail.envelope.to, record);
    if (pending.length === 0) return { note: `${label}: to ${record.accepted!.join(', ')}` };
    const alreadyAccepted = mail.envelope.to.filter((address) => !pending.includes(address));
    mail.envelope.to = pending;
    const sent = await transport.sendMail(mail).catch((error: unknown) => {
      delivery.signal.throwIfAborted();
      throw toSmtpTargetError(label, error);
    });
    const { accepted = [], rejected = [], rejectedErrors = [], response = '' } = sent as SendResult;
    if (rejected.length === 0) return { note: `${label}: to ${accepted.join(', ')} (${response})` };
    // The next attempt goes to the missing recipients alone.
    await delivery.stage({ remaining: rejected, accepted: [...(record.accepted ?? alreadyAccepted), ...accepted] });
    const reasons = rejectedErrors.map((error) => error.response).join('; ');
    throw new TargetError(
      `${label} took the mail for ${accepted.join(', ')}, but not for ${rejected.join(', ')}: ${reasons}`,
      {
        permanent: rejectedErrors.every(({ responseCode = 0 }) => responseCode >= 500),
      },
    );
  },
};

interface SendResult {
  accepted?: string[];
  rejected?: string[];
  rejectedErrors?: { response?: string; responseCode?: number }[];
  response?: string;
}

/** Recorded when the server accepts only some recipients. Release 0.1.0 recorded `remaining` alone. */
type RecipientRecord = { remaining?: string[]; accepted?: string[] };

function normalizeAddress(address: string): string {
  return address.replace(/[^@]+$/, (domain) => domainToASCII(domain) || domain);
}

/** Those of `recipients` that have not got the mail. The profile may have named others when the record was staged. */
function selectPendingRecipients(recipients: string[], { remaining, accepted }: RecipientRecord): string[] {
  const listed = new Set((accepted ?? remaining ?? []).map(normalizeAddress));
  if (accepted || !remaining) return recipients.filter((address) => !listed.has(normalizeAddress(address)));
  const pending = recipients.filter((address) => listed.has(normalizeAddress(address)));
  if (pending.length > 0) return pending;
  const message = `the mail has yet to reach ${remaining.join(', ')}, which the response no longer names; replay the job`;
  throw new TargetError(message, { permanent: true });
}

async function composeMail(
  options: Options,
  delivery: Delivery,
): Promise<SendMailOptions & { envelope: { to: string[] } }> {
  const { default: parseAddresses } = await import('nodemailer/lib/addressparser');
  const readAddresses = (option: 'from' | 'to' | 'cc' | 'bcc' | 'replyTo'): Mailbox[] => {
    const list = parseAddresses(options[option] ?? '', { flatten: true });
    const invalid = list.find(({ address }) => !/^[^\s@"]+@[^\s@"]+$/.test(address));
    if (invalid)
      throw new DataError(`"${option}": ${quoteValue(invalid.address || invalid.name)} is not a mail address`);
    return list;
  };
  const [[from], to, cc, bcc] = [readAddresses('from'), readAddresses('to'), readAddresses('cc'), readAddresses('bcc')];
  if (!from || to.length + cc.length + bcc.length === 0)
    throw new DataError(`"${from ? 'to' : 'from'}" holds no mail address`);
  const { output } = delivery;
  const bufferedOutput =
    options.output !== 'none' && output.size <= INLINE_PAYLOAD_BYTES && (await bufferOutput(output));
  const getContent = (): Buffer | Readable => bufferedOutput || Readable.from(output.chunks(), { objectMode: false });
  // Base64, since any other encoding of mail rewrites line ends.
  const attachment = {
    filename: options.name ?? delivery.fileName,
    contentType: output.mediaType,
    contentTransferEncoding: 'base64',
  };
  // Without any text the attachment would be the whole mail, which some mail programs do not offer to save.
  const fallback = options.output === 'attachment' && !options.html ? `${attachment.filename} is attached.` : undefined;
  return {
    from,
    to,
    cc,
    replyTo: readAddresses('replyTo'),
    envelope: { from: from.address, to: [...to, ...cc, ...bcc].map(({ address }) => address) },
    messageId: `<${delivery.key}@${from.address.split('@')[1]}>`,
    subject: options.subject,
    text: options.output === 'text' ? getContent() : (options.text ?? fallback),
    html: options.html,
    attachments: options.output === 'attachment' ? [{ ...attachment, content: getContent() }] : [],
    signal: delivery.signal,
  };
}
