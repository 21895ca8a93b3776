import { quoteValue } from '../data-error.ts';
import type { InputShape, ReadContext, Reader, RecordBatch, SplitPoint } from '../format.ts';
import { TableReader, type TableSource } from '../table/table-reader.ts';
import { Decoder } from '../text/decoding.ts';
import { EndOfFileMarkFilter } from '../text/end-of-file-mark.ts';
import { findDelimiter, hasSpaceAfterDelimiters, SAMPLE_LENGTH } from './delimiter.ts';
import type { CsvReadOptions } from './options.ts';
import { Scanner } from './scanner.ts';

const getLocation: TableSource['getLocation'] = (line, column) => ({
  text: column ? `line ${line}, column ${quoteValue(column.name)}` : `line ${line}`,
  line,
});

/** Excel's `sep=` line, which declares the delimiter. */
const delimiterHint = /^"?sep=([^\r\n"])"?(?:\r\n?|\n)/i;

export class CsvReader implements Reader {
  readonly shape: InputShape = {};
  readonly #decoder: Decoder;
  readonly #endOfFileMark = new EndOfFileMarkFilter();
  #sample = '';
  #stages: { scanner: Scanner; table: TableReader } | undefined;
  readonly #options: CsvReadOptions;
  readonly #context: ReadContext;

  constructor(options: CsvReadOptions, context: ReadContext) {
    this.#options = options;
    this.#context = context;
    this.#decoder = new Decoder(options.encoding ?? context.charset);
  }

  push(chunk: Uint8Array, last: boolean): RecordBatch {
    let text = this.#endOfFileMark.push(this.#decoder.push(chunk, last), last);
    if (!this.#stages) {
      this.#sample += text;
      if (this.#sample.length < SAMPLE_LENGTH && !last) return { records: [], placeOf: getLocation };
      const hint = delimiterHint.exec(this.#sample);
      text = this.#sample.slice(hint?.[0].length);
      this.#sample = '';
      const delimiter = this.#options.delimiter ?? hint?.[1] ?? findDelimiter(text, this.#options.quote);
      this.#stages = this.#createStages(
        delimiter,
        this.#options.trim ?? hasSpaceAfterDelimiters(text, delimiter),
        hint ? 2 : 1,
      );
    }
    this.#stages.scanner.push(text, last);
    return this.#stages.table.takeBatch(last);
  }

  seam(): SplitPoint | undefined {
    const [decoderLine, scannerLine] = [this.#decoder.restingLine, this.#stages?.scanner.boundaryLine];
    if (!decoderLine || !scannerLine || this.#stages!.table.hasBufferedRows || this.#endOfFileMark.hasBufferedText)
      return undefined;
    return { state: this.#stages!.table.state, counts: [decoderLine, scannerLine] };
  }

  skip([decoderLine, scannerLine]: readonly number[]): void {
    this.#decoder.skip(decoderLine!);
    this.#stages!.scanner.skip(scannerLine!);
  }

  #createStages(delimiter: string, trim: boolean, firstLine: number): { scanner: Scanner; table: TableReader } {
    const { quote, shortRows } = this.#options;
    const table: TableReader = new TableReader(this.#options, this.#context.fields, this.shape, {
      getLocation,
      defaultDecimal: delimiter === ',' ? '.' : undefined,
      ragged: false,
      padsShortRows: shortRows === 'pad',
      getAllCells: () => scanner.getAllCells(),
    });
    const scanner: Scanner = new Scanner({ delimiter, quote, trim }, table, firstLine);
    return { scanner, table };
  }
}
