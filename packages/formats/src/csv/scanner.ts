import { createLineLocation, DataError, quoteValue } from '../data-error.ts';
import { limits, createRecordTooLargeError } from '../limits.ts';

export interface Dialect {
  delimiter: string;
  /** The quote character, or `false` if quoting is disabled. */
  quote: string | false;
  trim: boolean;
}

export interface RowSink {
  /** False for unused columns. Except in the first column, their cells may be a placeholder if not blank. */
  readonly usedColumns?: readonly boolean[] | undefined;
  /** `cells` is reused for the next row. */
  add(cells: string[], line: number): void;
  reject(error: DataError, raw: string): void;
}

/** Each append takes 32 bytes of heap, so the rest of a longer cell is unescaped in batches. */
const MAX_APPENDED_LENGTH = 1024;

const [lineFeed, carriageReturn, space, equalsSign] = [10, 13, 32, 61];

/** Exports write `="007"` so that Excel keeps the zeros. Its value is the text between the quotes. */
function unwrapTextFormula(cell: string): string {
  return /^="[^"]*"$/.test(cell) ? cell.slice(2, -1) : cell;
}

/** Like `indexOf`, but returns `text.length` instead of -1, so that offsets compare without a special case. */
function findOffset(text: string, character: string, from: number): number {
  const offset = text.indexOf(character, from);
  return offset === -1 ? text.length : offset;
}

/** Unlike `+`, this gives a flat string, which is faster to index. */
function concatFlat(head: string, tail: string): string {
  return [head, tail].join('');
}

/** Splits text into rows. Lines end with LF, CRLF or CR, in any mixture. */
export class Scanner {
  #remainder = '';
  #rescanLength = 0;
  #text = '';
  #rowStart = 0;
  #rowEnd = 0;
  readonly #cells: string[] = [];
  readonly #dialect: Dialect;
  readonly #sink: RowSink;
  #line;

  constructor(dialect: Dialect, sink: RowSink, line = 1) {
    this.#dialect = dialect;
    this.#sink = sink;
    this.#line = line;
  }

