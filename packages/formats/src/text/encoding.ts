import { DataError, quoteValue } from '../data-error.ts';
import { loadIconv, isAsciiName, isUtf8Name } from './charsets.ts';

/** Text to bytes. `first` marks the start of an output, where a byte order mark goes. */
export type Encode = (text: string, first?: boolean) => Buffer;

/** The encoder throws for an unencodable character, where iconv-lite would write `?`. Create one per profile. */
export function createEncoder(encoding = 'utf-8', bom = false): Encode {
  const encode = isUtf8Name(encoding) ? encodeUtf8 : createIconvEncoder(encoding);
  // Plain UTF-16 does not indicate its byte order in any other way.
  const writesBom = bom || /^utf-?(16|32)$/i.test(encoding);
  return writesBom ? (text, first) => encode(first ? `\ufeff${text}` : text) : encode;
}

function encodeUtf8(text: string): Buffer {
  if (!text.isWellFormed()) throw createUnencodableError(/\p{Surrogate}/u.exec(text)![0], 'utf-8');
  return Buffer.from(text);
}

function createIconvEncoder(encoding: string): Encode {
  const name = encoding.replace(/^(utf-?(?:16|32))$/i, '$1le');
  // The library treats these names as windows-1252, which has characters that they lack.
  const narrower = isAsciiName(name)
    ? /[^\p{ASCII}]/u
    : /^(iso.?8859.?1|latin.?1)$/i.test(name)
      ? /[Ā-\u{10ffff}]/u
      : null;
  const encode = (text: string): Buffer => loadIconv().encode(text, name, { addBOM: false });
  const decode = (bytes: Buffer): string => loadIconv().decode(bytes, name, { stripBOM: false });
  return (text) => {
    const outside = narrower?.exec(text);
    if (outside) throw createUnencodableError(outside[0], encoding);
    const bytes = encode(text);
    if (decode(bytes) === text) return bytes;
    for (const character of text)
      if (decode(encode(character)) !== character) throw createUnencodableError(character, encoding);
    return bytes;
  };
}

function createUnencodableError(character: string, encoding: string): DataError {
  const code = character.codePointAt(0)!.toString(16).toUpperCase().padStart(4, '0');
  return new DataError(
    `${quoteValue(character)} (U+${code}) cannot be written in ${encoding}; replace it or change write.encoding`,
  );
}
