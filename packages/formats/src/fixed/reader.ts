import type { z } from 'zod';
import { createLineLocation, DataError, withLocation, quoteValue, type SourceLocation } from '../data-error.ts';
import type { InputShape, ReadContext, Reader, RecordBatch, InvalidRecord, SplitPoint } from '../format.ts';
import { limits, createRecordTooLargeError } from '../limits.ts';
import { isBlank, type ReadCell } from '../table/cells.ts';
import { compileRecordBuilder, type BuildRecord } from '../table/record-builder.ts';
import { Decoder } from '../text/decoding.ts';
import { EndOfFileMarkFilter } from '../text/end-of-file-mark.ts';
import { NumberReader } from '../values/numbers.ts';
import { createFieldReader, stripPadding } from './field-values.ts';
import { compileLayouts, type Layout } from './layout.ts';
import type { fixedReadOptions } from './options.ts';
import { TextMeasurer } from './text-measurer.ts';

type Options = z.output<typeof fixedReadOptions>;

interface RecordLayout extends Layout {
  build: BuildRecord;
}

export function createFixedReader(options: Options): (context: ReadContext) => Reader {
  const recordLayouts = compileLayouts(options).map((layout) => {
    const columns = layout.fields.map(({ name }, column) => ({ key: name, column }));
    if (layout.type !== undefined) columns.unshift({ key: 'type', column: layout.fields.length });
    return { ...layout, build: compileRecordBuilder(columns) };
  });
  return (context) => new FixedReader(options, recordLayouts, options.encoding ?? context.charset);
}

class FixedReader implements Reader {
  readonly shape: InputShape;
  private readonly decoder: Decoder;
  private readonly measurer: TextMeasurer;
  private readonly readers: (ReadCell | undefined)[][];
  private readonly values: unknown[] = [];
  private readonly endOfFileMark = new EndOfFileMarkFilter();
  private pending = '';
  private line = 0;
  /** The line break that may still follow the last record without being an empty line. */
  private expectedBreak: '' | '\n' | '\r\n' = '';
  readonly #options: Options;
  readonly #recordLayouts: RecordLayout[];

  constructor(options: Options, recordLayouts: RecordLayout[], encoding: string | undefined) {
    this.#options = options;
    this.#recordLayouts = recordLayouts;
    this.decoder = new Decoder(encoding);
    this.measurer = new TextMeasurer(options.widths, encoding);
    const numbers = new NumberReader(options.decimal);
    this.shape = { numbers };
    this.readers = recordLayouts.map(({ fields }) => fields.map((field) => createFieldReader(field, numbers)));
  }

  push(chunk: Uint8Array, last: boolean): RecordBatch {
    const added = this.endOfFileMark.push(this.decoder.push(chunk, last), last);
    const records: unknown[] = [];
    const lines: number[] = [];
    const rejected: InvalidRecord[] = [];
    const batch = { records, placeOf: (index: number) => createLineLocation(lines[index]!) };
    const text = this.pending + added;
    const { recordLength, skipLines } = this.#options;
    const mayEndRecord = last || /[\r\n]/.test(added) || text.length >= (recordLength ?? Infinity);
    const plain = mayEndRecord && this.measurer.isPlain(text);
    let offset = 0;
    let lineFeed = -1;
    let carriageReturn = -1;
    while (mayEndRecord && (offset = this.skipExpectedBreak(text, offset)) < text.length) {
      if (lineFeed < offset) lineFeed = text.indexOf('\n', offset) >>> 0;
      if (carriageReturn < offset) carriageReturn = text.indexOf('\r', offset) >>> 0;
      let end = Math.min(lineFeed, carriageReturn);
      if (recordLength && this.line >= skipLines) end = this.findRecordEnd(text, offset, end, recordLength, plain);
      const terminated = end <= text.length;
      if (!terminated && !last) break;
      const line = text.slice(offset, end);
      const isLeftover = this.expectedBreak === '\r\n' && terminated;
      offset += line.length;
      this.expectedBreak = '\r\n';
      // A byte 26 marks the end of a file from DOS.
      if (++this.line <= skipLines || isBlank(line) || line === '\x1a') continue;
      if (isLeftover && this.measurer.getWidth(line) < recordLength!) {
        throw new DataError(
          `${quoteValue(line)} is left over, so the line is longer than read.recordLength`,
          createLineLocation(this.line - 1),
        );
      }
      if (line.length > limits.recordSize) throw createRecordTooLargeError(createLineLocation(this.line));
      try {
        records.push(this.parseRecord(line, plain, terminated));
        lines.push(this.line);
      } catch (error) {
        if (error instanceof TruncatedInputError) throw error;
        rejected.push({ error: withLocation(error, createLineLocation(this.line)), raw: line });
      }
    }
    this.pending = text.slice(offset);
    if (this.pending.length > limits.recordSize) {
      throw createRecordTooLargeError(
        createLineLocation(this.line + 1),
        'if no line breaks separate the records, set read.recordLength',
      );
    }
    return rejected.length > 0 ? { ...batch, rejected } : batch;
  }

