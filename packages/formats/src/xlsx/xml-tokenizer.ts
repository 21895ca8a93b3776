// A sheet is mostly tags, and takes 50% longer to read with saxes. The tests compare this tokenizer with saxes.
import { limits, createNestingError } from '../limits.ts';

/** A cell holds at most 32,767 characters, so a longer token indicates an invalid workbook. */
const MAX_TOKEN_LENGTH = 1024 * 1024;
const UNFINISHED = -1;
const [SPACE, BANG, QUOTE, APOSTROPHE, SLASH, EQUALS, CLOSER, QUESTION] = [32, 33, 34, 39, 47, 61, 62, 63];

// oxlint-disable-next-line no-control-regex
const FORBIDDEN = /[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff\p{Surrogate}]/u;
// oxlint-disable-next-line no-control-regex
const SPECIAL_CHARACTER = /[\0-\x1f&\ufffe\uffff]/g;
const REFERENCE = /&(?:(lt|gt|amp|quot|apos);|#(\d+);|#x([\da-fA-F]+);)?/g;
const ENTITIES: Record<string, string> = { lt: '<', gt: '>', amp: '&', quot: '"', apos: "'" };
const CDATA = '<![CDATA[';

export type Attributes = Record<string, string | undefined>;

/** Element names come without their prefix. */
export interface PartListener {
  open(name: string, attributes: Attributes): void;
  text?(text: string): void;
  close?(name: string): void;
}

function getLocalName(name: string): string {
  return name.length < 3 ? name : name.slice(name.indexOf(':') + 1);
}

function skipWhitespace(text: string, offset: number): number {
  while (offset < text.length && text.charCodeAt(offset) <= SPACE) offset++;
  return offset;
}

function skipName(text: string, offset: number): number {
  for (; offset < text.length; offset++) {
    const code = text.charCodeAt(offset);
    if (code <= SPACE || code === CLOSER || code === SLASH || code === EQUALS) break;
  }
  return offset;
}

/** Tokenizes the XML of a workbook part. Rejects a document type declaration. */
export class XmlTokenizer {
  readonly #open: string[] = [];
  #remainder = '';
  #hasRoot = false;
  /** The offset of the next character that may need decoding or validation. */
  #specialOffset = -1;
  readonly #listener: PartListener;
  readonly #createError: (cause: string) => Error;

  constructor(listener: PartListener, createError: (cause: string) => Error) {
    this.#listener = listener;
    this.#createError = createError;
  }

  push(chunk: string): void {
    const text = this.#remainder === '' ? chunk : [this.#remainder, chunk].join('');
    this.#specialOffset = -1;
    let offset = 0;
    for (let start; (start = text.indexOf('<', offset)) >= 0;) {
      if (start > offset) this.#emitText(this.#decodeValue(text, offset, start, false));
      const end = this.#readMarkup(text, start);
      offset = end === UNFINISHED ? start : end;
      if (end === UNFINISHED) break;
    }
    this.#remainder = text.slice(offset);
    if (this.#remainder.length > MAX_TOKEN_LENGTH)
      throw this.#createError(`no tag within ${MAX_TOKEN_LENGTH} characters`);
  }

  end(): void {
    if (this.#open.length > 0) throw this.#createError(`<${this.#open.at(-1)}> is not closed`);
    if (!this.#hasRoot) throw this.#createError('it has no element');
    this.#emitText(this.#remainder);
  }

  #emitText(text: string): void {
    if (this.#open.length > 0) this.#listener.text?.(text);
    else if (text.trim() !== '') throw this.#createError('it has text outside its element');
  }

  /** This and the other `#read` methods return the offset after the markup, or `UNFINISHED`. */
  #readMarkup(text: string, start: number): number {
    if (start + 1 === text.length) return UNFINISHED;
    const code = text.charCodeAt(start + 1);
    if (code === SLASH) return this.#readEndTag(text, start + 2);
    return code === BANG || code === QUESTION ? this.#readNonElement(text, start) : this.#readStartTag(text, start + 1);
  }

  #readStartTag(text: string, start: number): number {
    let offset = skipName(text, start);
    const name = text.slice(start, offset);
    const attributes: Attributes = {};
    for (; (offset = skipWhitespace(text, offset)) < text.length;) {
      const code = text.charCodeAt(offset);
      if (code === CLOSER || code === SLASH) {
        if (code === SLASH && ++offset === text.length) break;
        if (name === '' || text.charCodeAt(offset) !== CLOSER) throw this.#createError('a tag is malformed');
        this.#openElement(name, attributes);
        if (code === SLASH) this.#closeElement();
        return offset + 1;
      }
      const keyEnd = skipName(text, offset);
      const equals = skipWhitespace(text, keyEnd);
      const opening = skipWhitespace(text, equals + 1);
      if (opening >= text.length) break;
      const key = text.slice(offset, keyEnd);
      const quote = text.charCodeAt(opening);
      if (key === '' || text.charCodeAt(equals) !== EQUALS || (quote !== QUOTE && quote !== APOSTROPHE))
        throw this.#createError('an attribute is malformed');
      const closing = text.indexOf(quote === QUOTE ? '"' : "'", opening + 1);
      if (closing < 0) break;
      if (typeof attributes[key] === 'string') throw this.#createError('an attribute is given twice');
      attributes[key] = this.#decodeValue(text, opening + 1, closing, true);
      offset = closing + 1;
    }
    return UNFINISHED;
  }

  #readEndTag(text: string, start: number): number {
    const nameEnd = skipName(text, start);
    const end = skipWhitespace(text, nameEnd);
    if (end === text.length) return UNFINISHED;
    if (text.slice(start, nameEnd) !== this.#open.at(-1) || text.charCodeAt(end) !== CLOSER)
      throw this.#createError('a closing tag is out of place');
    this.#closeElement();
    return end + 1;
  }

  #readNonElement(text: string, start: number): number {
    const head = text.slice(start, start + CDATA.length);
    const [opener, closer] = head[1] === '?' ? ['<?', '?>'] : head.startsWith('<!-') ? ['<!--', '-->'] : [CDATA, ']]>'];
    if (!opener.startsWith(head.slice(0, opener.length)))
      throw this.#createError('it has a document type or a stray "<!"');
    const end = text.indexOf(closer, start + opener.length);
    if (end < 0) return UNFINISHED;
    if (opener === CDATA)
      this.#emitText(this.#validateCharacters(text.slice(start + opener.length, end)).replace(/\r\n?/g, '\n'));
    return end + closer.length;
  }

  #openElement(name: string, attributes: Attributes): void {
    if (this.#hasRoot && this.#open.length === 0) throw this.#createError('it has a second element');
    if (this.#open.push(name) > limits.nesting) throw createNestingError();
    this.#hasRoot = true;
    this.#listener.open(getLocalName(name), attributes);
  }

  #closeElement(): void {
    const name = this.#open.pop()!;
    this.#listener.close?.(getLocalName(name));
  }

  #decodeValue(text: string, start: number, end: number, isAttribute: boolean): string {
    if (this.#specialOffset < start) {
      SPECIAL_CHARACTER.lastIndex = start;
      this.#specialOffset = SPECIAL_CHARACTER.test(text) ? SPECIAL_CHARACTER.lastIndex - 1 : text.length;
    }
    const raw = text.slice(start, end);
    if (this.#specialOffset >= end) return raw;
    const normalized = isAttribute ? raw.replace(/\r\n|[\t\n\r]/g, ' ') : raw.replace(/\r\n?/g, '\n');
    return this.#validateCharacters(normalized).replace(
      REFERENCE,
      (_, entity?: string, decimal?: string, hex?: string) => {
        if (entity) return ENTITIES[entity]!;
        const code = decimal ? Number(decimal) : parseInt(hex ?? '', 16);
        if (!(code <= 0x10ffff)) throw this.#createError('an "&" starts no known reference');
        return this.#validateCharacters(String.fromCodePoint(code));
      },
    );
  }

  #validateCharacters(text: string): string {
    if (FORBIDDEN.test(text)) throw this.#createError('it has a character that XML forbids');
    return text;
  }
}
