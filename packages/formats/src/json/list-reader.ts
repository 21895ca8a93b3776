import { createLineLocation, DataError, quoteValue, type SourceLocation } from '../data-error.ts';
import type { RecordBatch } from '../format.ts';
import { limits, createNestingError, createRecordTooLargeError } from '../limits.ts';
import { countLineFeeds } from '../text/decoding.ts';
import { isPlainObject } from '../values/writable.ts';
import { parseJson, parseJsonWithLocator } from './parse.ts';
import { OuterJsonValidator } from './outer-json.ts';
import { findStringEnd } from './tokens.ts';
import { assertValueCount, mayHaveTooManyValues } from './value-count.ts';

/** The number of characters outside the list that are buffered before they are validated and discarded. */
const FLUSH_SIZE = 64 * 1024;

/**
 * Streams the list at a path. Tracks only strings and brackets to find element boundaries, and parses each run of
 * complete elements in one call. The JSON outside the list is streamed too, and is only validated.
 */
export class ListReader {
  #stage: 'before' | 'inside' | 'after' = 'before';
  #depth = 0;
  /** How many of the open brackets lie on the path. */
  #pathDepth = 0;
  /** The offset at which a string resumes in the next chunk: 0, or 1 after a backslash. -1 outside a string. */
  #resumeString = -1;
  #key = '';
  #line = 1;
  readonly #outerJson: OuterJsonValidator;
  /** The codes of the open brackets outside the list, by depth from 1. */
  readonly #brackets: number[] = [0];
  #pending = '';
  #pendingLine = 1;
  #count = 0;
  readonly #path: readonly string[];

  constructor(path: readonly string[]) {
    this.#path = path;
    this.#outerJson = new OuterJsonValidator(path);
  }