  seam(): SplitPoint | undefined {
    if (this.endOfFileMark.hasBufferedText) return undefined;
    const decoderLine = this.decoder.restingLine;
    if (!decoderLine || this.pending !== '' || this.expectedBreak !== '' || this.line < this.#options.skipLines)
      return undefined;
    return { state: this.shape.numbers!.state, counts: [decoderLine, this.line] };
  }

  skip([decoderLine, lines]: readonly number[]): void {
    this.decoder.skip(decoderLine!);
    this.line += lines!;
  }

  private skipExpectedBreak(text: string, offset: number): number {
    if (this.expectedBreak === '\r\n' && text.charCodeAt(offset) === 13) {
      this.expectedBreak = '\n';
      offset++;
    }
    if (offset === text.length) return offset;
    const isLineFeed = text.charCodeAt(offset) === 10;
    if (!isLineFeed && this.expectedBreak === '\r\n') return offset;
    const skips = isLineFeed && this.expectedBreak !== '';
    this.expectedBreak = '';
    return skips ? offset + 1 : offset;
  }

  private findRecordEnd(text: string, offset: number, lineEnd: number, length: number, plain: boolean): number {
    if (plain) return Math.min(lineEnd, offset + length);
    try {
      return Math.min(
        lineEnd,
        offset + this.measurer.advance(text.slice(offset, Math.min(lineEnd, offset + 2 * length)), 0, length),
      );
    } catch (error) {
      throw withLocation(error, createLineLocation(this.line + 1));
    }
  }

  private parseRecord(line: string, plain: boolean, terminated: boolean): unknown {
    const index = this.#options.fields ? 0 : this.#recordLayouts.findIndex(({ prefix }) => line.startsWith(prefix));
    const recordLayout = this.#recordLayouts[index];
    if (!recordLayout) throw new DataError(`${quoteValue(line)} starts with none of the prefixes in read.types`);
    const { fields, length, type } = recordLayout;
    plain ||= this.measurer.isPlain(line);
    const width = plain ? line.length : this.measurer.getWidth(line);
    if (width < length) this.validateShortLine(recordLayout, line, width, terminated);
    const rest = width > length ? line.slice(plain ? length : this.measurer.advance(line, 0, length)).trim() : '';
    if (rest)
      throw new DataError(
        `${quoteValue(rest)} follows the last field, which ends at ${length}; add a field or set read.recordLength`,
      );

    const readers = this.readers[index]!;
    const { values } = this;
    let column = 0;
    try {
      for (let offset = 0, position = 0; column < fields.length; column++) {
        const { from, end } = fields[column]!;
        const start = plain ? from : this.measurer.advance(line, offset, from - position);
        offset = plain ? end : this.measurer.advance(line, start, end - from);
        position = end;
        const text = stripPadding(line, start, offset, fields[column]!);
        const convert = readers[column];
        values[column] = convert ? convert(text) : text;
      }
    } catch (error) {
      throw withLocation(error, this.getFieldLocation(fields[column]!.name));
    }
    values[column] = type;
    return recordLayout.build(values as string[], readers);
  }

  private validateShortLine({ fields, length }: Layout, line: string, width: number, terminated: boolean): void {
    const { shortLines, widths } = this.#options;
    if (shortLines === 'pad') return;
    const counts = `the record has ${width} of ${length} positions`;
    const hint = 'if it only lacks spaces, set read.shortLines to pad';
    if (widths === 'characters' && Buffer.byteLength(line) === length) {
      throw new DataError(
        `${counts}, but exactly ${length} bytes; set read.widths to bytes, or read.shortLines to pad`,
      );
    }
    if (!terminated)
      throw new TruncatedInputError(
        `${counts} and no line break, so the input seems cut off; ${hint}`,
        createLineLocation(this.line),
      );
    if (shortLines === 'refuse') throw new DataError(counts);
    const split = fields.find(({ from, end, sign }) => from < width && width < (sign === 'trailing' ? end - 1 : end));
    if (split?.align === 'right')
      throw new DataError(`${counts}, and ends inside this field; ${hint}`, this.getFieldLocation(split.name));
  }

  private getFieldLocation(name: string): SourceLocation {
    return { text: `line ${this.line}, field ${quoteValue(name)}`, line: this.line };
  }
}

/** Fails the entire input, even if the profile has `rejects`. */
class TruncatedInputError extends DataError {}