  push(text: string, last: boolean): void {
    if (!last && this.#remainder.length + text.length < this.#rescanLength) {
      this.#remainder += text;
      return;
    }
    // The unfinished row nearly always ends with the first line, and then the text need not be copied.
    const firstLineEnd = this.#remainder === '' ? 0 : text.indexOf('\n') + 1;
    if (firstLineEnd > 0)
      this.#remainder = this.#scan(concatFlat(this.#remainder, text.slice(0, firstLineEnd)), 0, false);
    this.#remainder =
      this.#remainder === ''
        ? this.#scan(text, firstLineEnd, last)
        : this.#scan(concatFlat(this.#remainder, text.slice(firstLineEnd)), 0, last);
    // An unfinished row is scanned again only when it has doubled, which keeps the time linear.
    this.#rescanLength = Math.min(2 * this.#remainder.length, limits.recordSize + 2);
    if (this.#remainder.length > limits.recordSize + 1) throw this.#createTooLargeError();
  }

  /** The number of the next line, if no row is unfinished. */
  get boundaryLine(): number | undefined {
    return this.#remainder === '' ? this.#line : undefined;
  }

  skip(lines: number): void {
    this.#line += lines;
  }

  /** Returns all cells of the current row, including unused columns. */
  getAllCells(): string[] {
    let allCells: string[] = [];
    const sink: RowSink = { add: (cells) => (allCells = cells), reject() {} };
    new Scanner(this.#dialect, sink).push(this.#text.slice(this.#rowStart, this.#rowEnd), true);
    return allCells;
  }

  /** Returns the incomplete last row. Each search result is cached until the scan passes it. */
  #scan(text: string, from: number, last: boolean): string {
    this.#text = text;
    const { delimiter, quote, trim } = this.#dialect;
    const delimiterCode = delimiter.charCodeAt(0);
    const quoteCode = quote ? quote.charCodeAt(0) : -1;
    const length = text.length;
    const cells = this.#cells;
    let nextDelimiter = -1;
    let nextLineFeed = -1;
    let nextReturn = -1;
    let offset = from;

    while (offset < length) {
      const rowStart = offset;
      const usedColumns = this.#sink.usedColumns;
      if (nextLineFeed < offset) nextLineFeed = findOffset(text, '\n', offset);
      if (nextReturn < offset) nextReturn = findOffset(text, '\r', offset);
      let lineEnd = nextLineFeed < nextReturn ? nextLineFeed : nextReturn;
      let lines = 1;
      let count = 0;
      let strayOffset = -1;

      for (; ; offset++) {
        let opening = offset;
        let first = offset < length ? text.charCodeAt(offset) : lineFeed;
        while (first === space && delimiterCode !== space) first = text.charCodeAt(++opening);
        let cell: string;
        if (first === quoteCode) {
          let closing = findOffset(text, quote as string, opening + 1);
          cell = '';
          while (closing + 1 < length && text.charCodeAt(closing + 1) === quoteCode) {
            if (cell.length < MAX_APPENDED_LENGTH) {
              cell += text.slice(opening + 1, closing + 1);
              opening = closing + 1;
            }
            closing = findOffset(text, quote as string, closing + 2);
          }
          if (closing === length) {
            if (!last) return text.slice(rowStart);
            throw new DataError(
              'a quote is never closed; the input may be cut off',
              createLineLocation(this.#line + lines - 1),
            );
          }
          const hasQuotes = cell !== '';
          const rest = text.slice(opening + 1, closing);
          cell += cell.length < MAX_APPENDED_LENGTH ? rest : unescapeQuotes(rest, quote as string);
          // Inside quotes this may be literal text, so it is unwrapped only where it protects digits.
          if (hasQuotes && cell.charCodeAt(0) === equalsSign && /\d/.test(cell)) cell = unwrapTextFormula(cell);
          while (lineEnd < closing) {
            if (lineEnd === nextLineFeed || lineEnd + 1 !== nextLineFeed) lines++;
            if (lineEnd === nextLineFeed) nextLineFeed = findOffset(text, '\n', lineEnd + 1);
            else nextReturn = findOffset(text, '\r', lineEnd + 1);
            lineEnd = nextLineFeed < nextReturn ? nextLineFeed : nextReturn;
          }
          offset = closing + 1;
          while (offset < lineEnd && text.charCodeAt(offset) === space && delimiterCode !== space) offset++;
          if (offset < lineEnd && text.charCodeAt(offset) !== delimiterCode) [strayOffset, offset] = [offset, lineEnd];
        } else {
          if (nextDelimiter < offset) nextDelimiter = findOffset(text, delimiter, offset);
          const end = nextDelimiter < lineEnd ? nextDelimiter : lineEnd;
          const skipped =
            usedColumns !== undefined &&
            count > 0 &&
            usedColumns[count] === false &&
            end > opening &&
            first > space &&
            first < 128;
          if (first === equalsSign && quote)
            cell = unwrapTextFormula(trim ? text.slice(offset, end).trim() : text.slice(offset, end));
          else cell = skipped ? '?' : trim ? text.slice(offset, end).trim() : text.slice(offset, end);
          offset = end;
        }
        cells[count++] = cell;
        if (offset === lineEnd) break;
        if (count === limits.columns) {
          throw new DataError(
            `the row has more than the limit of ${limits.columns} cells`,
            createLineLocation(this.#line),
          );
        }
      }

      const isReturn = offset < length && text.charCodeAt(offset) === carriageReturn;
      if (!last && offset + (isReturn ? 1 : 0) >= length) return text.slice(rowStart);
      if (offset - rowStart > limits.recordSize) throw this.#createTooLargeError();
      if (cells.length !== count) cells.length = count;
      this.#rowStart = rowStart;
      this.#rowEnd = offset;
      if (strayOffset === -1) this.#sink.add(cells, this.#line);
      else this.#rejectStray(text.slice(strayOffset, offset), lines);
      this.#line += lines;
      offset += isReturn && nextLineFeed === offset + 1 ? 2 : 1;
    }
    return '';
  }

  #rejectStray(stray: string, lines: number): void {
    const lineSuffix = lines > 1 ? ` on line ${this.#line + lines - 1}` : '';
    const reason = `${quoteValue(stray)} follows a closing quote${lineSuffix}; a quote inside a quoted value must be doubled`;
    this.#sink.reject(
      new DataError(reason, createLineLocation(this.#line)),
      this.#text.slice(this.#rowStart, this.#rowEnd),
    );
  }

  #createTooLargeError(): DataError {
    return createRecordTooLargeError(createLineLocation(this.#line), 'a quote may be left open');
  }
}

function unescapeQuotes(text: string, quote: string): string {
  const doubled = quote + quote;
  let unescaped = '';
  for (let start = 0; start < text.length;) {
    const parts = text.slice(start).split(doubled, MAX_APPENDED_LENGTH);
    start += parts.reduce((length, part) => length + part.length + 2, 0);
    unescaped += parts.join(quote) + (start <= text.length ? quote : '');
  }
  return unescaped;
}
