import { DataError } from '../data-error.ts';
import type { Acknowledgement, Counters, InputShape, ReadContext, Reader, RecordBatch } from '../format.ts';
import { asBuffer, Decoder } from '../text/decoding.ts';
import type { Dialect } from './dialect.ts';
import { Envelopes, type EnvelopeOptions } from './envelopes.ts';
import { InterchangeNumbers } from './field-types.ts';
import { compileLayouts } from './layout.ts';
import type { EdiReadOptions } from './options.ts';
import type { InterchangeReceipt } from './receipts.ts';
import { createSegmentLocation } from './segment.ts';
import { Tokenizer } from './tokenizer.ts';

/** Returns the acknowledgements of one interchange. `failed` means that the entire input was rejected. */
export type Acknowledge = (
  receipt: InterchangeReceipt,
  failed: boolean,
  counters: Counters,
) => Promise<Acknowledgement[]>;

export function createEdiReader(
  dialect: Dialect,
  options: EdiReadOptions,
  acknowledge: Acknowledge,
): (context: ReadContext) => Reader {
  const compiled = { ...options, layouts: options.messages && compileLayouts(options.messages, dialect) };
  return (context) => new EdiReader(dialect, compiled, acknowledge, context);
}

class EdiReader implements Reader {
  readonly shape: InputShape = { numbers: new InterchangeNumbers(() => this.envelopes.decimal) };
  private readonly envelopes: Envelopes;
  private tokenizer: Tokenizer | undefined;
  private decoder: Decoder | undefined;
  private complete = false;
  readonly #dialect: Dialect;
  readonly #options: EdiReadOptions & EnvelopeOptions;
  readonly #acknowledge: Acknowledge;
  readonly #context: ReadContext;

  constructor(
    dialect: Dialect,
    options: EdiReadOptions & EnvelopeOptions,
    acknowledge: Acknowledge,
    context: ReadContext,
  ) {
    this.#dialect = dialect;
    this.#options = options;
    this.#acknowledge = acknowledge;
    this.#context = context;
    this.envelopes = new Envelopes(dialect, options);
  }

  push(chunk: Uint8Array, last: boolean): RecordBatch {
    const { envelopes } = this;
    try {
      if (chunk.length > 0 || last) {
        this.tokenizer ??= this.createTokenizer(chunk[0]);
        this.tokenizer.push(this.decoder ? this.decoder.push(chunk, last) : asBuffer(chunk).toString('latin1'), last);
      }
      if (last) envelopes.end();
    } catch (error) {
      if (!(error instanceof DataError)) throw error;
      envelopes.abort();
      throw envelopes.inputError ?? error;
    }
    if (last && envelopes.inputError) throw envelopes.inputError;
    this.complete = last;
    const { records, starts, rejected } = envelopes.takeMessages();
    const placeOf: RecordBatch['placeOf'] = (index) =>
      createSegmentLocation(starts[index]!, this.#dialect.message.header);
    return rejected.length > 0 ? { records, placeOf, rejected } : { records, placeOf };
  }

  async acknowledgements(failure: DataError | undefined): Promise<Acknowledgement[]> {
    const failed = failure !== undefined || !this.complete;
    const documents: Acknowledgement[] = [];
    for (const receipt of this.envelopes.receipts.getAll()) {
      documents.push(...(await this.#acknowledge(receipt, failed, this.#context.counters)));
    }
    return documents;
  }

  private createTokenizer(firstByte: number | undefined): Tokenizer {
    const encoding = this.#options.encoding ?? this.#context.charset;
    const mayBeByteOrderMark = firstByte === undefined || firstByte === 0 || firstByte >= 0xef;
    if (encoding || mayBeByteOrderMark) this.decoder = new Decoder(encoding);
    const options = { decoded: this.decoder !== undefined, keepLineBreaks: this.#options.lineBreaks === 'keep' };
    return new Tokenizer(this.#dialect, options, (segment, syntax) => this.envelopes.add(segment, syntax));
  }
}
