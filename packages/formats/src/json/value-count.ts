import { DataError, withLocation, type SourceLocation } from '../data-error.ts';
import { parseExactNumber, isDecimal } from '../decimal.ts';
import { limits, createNestingError } from '../limits.ts';
import { numeral, findStringEnd } from './tokens.ts';

// The weights are in units of about 30 bytes of heap, which is what a number or a short string takes.
const CONTAINER_WEIGHT = 4;
const NEW_KEY_WEIGHT = 6;
const MIN_DECIMAL_WEIGHT = 10;

/** The bits of a hash that select a flag in the table of key sequences. */
const HASH_BITS = 23;

/** Whether JSON of `length` characters could exceed `limits.jsonValues`. Nothing is denser than `{"":{"":`. */
export function mayHaveTooManyValues(length: number): boolean {
  return length * 2.5 > limits.jsonValues;
}

/**
 * Rejects JSON whose values could exhaust the heap. `JSON.parse` cannot be interrupted, so that would abort the process
 * and not only the thread. Also rejects deep nesting. Does nothing unless `mayHaveTooManyValues(text.length)`.
 */
export function assertValueCount(text: string, locate: (offset: number) => SourceLocation): void {
  if (!mayHaveTooManyValues(text.length)) return;
  // Most documents pass even if every key counts as new, which avoids hashing them.
  if (findExcessOffset(text, locate) === undefined) return;
  const offset = findExcessOffset(text, locate, new Uint8Array(2 ** HASH_BITS));
  if (offset === undefined) return;
  throw new DataError(
    `the JSON has more than the limit of ${limits.jsonValues} values in one record, where objects, lists and new keys ` +
      'count as several; in an input, set read.records to its largest list, which is then streamed',
    locate(offset),
  );
}

/**
 * The offset at which the count passes the limit. V8 makes a hidden class for each new sequence of keys, and a sparse
 * array for keys that are numbers. Without `seenSequences`, a table of flags by hash, every sequence counts as new.
 */
function findExcessOffset(
  text: string,
  locate: (offset: number) => SourceLocation,
  seenSequences?: Uint8Array,
): number | undefined {
  const { jsonValues } = limits;
  const sequenceHashes = new Int32Array(limits.nesting + 1);
  let count = 1;
  let depth = 0;
  let offset = 0;
  let stringStart = 0;
  try {
    for (; offset < text.length && count <= jsonValues; offset++) {
      const code = text.charCodeAt(offset);
      if (code === 34) offset = findStringEnd(text, (stringStart = offset + 1));
      else if (code === 44) count++;
      else if (code === 58 && !seenSequences) count += NEW_KEY_WEIGHT;
      else if (code === 58 && seenSequences) {
        const hash = (sequenceHashes[depth] = extendHash(sequenceHashes[depth]!, text, stringStart, offset));
        const slot = hash >>> (32 - HASH_BITS);
        if (seenSequences[slot] === 0 || isDigit(text.charCodeAt(stringStart))) count += NEW_KEY_WEIGHT;
        seenSequences[slot] = 1;
        stringStart = offset;
      } else if (code === 91 || code === 123) {
        if (++depth > limits.nesting) throw createNestingError();
        sequenceHashes[depth] = 0;
        // The container has counted as 1 already, but its first value has no comma before it.
        count += CONTAINER_WEIGHT - Number(isEmptyContainer(text, offset));
      } else if (code === 93 || code === 125) depth--;
      else if (isDigit(code)) {
        const start = offset;
        while (isDigit(text.charCodeAt(offset + 1)) || text[offset + 1] === '.') offset++;
        if (offset - start < 15 && (text.charCodeAt(offset + 1) | 32) !== 101) continue;
        numeral.lastIndex = start;
        const digits = numeral.exec(text)![0];
        if (isDecimal(parseExactNumber(digits))) count += Math.max(digits.length, MIN_DECIMAL_WEIGHT) - 1;
        offset = Math.max(offset, start + digits.length - 1);
      }
    }
  } catch (error) {
    throw withLocation(error, locate(offset));
  }
  return count > jsonValues ? offset : undefined;
}

function extendHash(hash: number, text: string, start: number, end: number): number {
  let extended = hash;
  for (let offset = start; offset < end; offset++) {
    extended = Math.imul(extended ^ (extended >>> 15) ^ text.charCodeAt(offset), 0x9e3779b1);
  }
  return extended;
}

function isDigit(code: number): boolean {
  return code >= 48 && code <= 57;
}

function isEmptyContainer(text: string, openerOffset: number): boolean {
  let offset = openerOffset + 1;
  while (text.charCodeAt(offset) <= 32) offset++;
  return text[offset] === ']' || text[offset] === '}';
}