  push(text: string, last: boolean): RecordBatch {
    const listDepth = this.#path.length + 1;
    /** The offsets of the commas, and perhaps the bracket, that end elements. */
    const ends: number[] = [];
    let listStart = this.#stage === 'inside' ? 0 : -1;
    /** The start of the text not yet added to `#outerJson`. */
    let outsideStart = 0;
    let depth = this.#depth;
    let offset = this.#resumeString === -1 ? 0 : this.#skipString(text, 0, this.#resumeString, depth) + 1;
    for (; offset < text.length; offset++) {
      const code = text.charCodeAt(offset);
      if (code === 34) offset = this.#skipString(text, offset, offset + 1, depth);
      else if (code === 44) {
        if (this.#stage === 'inside') {
          if (depth === listDepth) ends.push(offset);
        } else if (
          depth > 0 &&
          this.#pathDepth < listDepth &&
          this.#outerJson.length + offset - outsideStart >= FLUSH_SIZE
        ) {
          this.#addOuterText(text, outsideStart, offset);
          this.#outerJson.flush(String.fromCharCode(...this.#brackets.slice(1, depth + 1)), this.#pathDepth);
          outsideStart = offset;
        }
      } else if (code === 91 || code === 123) {
        if (++depth > limits.nesting) throw createNestingError(this.#getLocation(text, offset));
        if (this.#stage === 'inside') continue;
        if (depth > 0) this.#brackets[depth] = code;
        if (depth <= listDepth && this.#entersList(code, depth, text, offset)) {
          listStart = offset + 1;
          this.#addOuterText(text, outsideStart, listStart);
        }
      } else if ((code === 93 || code === 125) && --depth < this.#pathDepth) {
        this.#pathDepth = Math.max(depth, 0);
        if (this.#stage !== 'inside') continue;
        ends.push(offset);
        this.#stage = 'after';
        this.#outerJson.skipTo(this.#line + countLineFeeds(text, 0, offset));
        outsideStart = offset;
      }
    }
    this.#depth = depth;

    if (this.#stage !== 'inside') this.#addOuterText(text, outsideStart, text.length);
    const batch = this.#parseElements(text, listStart, ends);
    this.#line += countLineFeeds(text);
    return last ? this.#finish(batch) : batch;
  }

  #addOuterText(text: string, start: number, end: number): void {
    this.#outerJson.add(text.slice(start, end));
    if (this.#outerJson.length <= limits.recordSize) return;
    const hint =
      this.#pathDepth > this.#path.length
        ? 'set read.records to the list that makes it so large'
        : 'that limit also holds for one value outside the records';
    throw createRecordTooLargeError(this.#getLocation(text, end), hint);
  }

  /** Skips a string, and stores it if it may be a key of the path. */
  #skipString(text: string, start: number, from: number, depth: number): number {
    const end = findStringEnd(text, from);
    if (depth === this.#pathDepth && depth <= this.#path.length) {
      this.#key = (this.#resumeString === -1 ? '' : this.#key) + text.slice(start, end + 1);
    }
    this.#resumeString = end < text.length ? -1 : end - text.length;
    return end;
  }

  #entersList(bracket: number, depth: number, text: string, offset: number): boolean {
    const isAtPath = depth > this.#path.length;
    if (this.#pathDepth !== depth - 1 || (bracket === 91 && !isAtPath)) return false;
    const key = this.#key;
    this.#key = '';
    if (
      depth === 1
        ? this.#stage !== 'before'
        : parseJsonWithLocator(key || '""', () => this.#getLocation(text, offset), true) !== this.#path[depth - 2]
    )
      return false;
    this.#pathDepth = depth;
    if (!isAtPath) return false;
    if (this.#stage === 'after')
      throw new DataError(`${this.#formatPath()} occurs twice`, this.#getLocation(text, offset));
    if (bracket !== 91) return false;
    this.#stage = 'inside';
    this.#pendingLine = this.#line + countLineFeeds(text, 0, offset);
    return true;
  }

  #parseElements(text: string, listStart: number, ends: number[]): RecordBatch {
    const [firstLine, firstIndex] = [this.#pendingLine, this.#count];
    const shift = 1 + this.#pending.length - listStart;
    let run = '';
    let records: unknown[] = [];
    const locate = (offset: number): SourceLocation => createLineLocation(firstLine + countLineFeeds(run, 0, offset));
    const getElementStart = (index: number): number => (index === 0 ? 1 : ends[index - 1]! + shift + 1);
    if (ends.length > 0) {
      run = `[${this.#pending}${text.slice(listStart, ends.at(-1))}]`;
      if (mayHaveTooManyValues(run.length)) {
        for (const [index, end] of ends.entries()) {
          const start = getElementStart(index);
          if (end + shift - start > limits.recordSize) throw createRecordTooLargeError(locate(start));
          assertValueCount(run.slice(start, end + shift), (offset) => locate(start + offset));
        }
      }
      records = parseJsonWithLocator(run, locate, true) as unknown[];
      if (records.length === 0 && (this.#stage === 'inside' || firstIndex > 0)) {
        throw new DataError(`expected a JSON value but found ${quoteValue(text[ends[0]!]!)}`, locate(run.length));
      }
      this.#pendingLine += countLineFeeds(run);
      this.#count += records.length;
      this.#pending = '';
    }
    if (this.#stage === 'inside') this.#pending += text.slice(ends.length > 0 ? ends.at(-1)! + 1 : listStart);
    if (this.#pending.length > limits.recordSize)
      throw createRecordTooLargeError(createLineLocation(this.#pendingLine));
    // A sort requests every record's location in order, so line counting resumes at the previous offset.
    let [counted, line] = [0, firstLine];
    return {
      records,
      placeOf(index) {
        const offset = getElementStart(index) + run.slice(getElementStart(index)).search(/\S/);
        if (offset < counted) [counted, line] = [0, firstLine];
        line += countLineFeeds(run.slice(counted, offset));
        counted = offset;
        return { text: `line ${line}, record ${firstIndex + index + 1}`, line };
      },
    };
  }

  #finish(batch: RecordBatch): RecordBatch {
    if (this.#stage === 'inside') {
      const rest = `[${this.#pending}`;
      // An unclosed list cannot be parsed, so this throws the parser's more precise error.
      parseJson(rest, this.#pendingLine);
    }
    const value = this.#outerJson.finish();
    if (this.#stage === 'after') return batch;
    // JSON that was made from XML has one object, or null, where it would have a list of one or none.
    if (value !== null && !isPlainObject(value))
      throw new DataError(`read.records names ${this.#formatPath()}, which is no list`);
    return { records: value === null ? [] : [value], placeOf: () => ({ text: this.#formatPath() }) };
  }

  #formatPath(): string {
    return quoteValue(this.#path.join('.'));
  }

  #getLocation(text: string, offset: number): SourceLocation {
    return createLineLocation(this.#line + countLineFeeds(text, 0, offset));
  }
}
