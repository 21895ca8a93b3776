import { createLineLocation } from '../data-error.ts';
import type { FindSplitOffset, ReadContext, Reader, RecordBatch } from '../format.ts';
import { limits, createRecordTooLargeError } from '../limits.ts';
import { asBuffer, Decoder } from './decoding.ts';

export const findLastLineEnd: FindSplitOffset = (bytes) => asBuffer(bytes).lastIndexOf(10) + 1;

/** The reader of a format with one record a line. */
export function createLineReader(
  encoding: string | undefined,
  toBatch: (lines: string[], firstLine: number) => RecordBatch,
): (context: ReadContext) => Reader {
  return (context) => {
    const decoder = new Decoder(encoding ?? context.charset);
    const splitter = new LineSplitter();
    return {
      shape: {},
      push(chunk, last) {
        const { lines, firstLine } = splitter.push(decoder.push(chunk, last), last);
        return toBatch(lines, firstLine);
      },
      seam() {
        const [decoderLine, splitterLine] = [decoder.restingLine, splitter.boundaryLine];
        return decoderLine && splitterLine ? { state: '', counts: [decoderLine, splitterLine] } : undefined;
      },
      skip([decoderLine, splitterLine]) {
        decoder.skip(decoderLine!);
        splitter.skip(splitterLine!);
      },
    };
  };
}

/** Splits text into lines, which end with LF, CRLF or CR. The last line needs no ending. */
class LineSplitter {
  #remainder = '';
  #afterReturn = false;
  #nextLine = 1;

  get boundaryLine(): number | undefined {
    return this.#remainder === '' && !this.#afterReturn ? this.#nextLine : undefined;
  }

  skip(lines: number): void {
    this.#nextLine += lines;
  }

  /** The lines that `text` completes, and the number of the first. */
  push(text: string, last: boolean): { lines: string[]; firstLine: number } {
    const newText = this.#afterReturn && text[0] === '\n' ? text.slice(1) : text;
    if (text !== '') this.#afterReturn = text.endsWith('\r');
    const lines = newText.includes('\r') ? newText.split(/\r\n?|\n/) : newText.split('\n');
    const firstLine = this.#nextLine;
    lines[0] = this.#remainder + lines[0]!;
    if (this.#remainder.length + newText.length > limits.recordSize) {
      const oversizedIndex = lines.findIndex((line) => line.length > limits.recordSize);
      if (oversizedIndex !== -1) throw createRecordTooLargeError(createLineLocation(firstLine + oversizedIndex));
    }
    this.#remainder = lines.pop()!;
    if (last && this.#remainder !== '') lines.push(this.#remainder);
    this.#nextLine += lines.length;
    return { lines, firstLine };
  }
}
