import { DataError } from '../data-error.ts';
import { isDecimal } from '../decimal.ts';
import { limits, createNestingError, createOutputTooLargeError } from '../limits.ts';
import { isPlainObject, formatScalar, createUnwritableError } from '../values/writable.ts';

/** `"key":` as UTF-8, in little-endian words, so that it is copied four bytes at a time. */
interface EncodedKey {
  key: string;
  words: number[];
  size: number;
}

const keyCache = new Map<string, EncodedKey>();

function encodeKey(key: string): EncodedKey {
  let encoded = keyCache.get(key);
  if (encoded) return encoded;
  const bytes = Buffer.from(`${JSON.stringify(key)}:\0\0\0`);
  const words: number[] = [];
  for (let offset = 0; offset + 4 <= bytes.length; offset += 4) words.push(bytes.readInt32LE(offset));
  encoded = { key, words, size: bytes.length - 3 };
  if (keyCache.size >= 10_000) keyCache.clear();
  if (key.length <= 100) keyCache.set(key, encoded);
  return encoded;
}

const DEFAULT_CAPACITY = 256 * 1024;

/** Thrown for a value that JSON cannot represent. Each enclosing level appends its key to `path`. */
class UnwritableValue {
  readonly path: (string | number)[] = [];
  readonly value: unknown;

  constructor(value: unknown) {
    this.value = value;
  }
}

/**
 * Serializes JSON directly to bytes. Validates values, prints decimals unquoted and encodes in one pass, which is
 * faster than `JSON.stringify` followed by `Buffer.from`.
 */
class JsonOutput {
  #bytes = Buffer.allocUnsafeSlow(DEFAULT_CAPACITY);
  #view = new DataView(this.#bytes.buffer);
  /** Records repeat their keys, so the one at the same position in the last record is tried first. */
  readonly #recentKeys: (EncodedKey | undefined)[] = Array.from({ length: 256 });
  #keysWritten = 0;
  #offset = 0;
  #indent = 0;

  begin(indent: number): this {
    this.#offset = 0;
    if (this.#bytes.length > 16 * DEFAULT_CAPACITY) this.#resize(DEFAULT_CAPACITY);
    this.#indent = indent;
    return this;
  }

  /** `count` is the record's position in the output, for messages. */
  writeRecord(value: unknown, depth: number, count?: number): void {
    this.#keysWritten = 0;
    try {
      this.#writeValue(value, depth);
    } catch (error) {
      if (!(error instanceof UnwritableValue)) throw error;
      const { reason } = createUnwritableError(error.value, error.path.reverse().join('.'));
      throw new DataError(reason, count === undefined ? undefined : { text: `output record ${count}` });
    }
  }

  writeAscii(text: string): void {
    const bytes = this.#reserve(text.length);
    let offset = this.#offset;
    for (let index = 0; index < text.length; index++) bytes[offset++] = text.charCodeAt(index);
    this.#offset = offset;
  }

  /** Starts a line, if the output is indented. */
  startLine(depth: number): void {
    if (this.#indent > 0) this.writeAscii(`\n${' '.repeat(depth * this.#indent)}`);
  }

  writeKey(key: string): void {
    const slot = this.#keysWritten++ & 255;
    let encoded = this.#recentKeys[slot];
    if (encoded?.key !== key) encoded = this.#recentKeys[slot] = encodeKey(key);
    const { words, size } = encoded;
    this.#reserve(size + 4);
    const view = this.#view;
    const offset = this.#offset;
    for (let index = 0; index < words.length; index++) view.setInt32(offset + 4 * index, words[index]!, true);
    this.#offset = offset + size;
    if (this.#indent > 0) this.#writeByte(32);
  }

  toBytes(): Buffer {
    const copy = Buffer.allocUnsafe(this.#offset);
    this.#bytes.copy(copy, 0, 0, this.#offset);
    return copy;
  }

  toText(): string {
    return this.#bytes.toString('utf8', 0, this.#offset);
  }

  #writeValue(value: unknown, depth: number): void {
    if (typeof value === 'string') this.#writeString(value);
    else if (typeof value === 'number') this.#writeNumber(value);
    else if (value === null || typeof value === 'boolean' || typeof value === 'bigint') this.writeAscii(String(value));
    else if (Array.isArray(value)) this.#writeList(value, depth + 1);
    else if (isPlainObject(value)) this.#writeObject(value, depth + 1);
    else if (isDecimal(value)) this.writeAscii(value.toFixed());
    else if (value instanceof Date && !Number.isNaN(value.getTime())) this.#writeString(formatScalar(value, ''));
    else throw new UnwritableValue(value);
  }

  #writeObject(object: Record<string, unknown>, depth: number): void {
    if (depth > limits.nesting) throw createNestingError();
    let opener = 123;
    let key = '';
    try {
      for (key in object) {
        this.#writeByte(opener);
        opener = 44;
        this.startLine(depth);
        this.writeKey(key);
        this.#writeValue(object[key], depth);
      }
    } catch (error) {
      if (error instanceof UnwritableValue) error.path.push(key);
      throw error;
    }
    if (opener === 44) this.startLine(depth - 1);
    else this.#writeByte(opener);
    this.#writeByte(125);
  }

  #writeList(list: unknown[], depth: number): void {
    if (depth > limits.nesting) throw createNestingError();
    this.#writeByte(91);
    let index = 0;
    try {
      for (; index < list.length; index++) {
        if (index > 0) this.#writeByte(44);
        this.startLine(depth);
        this.#writeValue(list[index], depth);
      }
    } catch (error) {
      if (error instanceof UnwritableValue) error.path.push(index);
      throw error;
    }
    if (index > 0) this.startLine(depth - 1);
    this.#writeByte(93);
  }

  #writeString(text: string): void {
    const length = text.length;
    if (length > 200) return this.#writeEscapedString(text);
    const bytes = this.#reserve(2 * length + 2);
    let offset = this.#offset;
    bytes[offset++] = 34;
    for (let index = 0; index < length; index++) {
      const code = text.charCodeAt(index);
      if (code < 128) {
        if (code < 32) return this.#writeEscapedString(text);
        if (code === 34 || code === 92) bytes[offset++] = 92;
        bytes[offset++] = code;
      } else if (code < 0x800) {
        bytes[offset++] = 0xc0 | (code >> 6);
        bytes[offset++] = 0x80 | (code & 63);
      } else return this.#writeEscapedString(text);
    }
    bytes[offset++] = 34;
    this.#offset = offset;
  }

