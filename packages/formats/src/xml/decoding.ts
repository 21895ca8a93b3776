import { asBuffer, Decoder } from '../text/decoding.ts';

const MAX_DECLARATION_BYTES = 256;

/** Decodes as the XML declaration says, unless a byte order mark or `explicitEncoding` overrides it. */
export class XmlDecoder {
  #decoder: Decoder | undefined;
  #head: Buffer | undefined;

  constructor(explicitEncoding: string | undefined) {
    if (explicitEncoding) this.#decoder = new Decoder(explicitEncoding);
  }

  push(chunk: Uint8Array, last: boolean): string {
    if (this.#decoder) return this.#decoder.push(chunk, last);
    const head = this.#head ? Buffer.concat([this.#head, chunk]) : asBuffer(chunk);
    if (head.length < MAX_DECLARATION_BYTES && !last) {
      this.#head = Buffer.from(head);
      return '';
    }
    this.#decoder = new Decoder(getDeclaredEncoding(head.toString('latin1', 0, MAX_DECLARATION_BYTES)));
    return this.#decoder.push(head, last);
  }
}

function getDeclaredEncoding(head: string): string | undefined {
  if (head.startsWith('<\0')) return 'utf-16le';
  if (head.startsWith('\0<')) return 'utf-16be';
  const name = /^\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"']+)["']/.exec(head)?.[1];
  // A declaration that is readable as ASCII is not UTF-16, whatever it declares.
  return name === undefined || /^utf-?16/i.test(name) ? undefined : name;
}
