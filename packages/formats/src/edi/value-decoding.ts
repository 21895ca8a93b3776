import { isUtf8 } from 'node:buffer';
import { DataError, quoteValue } from '../data-error.ts';
import { loadIconv } from '../text/charsets.ts';

/** Not in the usual Latin, Vietnamese, Greek or Russian alphabets, and neither punctuation nor a symbol. */
const rareCharacter =
  /[^ -\u017f\u01a0\u01a1\u01af\u01b0\u0218-\u021b\u0391-\u03a9\u03b1-\u03c9\u0410-\u044f\u1ea0-\u1ef9\u2000-\u27ff]/u
    .source;
/** Beside an ASCII letter, or anywhere if it is a phonetic letter or mark. */
const misplacedCharacter = new RegExp(
  `(?:(?<=[A-Za-z])|(?=[\\u0180-\\u036f]))${rareCharacter}|${rareCharacter}(?=[A-Za-z])`,
  'gu',
);
/** A control character, a sign that never follows a word, or a change to upper case at a letter beyond ASCII. */
const garbledText = /[^\p{L}\p{ASCII}\xa0®©´°«»]|\p{Ll}(?=\P{ASCII})\p{Lu}|(?=\P{ASCII})\p{Ll}\p{Lu}/u;

/**
 * Neighbouring letters of a single-byte set can form a UTF-8 sequence, as ÓŁ does in Latin-2. That is the case if
 * `declaredText` is well-formed, while all that `utf8Text` has beyond ASCII is misplaced characters.
 */
function isAccidentalUtf8(utf8Text: string, declaredText: string): boolean {
  return !garbledText.test(declaredText) && !/\P{ASCII}/u.test(utf8Text.replace(misplacedCharacter, ''));
}

/** Decodes `value`, which has one character per byte. `declared` is the interchange's name for `encoding`. */
export function decodeValue(value: string, encoding = 'utf-8', declared = encoding): string {
  const bytes = Buffer.from(value, 'latin1');
  const validUtf8 = isUtf8(bytes);
  if (encoding === 'utf-8') {
    if (validUtf8) return bytes.toString();
    throw new DataError(
      `${quoteValue(value)} is neither ASCII nor UTF-8; set read.encoding, for example to windows-1252`,
    );
  }
  const text = loadIconv().decode(bytes, encoding);
  // Any bytes are valid in a single-byte encoding, so mislabelled UTF-8 would be garbled without an error.
  if (validUtf8 && !isAccidentalUtf8(bytes.toString(), text)) {
    throw new DataError(
      `${quoteValue(bytes.toString())} looks like UTF-8, but the interchange declares ${declared}; ` +
        `set read.encoding to utf-8 or ${encoding}`,
    );
  }
  if (text.includes('\ufffd')) throw new DataError(`${quoteValue(text)} is not valid ${declared}; set read.encoding`);
  return text;
}
