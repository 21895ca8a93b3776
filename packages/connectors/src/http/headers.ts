import { DataError, redactText } from '@yardmaster/formats';
import { z } from 'zod';

const FRAMING_HEADER_PATTERN = /^(content-length|transfer-encoding|connection|keep-alive|upgrade|expect)$/i;

export const headerOptions = z
  .record(z.string(), z.string())
  .superRefine((headers, context) => {
    for (const name of Object.keys(headers)) {
      if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name))
        context.addIssue({ code: 'custom', path: [name], message: 'this is not a header name' });
      if (FRAMING_HEADER_PATTERN.test(name))
        context.addIssue({ code: 'custom', path: [name], message: 'this header is set automatically' });
    }
  })
  .default({});

/** Headers have no escape syntax, so a `value` with a control character is rejected. */
export function escapeHeader(value: string): string {
  if (/[^\t -~\u0080-\uffff]/.test(value)) {
    throw new DataError(
      `${JSON.stringify(redactText(value, 80))} cannot go into a header: it contains a control character`,
    );
  }
  return value;
}

/** Node writes headers as Latin-1, so a non-ASCII `value` is passed as its UTF-8 bytes. */
export function encodeHeaderValue(value: string): string {
  return /[\u0080-\uffff]/.test(value) ? Buffer.from(value).toString('latin1') : value;
}
