import { createLineLocation, DataError, quoteValue } from '../data-error.ts';
import { countLineFeeds } from '../text/decoding.ts';
import { isPlainObject } from '../values/writable.ts';
import { parseJsonWithLocator } from './parse.ts';
import { assertValueCount } from './value-count.ts';

const MAX_LISTED_KEYS = 20;

/** Incrementally validates the JSON outside the list at `path`, and retains only the values along that path. */
export class OuterJsonValidator {
  readonly #path: readonly string[];
  #text = '';
  #firstLine = 1;
  /** Where the elements of the list are left out of `#text`, and the line on which the list ends. */
  #gap: { offset: number; line: number } | undefined;
  /** How many keys of the path exist, and the keys beside the first that does not. */
  #foundCount = 0;
  #keys = new Set<string>();
  #value: unknown;

  constructor(path: readonly string[]) {
    this.#path = path;
  }

  /** The characters that have not been checked yet. */
  get length(): number {
    return this.#text.length;
  }

  add(text: string): void {
    this.#text += text;
  }

  /** Records that the text resumes at `line`, after the elements of the list. */
  skipTo(line: number): void {
    this.#gap = { offset: this.#text.length, line };
  }

  /**
   * Checks and drops the text, which must end before a comma. `brackets` are open there, and the first `pathDepth` of
   * them lie on the path. Placeholders complete this fragment, and begin the next one at the same depth.
   */
  flush(brackets: string, pathDepth: number): void {
    const levels = brackets.split('');
    const closers = levels.map((bracket) => (bracket === '[' ? ']' : '}')).reverse();
    this.#parse(`${brackets.endsWith('[') ? ',0' : ',"":0'}${closers.join('')}`);
    this.#firstLine = this.#getLine(this.#text.length);
    this.#gap = undefined;
    const openers = levels.map((bracket, index) =>
      bracket === '[' ? '[' : `{${JSON.stringify(index + 1 < pathDepth ? this.#path[index] : '')}:`,
    );
    this.#text = `${openers.join('')}0`;
  }

  /** Checks the rest of the text, and returns the value at the path. A list that was streamed comes back empty. */
  finish(): unknown {
    this.#parse('');
    const missingKey = this.#path[this.#foundCount];
    if (missingKey === undefined) return this.#value;
    const keys = [...this.#keys].map(quoteValue).join(', ');
    const found = keys ? `the keys there are ${keys}` : 'what stands there has no keys';
    const name = quoteValue(this.#path.join('.'));
    throw new DataError(`read.records names ${name}, but the JSON has no ${quoteValue(missingKey)}; ${found}`);
  }

  #parse(suffix: string): void {
    const locate = (offset: number) => createLineLocation(this.#getLine(offset));
    assertValueCount(this.#text, locate);
    let value = parseJsonWithLocator(this.#text + suffix, locate, true);
    let foundCount = 0;
    for (const key of this.#path) {
      if (!isPlainObject(value) || !Object.hasOwn(value, key)) break;
      value = value[key];
      foundCount++;
    }
    if (foundCount < this.#foundCount) return;
    if (foundCount > this.#foundCount) this.#keys.clear();
    this.#foundCount = foundCount;
    if (foundCount === this.#path.length) this.#value = value;
    else if (isPlainObject(value)) {
      for (const key in value) if (key !== '' && this.#keys.size < MAX_LISTED_KEYS) this.#keys.add(key);
    }
  }

  #getLine(offset: number): number {
    const start = this.#gap && offset >= this.#gap.offset ? this.#gap : { offset: 0, line: this.#firstLine };
    return start.line + countLineFeeds(this.#text, start.offset, offset);
  }
}
