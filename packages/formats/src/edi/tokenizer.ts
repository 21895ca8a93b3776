import { DataError, quoteValue } from '../data-error.ts';
import { limits } from '../limits.ts';
import type { Dialect, Syntax } from './dialect.ts';
import { createSegmentLocation, segmentTag, type Delimiters, type Segment } from './segment.ts';

/** More than any UNA and UNB or ISA needs, however it is wrapped. */
const HEAD_LENGTH = 512;
const MAX_SEGMENT_LENGTH = 1024 * 1024;
const MAX_MESSAGE_LENGTH = limits.recordSize;
const MAX_MESSAGE_VALUES = 2_000_000;

const lineBreaks = /[\r\n]/g;
const NON_ASCII = /[\x80-\xff]/;

export interface TokenizerOptions {
  /** The input is already decoded. Otherwise each character is a byte, and each interchange declares its encoding. */
  decoded: boolean;
  keepLineBreaks: boolean;
}

/** Splits text into segments, with the delimiters that each interchange declares. */
export class Tokenizer {
  /** The number of segments emitted. */
  count = 0;
  private syntax: Syntax | undefined;
  private pending = '';
  /** The length that `pending` must reach before the next scan. */
  private minPendingLength = 0;
  private messageLength = 0;
  private messageValues = 0;
  readonly #dialect: Dialect;
  readonly #options: TokenizerOptions;
  readonly #onSegment: (segment: Segment, syntax: Syntax) => void;

  constructor(dialect: Dialect, options: TokenizerOptions, onSegment: (segment: Segment, syntax: Syntax) => void) {
    this.#dialect = dialect;
    this.#options = options;
    this.#onSegment = onSegment;
  }

  push(chunk: string, last: boolean): void {
    const text = (this.pending += chunk);
    if (text.length < this.minPendingLength && !last) return;
    this.minPendingLength = 0;
    let offset = 0;
    while ((offset = this.skipPadding(text, offset)) < text.length) {
      const next = this.syntax ? this.readSegment(text, offset, last, this.syntax) : this.readHead(text, offset, last);
      if (next < 0) break;
      offset = next;
    }
    this.pending = text.slice(offset);
    if (last && this.pending)
      throw this.createError(`the input ends inside ${quoteValue(this.pending)}, so it is cut off`);
  }

  /** Indentation and line breaks, and the padding and end-of-file marks of old systems. */
  private skipPadding(text: string, offset: number): number {
    while (offset < text.length) {
      const code = text.charCodeAt(offset);
      if (code > 32) break;
      if (code !== 32 && code !== 10 && code !== 13 && code !== 9 && code !== 0 && code !== 26) break;
      offset++;
    }
    return offset;
  }

  private readHead(text: string, offset: number, last: boolean): number {
    if (!last && text.length - offset < HEAD_LENGTH) return -1;
    try {
      this.syntax = this.#dialect.readSyntax(text.slice(offset, offset + HEAD_LENGTH));
    } catch (error) {
      throw error instanceof DataError ? this.createError(error.reason) : error;
    }
    const { header, length } = this.syntax;
    if (header) this.emit(this.decode(header, this.syntax), length, this.syntax);
    return offset + length;
  }

  /** Returns where the next segment starts, or -1 if this one is not complete yet. */
  private readSegment(text: string, offset: number, last: boolean, syntax: Syntax): number {
    const { segment: terminator, release } = syntax.delimiters;
    let end = text.indexOf(terminator, offset);
    while (release && end > 0 && isReleased(text, end, release)) end = text.indexOf(terminator, end + 1);
    if (end < 0 && last && isLineBreak(terminator)) end = text.length;
    if (text.charCodeAt(offset) === 66) {
      const next = this.readBinary(text, offset, syntax);
      if (next !== undefined) return next;
    }
    if ((end < 0 ? text.length : end) - offset > MAX_SEGMENT_LENGTH) {
      throw this.createError(
        `no ${JSON.stringify(terminator)} ends the segment within ${MAX_SEGMENT_LENGTH} characters`,
      );
    }
    if (end < 0) return -1;
    this.emit(
      this.splitPlainSegment(text, offset, end, syntax) ?? this.splitComplexSegment(text.slice(offset, end), syntax),
      end - offset,
      syntax,
    );
    return end + terminator.length;
  }

  /** The fast path, for an ASCII segment with no release character, repetition or line break. */
  private splitPlainSegment(text: string, from: number, to: number, { delimiters }: Syntax): Segment | undefined {
    const element = delimiters.element.charCodeAt(0);
    const component = delimiters.component.charCodeAt(0);
    const release = delimiters.release?.charCodeAt(0) ?? -1;
    const repetition = delimiters.repetition?.charCodeAt(0) ?? -1;
    const tagEnd = text.charCodeAt(from + 2) === element ? from + 2 : from + 3;
    if (tagEnd >= to || text.charCodeAt(tagEnd) !== element) return undefined;
    const tag = internTag(text, from, tagEnd);
    if (tag === undefined) return undefined;

    const elements: string[][] = [];
    let components: string[] | undefined;
    let start = tagEnd + 1;
    let values = 0;
    for (let offset = start; offset <= to; offset++) {
      const code = offset === to ? element : text.charCodeAt(offset);
      if (code === element || code === component) {
        const value = text.slice(start, offset);
        if (components) components.push(value);
        else elements.push((components = [value]));
        if (code === element) components = undefined;
        start = offset + 1;
        values++;
      } else if (code < 14 || code > 127 || code === release || code === repetition) return undefined;
    }
    this.messageValues += values;
    return { tag, elements };
  }

