import { DataError, quoteValue } from '../data-error.ts';
import { limits, createOutputTooLargeError } from '../limits.ts';

/** Text is escaped and encoded in chunks of this many characters. A large record as one string could exhaust the heap. */
const CHUNK_LENGTH = 64 * 1024;

// oxlint-disable-next-line no-control-regex
const specialCharacter = /[\x00-\x1f"&<>\ufffe\uffff]/;
// oxlint-disable-next-line no-control-regex
const forbidden = /[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]/;
const escapes: Record<string, string> = {
  '&': '&amp;',
  '<': '&lt;',
  '>': '&gt;',
  '"': '&quot;',
  '\t': '&#9;',
  '\n': '&#10;',
  '\r': '&#13;',
};

/** Buffers the bytes of one batch of records. */
export class XmlOutput {
  readonly #encode: (text: string) => Buffer;
  readonly #chunks: Buffer[] = [];
  #byteCount = 0;
  #text = '';

  constructor(encode: (text: string) => Buffer) {
    this.#encode = encode;
  }

  add(markup: string): void {
    this.#text += markup;
    if (this.#text.length >= CHUNK_LENGTH) this.#flush();
  }

  /** Adds `text` between two pieces of markup, and escapes what `special` matches. `field` is named in an error. */
  addEscaped(before: string, text: string, after: string, field: string, special: RegExp): void {
    if (!specialCharacter.test(text)) return this.add(before + text + after);
    const character = forbidden.exec(text)?.[0];
    if (character)
      throw new DataError(`"${field}" holds the character ${quoteValue(character)}, which XML does not allow`);
    this.add(before);
    for (let start = 0, end = 0; start < text.length; start = end) {
      end = start + CHUNK_LENGTH;
      // A surrogate pair must not be split.
      if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
      this.add(text.slice(start, end).replace(special, (match) => escapes[match]!));
    }
    this.add(after);
  }

  toBytes(): Buffer {
    this.#flush();
    return this.#chunks.length === 1 ? this.#chunks[0]! : Buffer.concat(this.#chunks);
  }

  #flush(): void {
    const bytes = this.#encode(this.#text);
    this.#text = '';
    this.#chunks.push(bytes);
    this.#byteCount += bytes.length;
    if (this.#byteCount > limits.outputSize) throw createOutputTooLargeError();
  }
}