  #writeEscapedString(text: string): void {
    const json = JSON.stringify(text);
    const maxSize = json.length < DEFAULT_CAPACITY ? 3 * json.length : Buffer.byteLength(json);
    this.#offset += this.#reserve(maxSize).write(json, this.#offset);
  }

  /** Integers and amounts in hundredths are most numbers, and need no search for their shortest digits. */
  #writeNumber(value: number): void {
    const hundredths = Math.round(value * 100);
    if (!(hundredths >= 0 && hundredths < 2 ** 31 && hundredths / 100 === value)) {
      if (!Number.isFinite(value)) throw new UnwritableValue(value);
      return this.writeAscii(String(value));
    }
    const bytes = this.#reserve(12);
    let integerPart = ((hundredths | 0) / 100) | 0;
    const fraction = (hundredths | 0) - integerPart * 100;
    let end = this.#offset + 1;
    for (let power = 10; power <= integerPart; power *= 10) end++;
    for (let offset = end - 1; offset >= this.#offset; offset--, integerPart = (integerPart / 10) | 0)
      bytes[offset] = 48 + (integerPart % 10);
    if (fraction > 0) {
      bytes[end++] = 46;
      bytes[end++] = 48 + ((fraction / 10) | 0);
      if (fraction % 10 > 0) bytes[end++] = 48 + (fraction % 10);
    }
    this.#offset = end;
  }

  #writeByte(code: number): void {
    this.#reserve(1)[this.#offset++] = code;
  }

  #reserve(size: number): Buffer {
    if (this.#offset + size > this.#bytes.length) this.#grow(this.#offset + size);
    return this.#bytes;
  }

  #grow(minCapacity: number): void {
    if (minCapacity > limits.outputSize) throw createOutputTooLargeError();
    this.#resize(Math.min(2 * minCapacity, limits.outputSize));
  }

  #resize(capacity: number): void {
    const bytes = Buffer.allocUnsafeSlow(capacity);
    this.#bytes.copy(bytes, 0, 0, this.#offset);
    this.#bytes = bytes;
    this.#view = new DataView(bytes.buffer);
  }
}

const sharedOutput = new JsonOutput();

/** Resets the thread's shared output buffer and returns it. The caller must finish with it before any `await`. */
export function beginJson(indent = 0): JsonOutput {
  return sharedOutput.begin(indent);
}

/**
 * Serializes `value` with decimals unquoted and exact. Throws with the path of a value such as `undefined` or `NaN`.
 */
export function stringifyJson(value: unknown, indent = 0): string {
  const output = beginJson(indent);
  output.writeRecord(value, 0);
  return output.toText();
}