  private splitComplexSegment(raw: string, syntax: Syntax): Segment {
    const keep = this.#options.keepLineBreaks && !isLineBreak(syntax.delimiters.segment);
    const text = keep ? raw : raw.replace(lineBreaks, '');
    const segment = splitAnySegment(text, syntax.delimiters);
    if (!segmentTag.test(segment.tag)) throw this.createError(`${quoteValue(text)} does not start with a segment tag`);
    for (const components of listElements(segment)) this.messageValues += components.length;
    return NON_ASCII.test(text) ? this.decode(segment, syntax) : segment;
  }

  private decode(segment: Segment, syntax: Syntax): Segment {
    if (this.#options.decoded) return segment;
    try {
      for (const components of listElements(segment)) {
        components.forEach((value, index) => {
          if (NON_ASCII.test(value)) components[index] = syntax.decode(value);
        });
      }
    } catch (error) {
      throw error instanceof DataError ? this.createError(error.reason, segment.tag) : error;
    }
    return segment;
  }

  /** Reads a segment whose last element is counted bytes. Returns nothing for any other segment. */
  private readBinary(text: string, offset: number, syntax: Syntax): number | undefined {
    const { element, segment: terminator } = syntax.delimiters;
    const tag = text.slice(offset, offset + 3);
    const countIndex = this.#dialect.binarySegments.get(tag);
    if (countIndex === undefined || text[offset + 3] !== element) return undefined;
    const fields = text.slice(offset + 4, offset + 40).split(element);
    if (fields.length <= countIndex + 1) return undefined;
    fields.length = countIndex + 1;
    const count = fields[countIndex]!;
    if (!/^\d+$/.test(count) || Number(count) > MAX_MESSAGE_LENGTH) {
      throw this.createError(`"${count}" is not a length of up to ${MAX_MESSAGE_LENGTH} bytes`, tag);
    }
    const start = offset + 5 + fields.join(element).length;
    const end = start + Number(count);
    const after = text.slice(end, end + terminator.length + 1);
    if (after.length <= terminator.length) {
      this.minPendingLength = end - offset;
      return -1;
    }
    if (!after.startsWith(terminator) && after !== `\r${terminator}`) {
      throw this.createError(`the segment does not end after the ${count} bytes that it declares`, tag);
    }
    this.emit({ tag, elements: [...fields, text.slice(start, end)].map((value) => [value]) }, end - offset, syntax);
    return end + terminator.length;
  }

  private emit(segment: Segment, length: number, syntax: Syntax): void {
    const { message, interchange, standaloneTag } = this.#dialect;
    this.messageLength += length;
    if (this.messageLength > MAX_MESSAGE_LENGTH || this.messageValues > MAX_MESSAGE_VALUES) {
      const limit = `${MAX_MESSAGE_LENGTH} characters or ${MAX_MESSAGE_VALUES} values`;
      throw this.createError(`the ${message.name} has more than ${limit}`, segment.tag);
    }
    const { tag } = segment;
    if (tag === interchange.trailer) this.syntax = undefined;
    if (tag === message.trailer || tag === standaloneTag || !this.syntax) this.messageLength = this.messageValues = 0;
    this.count++;
    this.#onSegment(segment, syntax);
  }

  private createError(reason: string, tag?: string): DataError {
    return new DataError(reason, createSegmentLocation(this.count + 1, tag));
  }
}

const tags = new Map<number, string>();

/** Interns each valid tag, so that tags need no allocation and compare by identity. */
function internTag(text: string, from: number, to: number): string | undefined {
  const first = text.charCodeAt(from);
  const second = text.charCodeAt(from + 1);
  const third = to - from === 3 ? text.charCodeAt(from + 2) + 1 : 0;
  if ((first | second | third) > 127) return undefined;
  const key = (first << 14) | (second << 7) | third;
  let tag = tags.get(key);
  if (tag === undefined && segmentTag.test(text.slice(from, to))) tags.set(key, (tag = text.slice(from, to)));
  return tag;
}

function splitAnySegment(text: string, { element, component, repetition, release }: Delimiters): Segment {
  const tagEnd = text.indexOf(element);
  if (tagEnd < 0) return { tag: text, elements: [] };
  let components: string[] = [];
  const segment: Segment = { tag: text.slice(0, tagEnd), elements: [components] };
  let value = '';
  let start = tagEnd + 1;
  for (let offset = start; offset < text.length; offset++) {
    const mark = text[offset];
    if (mark !== element && mark !== component && mark !== repetition && mark !== release) continue;
    value += text.slice(start, offset);
    start = offset + 1;
    if (mark === release) {
      offset++;
      continue;
    }
    components.push(value);
    value = '';
    if (mark === element) segment.elements.push((components = []));
    else if (mark === repetition)
      ((segment.repeats ??= {})[segment.elements.length - 1] ??= []).push((components = []));
  }
  components.push(value + text.slice(start));
  return segment;
}

function listElements({ elements, repeats }: Segment): string[][] {
  return repeats ? elements.concat(Object.values(repeats).flat()) : elements;
}

/** Whether an odd number of release characters precedes `offset`, ignoring line breaks between them. */
function isReleased(text: string, offset: number, release: string): boolean {
  let released = false;
  while (offset > 0) {
    const mark = text[--offset]!;
    if (mark === release) released = !released;
    else if (!isLineBreak(mark)) break;
  }
  return released;
}

function isLineBreak(mark: string): boolean {
  return mark === '\n' || mark === '\r';
}
