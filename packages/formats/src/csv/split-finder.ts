import type { FindSplitOffset } from '../format.ts';
import { asBuffer } from '../text/decoding.ts';
import { findLastLineEnd } from '../text/lines.ts';
import { DELIMITER_CANDIDATES } from './delimiter.ts';
import type { CsvReadOptions } from './options.ts';

/**
 * Finds the last line break outside quotes by scanning backwards. A quote after plain text closes a value, a quote
 * before plain text opens one, and the later quotes alternate.
 */
export function createCsvSplitFinder({ quote, delimiter }: CsvReadOptions): FindSplitOffset {
  if (!quote) return findLastLineEnd;
  const code = quote.charCodeAt(0);
  const boundaryCodes = new Set(Buffer.from(`\r\n ${delimiter ?? DELIMITER_CANDIDATES.join('')}`));

  /** Returns the offset of the last quote before `end`, if it opens a value. */
  function findOpenQuote(bytes: Buffer, end: number): number | undefined {
    let last: number | undefined;
    let isOpen = false;
    for (let from = end, to; from > 0 && (to = bytes.lastIndexOf(code, from - 1)) > 0;) {
      for (from = to; bytes[from - 1] === code;) from--;
      // A doubled quote, or an empty value.
      if ((to - from) % 2 === 1) continue;
      last ??= from;
      if (!boundaryCodes.has(bytes[from - 1]!)) break;
      isOpen = !isOpen;
      if (!boundaryCodes.has(bytes[to + 1]!)) break;
    }
    return isOpen ? last : undefined;
  }

  return (chunk) => {
    const bytes = asBuffer(chunk);
    let splitOffset = findLastLineEnd(bytes);
    for (
      let attempt = 0, quoteOffset;
      attempt < 16 && (quoteOffset = findOpenQuote(bytes, splitOffset)) !== undefined;
      attempt++
    ) {
      splitOffset = findLastLineEnd(bytes.subarray(0, quoteOffset));
    }
    return splitOffset;
  };
}
