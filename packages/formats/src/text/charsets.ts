import { z } from 'zod';
import { lazyRequire } from '../lazy-require.ts';

export const loadIconv = lazyRequire<typeof import('iconv-lite').default>('iconv-lite');

export function isUtf8Name(name: string): boolean {
  return name === 'utf-8' || /^utf-?8$/i.test(name);
}

export function isAsciiName(name: string): boolean {
  return /^(us-?)?ascii$/i.test(name);
}

/** Whether each byte is a character by itself, so that decoding can begin anywhere. */
export function isSingleByteName(name: string): boolean {
  return isAsciiName(name) || /^((windows|cp)-?125\d|iso.?8859.?\d+|latin.?\d)$/i.test(name);
}

export function isKnownCharset(name: string): boolean {
  // iconv-lite also takes Node's names for binary-to-text codings, which are not character sets.
  return isUtf8Name(name) || (!/hex|base.?64|binary/i.test(name) && loadIconv().encodingExists(name));
}

const charset = z.string().refine(isKnownCharset, 'is not a known encoding; try utf-8, utf-16le or windows-1252');

export const readEncodingOption = charset
  .optional()
  .describe('The character set, such as `windows-1252`. A byte order mark overrides it. Default: UTF-8.');

export const writeEncodingOption = charset
  .default('utf-8')
  .describe('The character set. A character that it cannot hold fails the job.');

export const bomOption = z
  .boolean()
  .default(false)
  .describe('Start with a byte order mark, which Excel needs to recognise UTF-8.');

export const lineEndingOption = z.enum(['lf', 'crlf']).default('lf').describe('The line terminator.');

export const lineEndings = { lf: '\n', crlf: '\r\n' } as const;
