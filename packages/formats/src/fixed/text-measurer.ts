import { DataError, quoteValue } from '../data-error.ts';
import { loadIconv, isUtf8Name } from '../text/charsets.ts';

/** Measures text in code points or encoded bytes, which can differ from UTF-16 code units. */
export class TextMeasurer {
  private readonly multiUnitPattern: RegExp;
  readonly #unit: 'characters' | 'bytes';
  readonly #encoding;

  constructor(unit: 'characters' | 'bytes', encoding = 'utf-8') {
    this.#unit = unit;
    this.#encoding = encoding;
    this.multiUnitPattern = unit === 'bytes' ? /[\x80-\uffff]/ : /[\ud800-\udfff]/;
  }

  /** Whether positions in `text` equal string indexes. */
  isPlain(text: string): boolean {
    return !this.multiUnitPattern.test(text);
  }

  getWidth(text: string): number {
    if (this.isPlain(text)) return text.length;
    if (this.#unit === 'characters') return Array.from(text).length;
    return isUtf8Name(this.#encoding) ? Buffer.byteLength(text) : loadIconv().encode(text, this.#encoding).length;
  }

  /** Returns the index `positions` after the index `from`. It exceeds `text.length` if the text is too short. */
  advance(text: string, from: number, positions: number): number {
    let offset = from;
    while (positions > 0 && offset < text.length) {
      const character = String.fromCodePoint(text.codePointAt(offset)!);
      positions -= this.getWidth(character);
      if (positions < 0) throw new DataError(`a field ends inside ${quoteValue(character)}; check "widths"`);
      offset += character.length;
    }
    return offset + positions;
  }
}
