import { DataError, quoteValue } from '../data-error.ts';
import type { Delimiters, Segment } from './segment.ts';

/** Output is buffered as character codes, which is much faster than concatenating many short strings. */
let codes = new Uint16Array(16 * 1024);

/** Serializes segments. Escapes delimiters, and omits trailing empty components and elements. */
export class SegmentSerializer {
  private readonly reserved: string;
  private readonly mayBeReserved = new Uint8Array(256);
  private length = 0;
  private readonly delimiters: Delimiters;
  readonly ending: string;

  /** `ending` is the terminator with any line break that follows it. */
  constructor(delimiters: Delimiters, ending: string) {
    this.delimiters = delimiters;
    this.ending = ending;
    this.reserved = `${Object.values(delimiters).join('')}\r\n`;
    for (let offset = 0; offset < this.reserved.length; offset++)
      this.mayBeReserved[this.reserved.charCodeAt(offset) & 255] = 1;
  }

  serialize(segments: Segment[]): string {
    this.length = 0;
    for (const segment of segments) this.addSegment(segment);
    return Buffer.from(codes.buffer, 0, this.length * 2).toString('utf16le');
  }

  private addSegment({ tag, elements, repeats }: Segment): void {
    const { element, repetition } = this.delimiters;
    this.add(tag);
    let end = this.length;
    for (let index = 0; index < elements.length; index++) {
      this.add(element);
      const start = this.length;
      this.addElement(elements[index]!, tag);
      if (repeats) {
        for (const repeat of repeats[index] ?? []) {
          if (!repetition) throw new DataError(`element ${index + 1} of ${tag} repeats, which needs a later version`);
          this.add(repetition);
          this.addElement(repeat, tag);
        }
      }
      if (this.length > start) end = this.length;
    }
    this.length = end;
    this.add(this.ending);
  }

  private addElement(components: string[], tag: string): void {
    let end = this.length;
    for (let index = 0; index < components.length; index++) {
      const value = components[index]!;
      if (index > 0) this.add(this.delimiters.component);
      if (value === '') continue;
      const start = this.length;
      if (this.add(value)) {
        this.length = start;
        this.add(this.escapeValue(value, tag));
      }
      end = this.length;
    }
    this.length = end;
  }

  /** Returns whether the text may hold a reserved character. */
  private add(text: string): boolean {
    const { length, mayBeReserved } = this;
    if (length + text.length > codes.length) {
      const previousCodes = codes;
      codes = new Uint16Array(2 * (length + text.length));
      codes.set(previousCodes);
    }
    const target = codes;
    let reservedFlags = 0;
    for (let offset = 0; offset < text.length; offset++) {
      const code = text.charCodeAt(offset);
      target[length + offset] = code;
      reservedFlags |= mayBeReserved[code & 255]!;
    }
    this.length += text.length;
    return reservedFlags !== 0;
  }

  private escapeValue(value: string, tag: string): string {
    const { release } = this.delimiters;
    return value.replace(/[^A-Za-z0-9 ]/g, (mark) => {
      if (!this.reserved.includes(mark)) return mark;
      const isLineBreak = mark === '\n' || mark === '\r';
      if (release && !isLineBreak) return release + mark;
      const cause = isLineBreak
        ? 'a line break, which a reader would drop; replace it in the mapping'
        : `the delimiter "${mark}", which cannot be escaped; replace it or change write.delimiters`;
      throw new DataError(`${quoteValue(value)} in ${tag} holds ${cause}`);
    });
  }
}
