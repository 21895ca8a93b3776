import { isAscii } from 'node:buffer';
import { createLineLocation, DataError, quoteValue } from '../data-error.ts';
import { loadIconv, isAsciiName, isKnownCharset, isSingleByteName, isUtf8Name } from './charsets.ts';

const byteOrderMarks = [
  { encoding: 'utf-8', bytes: [0xef, 0xbb, 0xbf] },
  { encoding: 'utf-32le', bytes: [0xff, 0xfe, 0, 0] },
  { encoding: 'utf-32be', bytes: [0, 0, 0xfe, 0xff] },
  { encoding: 'utf-16le', bytes: [0xff, 0xfe] },
  { encoding: 'utf-16be', bytes: [0xfe, 0xff] },
];
const MAX_BOM_LENGTH = 4;

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

export function countLineFeeds(text: string, from = 0, to = text.length): number {
  let count = 0;
  // V8 merges equal searches of the whole text, and may then run one on every iteration of a caller's loop.
  const part = text.slice(from, to);
  for (let offset = part.indexOf('\n'); offset !== -1; offset = part.indexOf('\n', offset + 1)) count++;
  return count;
}

function getMarkedEncoding(bytes: Uint8Array): string | undefined {
  if (bytes[0]! > 0 && bytes[0]! < 0xef) return undefined;
  return byteOrderMarks.find((mark) => mark.bytes.every((byte, index) => bytes[index] === byte))?.encoding;
}

type Decode = (bytes: Uint8Array, last: boolean) => string;

/** A streaming decoder that drops a byte order mark. With `fatal`, it throws on invalid bytes. */
function createDecode(encoding: string, fatal: boolean): Decode {
  if (isUtf8Name(encoding)) {
    const decoder = new TextDecoder('utf-8', { fatal });
    return (bytes, last) => decoder.decode(bytes, { stream: !last });
  }
  if (!isKnownCharset(encoding))
    throw new DataError(`${quoteValue(encoding)} is not a known encoding; set read.encoding`);
  // TextDecoder lacks IBM850 and UTF-32, and misreads the Windows extensions of EUC-KR.
  const decoder = loadIconv().getDecoder(encoding, { fatal });
  return (bytes, last) => decoder.write(bytes) + (last ? (decoder.end() ?? '') : '');
}

/**
 * Decodes the chunks of one input, and throws a `DataError` for invalid bytes.
 * A byte order mark is dropped, and overrides `encoding`. Pass `options.encoding ?? context.charset`.
 */
export class Decoder {
  #encoding: string;
  #decode: Decode | undefined;
  /** The start of the input, while it is shorter than a byte order mark. */
  #prefix: Uint8Array | undefined;
  #lastByte = 0;
  #line = 1;

  constructor(encoding = 'utf-8') {
    this.#encoding = encoding;
  }

  push(chunk: Uint8Array, last: boolean): string {
    let bytes = chunk;
    if (!this.#decode) {
      if (this.#prefix) bytes = Buffer.concat([this.#prefix, chunk]);
      if (bytes.length < MAX_BOM_LENGTH && !last) {
        this.#prefix = Buffer.from(bytes);
        return '';
      }
      if (bytes.length === 0) throw new DataError('the input is empty');
      this.#encoding = getMarkedEncoding(bytes) ?? this.#encoding;
      this.#decode = createDecode(this.#encoding, true);
    }
    // The libraries treat ASCII as windows-1252.
    if (isAsciiName(this.#encoding) && !isAscii(bytes)) throw this.#createError(bytes, last, /[^\p{ASCII}]/u);
    let text: string;
    try {
      text = this.#decode(bytes, last);
    } catch {
      // The rest of a character that began in the previous chunk is not the error.
      throw this.#createError(bytes, last, this.#lastByte < 0x80 ? /\ufffd/ : /(?<!^\ufffd{0,2})\ufffd/);
    }
    if (last) return text;
    this.#lastByte = bytes.at(-1) ?? this.#lastByte;
    this.#line += countLineFeeds(text);
    return text;
  }

  /** The current line number, if the input so far ends with a complete character and decoding could begin here. */
  get restingLine(): number | undefined {
    const isAtBoundary = isUtf8Name(this.#encoding) ? this.#lastByte < 0x80 : isSingleByteName(this.#encoding);
    return this.#decode && isAtBoundary ? this.#line : undefined;
  }

  skip(lines: number): void {
    this.#line += lines;
  }

  /** Locates the error by the first match of `invalidCharacter` in a lenient decoding of `bytes`. */
  #createError(bytes: Uint8Array, last: boolean, invalidCharacter: RegExp): DataError {
    const text = createDecode(this.#encoding, false)(bytes, last);
    return new DataError(
      `the bytes are not valid ${this.#encoding.toUpperCase()}; ` +
        'set read.encoding to the encoding of the input, such as windows-1252 or utf-16le',
      createLineLocation(this.#line + countLineFeeds(text, 0, Math.max(0, text.search(invalidCharacter)))),
    );
  }
}
