import { createLineLocation, DataError, withLocation, quoteValue, type SourceLocation } from '../data-error.ts';
import { parseExactNumber } from '../decimal.ts';
import { limits, createNestingError } from '../limits.ts';
import { countLineFeeds } from '../text/decoding.ts';
import { setField } from '../values/writable.ts';
import { numeral, findStringEnd } from './tokens.ts';
import { assertValueCount, mayHaveTooManyValues } from './value-count.ts';

/** A numeral that a double may not hold. A match inside a string only costs time. */
const longNumeral = /[:,[]\s*-?(?:[\d.]{16}|[\d.]+[eE][-+]?\d{3})/;
/** Each such numeral matches one of these, which V8 searches several times faster, as long as they are spelled out. */
const longDigits = /[\d.][\d.][\d.][\d.][\d.][\d.][\d.][\d.]{9}/;
const longExponent = /\d[eE][-+\d]\d\d/;
// oxlint-disable-next-line no-control-regex
const plainCharacters = /[^"\\\x00-\x1f]*/y;
const escape = /\\(?:["\\/bfnrt]|u[\da-fA-F]{4})/y;
const literals = [true, false, null].map((value) => ({ word: String(value), value }));

/** Parses exactly: a number that a double cannot hold becomes a decimal. Errors count lines from `firstLine`. */
export function parseJson(text: string, firstLine = 1): unknown {
  const locate = (offset: number): SourceLocation => createLineLocation(firstLine + countLineFeeds(text, 0, offset));
  assertValueCount(text, locate);
  // `assertValueCount` has also checked the nesting of a long text.
  return parseJsonWithLocator(text, locate, mayHaveTooManyValues(text.length) || !mayNestTooDeeply(text));
}

/** The built-in parser is faster, but it rounds numbers, has no limit on nesting and reports no error location. */
export function parseJsonWithLocator(
  text: string,
  locate: (offset: number) => SourceLocation,
  isShallow: boolean,
): unknown {
  const mayRound = (longDigits.test(text) || longExponent.test(text)) && longNumeral.test(text);
  if (isShallow && !mayRound) {
    try {
      const value: unknown = JSON.parse(text);
      if (typeof value !== 'number') return value;
    } catch {
      // `ExactParser` reports the error with its location.
    }
  }
  const parser = new ExactParser(text);
  try {
    return parser.parseDocument();
  } catch (error) {
    throw withLocation(error, locate(parser.offset));
  }
}

function mayNestTooDeeply(text: string): boolean {
  if (text.length <= 2 * limits.nesting) return false;
  let count = 0;
  for (const bracket of '[{') {
    for (let offset = text.indexOf(bracket); offset !== -1; offset = text.indexOf(bracket, offset + 1)) {
      if (++count > limits.nesting) return getMaxDepth(text) > limits.nesting;
    }
  }
  return false;
}

function getMaxDepth(text: string): number {
  let [depth, maxDepth] = [0, 0];
  for (let offset = 0; offset < text.length && maxDepth <= limits.nesting; offset++) {
    const code = text.charCodeAt(offset);
    if (code === 34) offset = findStringEnd(text, offset + 1);
    else if (code === 91 || code === 123) maxDepth = Math.max(maxDepth, ++depth);
    else if (code === 93 || code === 125) depth--;
  }
  return maxDepth;
}

class ExactParser {
  offset = 0;
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  parseDocument(): unknown {
    const value = this.#parseValue(1);
    const next = this.#peek();
    if (next === '{' || next === '[') {
      throw new DataError('a second JSON value follows the first; for one value a line, use the format jsonl');
    }
    if (next !== undefined) throw this.#createSyntaxError('the end of the JSON');
    return value;
  }

  #parseValue(depth: number): unknown {
    const next = this.#peek();
    if (next === '"') return this.#parseString();
    if (next === '{' || next === '[') {
      if (depth > limits.nesting) throw createNestingError();
      this.offset++;
      return next === '{' ? this.#parseObject(depth) : this.#parseList(depth);
    }
    const start = this.offset;
    if (this.#skip(numeral)) return parseExactNumber(this.#text.slice(start, this.offset));
    const literal = literals.find(({ word }) => this.#text.startsWith(word, start));
    if (!literal) throw this.#createSyntaxError('a JSON value');
    this.offset += literal.word.length;
    return literal.value;
  }

  #parseObject(depth: number): object {
    const object = {};
    if (this.#consume('}')) return object;
    do {
      if (this.#peek() !== '"') throw this.#createSyntaxError('a key in double quotes');
      const key = this.#parseString();
      if (!this.#consume(':')) throw this.#createSyntaxError('":"');
      setField(object, key, this.#parseValue(depth + 1));
    } while (this.#consume(','));
    if (!this.#consume('}')) throw this.#createSyntaxError('"," or "}"');
    return object;
  }

  #parseList(depth: number): unknown[] {
    const list: unknown[] = [];
    if (this.#consume(']')) return list;
    do list.push(this.#parseValue(depth + 1));
    while (this.#consume(','));
    if (!this.#consume(']')) throw this.#createSyntaxError('"," or "]"');
    return list;
  }

  #parseString(): string {
    const start = this.offset++;
    let escaped = false;
    while (this.#skip(plainCharacters) && this.#skip(escape)) escaped = true;
    if (this.#text[this.offset] !== '"')
      throw this.#createSyntaxError(this.#text[this.offset] === '\\' ? 'a valid escape' : 'a closing quote');
    this.offset++;
    return escaped
      ? (JSON.parse(this.#text.slice(start, this.offset)) as string)
      : this.#text.slice(start + 1, this.offset - 1);
  }

  #skip(pattern: RegExp): boolean {
    pattern.lastIndex = this.offset;
    if (!pattern.test(this.#text)) return false;
    this.offset = pattern.lastIndex;
    return true;
  }

  #peek(): string | undefined {
    let code = this.#text.charCodeAt(this.offset);
    while (code === 32 || code === 10 || code === 13 || code === 9) code = this.#text.charCodeAt(++this.offset);
    return this.#text[this.offset];
  }

  #consume(character: string): boolean {
    if (this.#peek() !== character) return false;
    this.offset++;
    return true;
  }

  #createSyntaxError(expected: string): DataError {
    if (this.offset >= this.#text.length)
      return new DataError(`expected ${expected} but the JSON ends; it may be cut off`);
    return new DataError(
      `expected ${expected} but found ${quoteValue(this.#text.slice(this.offset, this.offset + 20))}`,
    );
  }
}
