import type { FetchMessageObject, MessageAddressObject, MessageStructureObject as Node } from 'imapflow';
import { toInputHeaders } from '../messaging/consumer.ts';

/** The input of one job: a MIME part, or the entire message if `part` is absent. */
export interface MessagePart {
  part?: string;
  name: string;
  contentType: string;
  size: number;
}

const SIGNATURE = /^application\/(x-)?(pkcs7|pgp)-signature$/;

const getFileName = (node: Node): string | undefined => node.dispositionParameters?.filename ?? node.parameters?.name;

/** Finds attachments, including those of a forwarded message. Skips inline images and signatures. */
export function findAttachments(node: Node, parent?: Node): MessagePart[] {
  const isMultipart = node.type.startsWith('multipart/');
  const inner = (node.childNodes ?? [])
    .filter((child) => isMultipart || child.type.startsWith('multipart/'))
    .flatMap((child) => findAttachments(child, node));
  if (isMultipart || inner.length > 0) return inner;
  const name = getFileName(node);
  const isEmbedded =
    node.type.startsWith('image/') &&
    node.id !== undefined &&
    (parent?.type === 'multipart/related' || node.disposition === 'inline');
  if ((!name && node.disposition !== 'attachment') || isEmbedded || SIGNATURE.test(node.type)) return [];
  const part = node.part ?? '1';
  const charset = node.parameters?.charset;
  return [
    {
      part,
      // A sender may put a path here.
      name:
        name
          ?.split(/[\\/]/)
          .at(-1)
          ?.replace(/\p{Cc}/gu, '') || `attachment-${part}`,
      // Mail clients label text of unknown encoding as ASCII.
      contentType: charset && !/^(us-)?ascii$/i.test(charset) ? `${node.type}; charset=${charset}` : node.type,
      size: node.size ?? 0,
    },
  ];
}

/** Finds the first plain-text body part. The library decodes it to UTF-8. */
export function findTextPart(node: Node, name: string): MessagePart[] {
  if (node.type.startsWith('multipart/'))
    return (node.childNodes ?? []).flatMap((child) => findTextPart(child, name)).slice(0, 1);
  if (node.type !== 'text/plain' || node.disposition === 'attachment' || getFileName(node)) return [];
  return [{ part: node.part ?? '1', name, contentType: 'text/plain; charset=utf-8', size: node.size ?? 0 }];
}

export function getEnvelopeHeaders({ envelope = {} }: FetchMessageObject): Record<string, string> {
  const formatAddresses = (list: MessageAddressObject[] | undefined): string =>
    (list ?? []).map(({ address }) => address).join(', ');
  return toInputHeaders({
    from: formatAddresses(envelope.from),
    to: formatAddresses(envelope.to),
    cc: formatAddresses(envelope.cc),
    'reply-to': formatAddresses(envelope.replyTo),
    subject: envelope.subject ?? '',
    date: envelope.date instanceof Date ? envelope.date.toJSON() : envelope.date,
    'message-id': envelope.messageId,
  });
}
