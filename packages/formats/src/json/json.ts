import { z } from 'zod';
import { createLineLocation, DataError, type SourceLocation } from '../data-error.ts';
import type { Format, InputShape, Reader, RecordBatch, SplitPoint, Writer } from '../format.ts';
import { limits, createRecordTooLargeError } from '../limits.ts';
import { readEncodingOption } from '../text/charsets.ts';
import { Decoder } from '../text/decoding.ts';
import { ListReader } from './list-reader.ts';
import { beginJson } from './output.ts';
import { parseJson } from './parse.ts';

const path = z.string().regex(/^[^.]+(\.[^.]+)*$/, 'is not a path such as data.orders');

const readOptions = z.strictObject({
  records: path.optional().describe('The path of the list whose elements are the records, such as `data.orders`.'),
  encoding: readEncodingOption,
});

const writeOptions = z.strictObject({
  records: path.optional().describe('Put the list of records into an object, at a path such as `data.orders`.'),
  indent: z.int().min(0).max(8).default(0).describe('Spaces for each level. With 0, the JSON is one line.'),
});

export const json: Format<typeof readOptions, typeof writeOptions> = {
  name: 'json',
  description: 'A record is each element of a top-level list, or else the whole document.',
  mediaType: 'application/json',
  extension: 'json',
  readOptions,
  writeOptions,
  reader({ records, encoding }) {
    const keys = records?.split('.');
    return (context) => new JsonReader(new Decoder(encoding ?? context.charset), keys);
  },
  writer({ records, indent }) {
    const keys = records?.split('.') ?? [];
    return (context) => new JsonWriter(keys, indent, context.single && keys.length === 0);
  },
};

const getDocumentLocation = (): SourceLocation => ({ text: 'record 1', line: 1 });

class JsonReader implements Reader {
  readonly shape: InputShape = { single: false };
  #list: ListReader | undefined;
  #document = '';
  readonly #decoder: Decoder;

  constructor(decoder: Decoder, path: string[] | undefined) {
    this.#decoder = decoder;
    if (path) this.#list = new ListReader(path);
  }

  push(chunk: Uint8Array, last: boolean): RecordBatch {
    const text = this.#decoder.push(chunk, last);
    if (this.#list) return this.#list.push(text, last);
    this.#document += text;
    if (!this.shape.single) {
      const first = text.trimStart()[0];
      if (first === '[') return (this.#list = new ListReader([])).push(this.#document, last);
      this.shape.single = first !== undefined;
    }
    if (this.#document.length > limits.recordSize) {
      throw createRecordTooLargeError(
        createLineLocation(1),
        'set read.records to the list in the document, which is then streamed',
      );
    }
    return { records: last ? [parseJson(this.#document)] : [], placeOf: getDocumentLocation };
  }
}

class JsonWriter implements Writer {
  #count = 0;
  #hasStarted = false;
  readonly #path: readonly string[];
  readonly #indent: number;
  readonly #single: boolean;

  constructor(path: readonly string[], indent: number, single: boolean) {
    this.#path = path;
    this.#indent = indent;
    this.#single = single;
  }

  seam(): SplitPoint | undefined {
    return this.#single ? undefined : { state: `${this.#hasStarted} ${this.#count > 0}`, counts: [this.#count] };
  }

  skip([records]: readonly number[]): void {
    this.#count += records!;
  }

  push(records: unknown[], last: boolean): Uint8Array {
    const output = beginJson(this.#indent);
    if (this.#single) {
      for (const record of records) {
        if (++this.#count > 1) throw new DataError('a JSON document cannot hold a second value');
        output.writeRecord(record, 0);
        output.writeAscii('\n');
      }
      return output.toBytes();
    }
    const depth = this.#path.length + 1;
    if (!this.#hasStarted) {
      this.#hasStarted = true;
      for (const [level, key] of this.#path.entries()) {
        output.writeAscii('{');
        output.startLine(level + 1);
        output.writeKey(key);
      }
      output.writeAscii('[');
    }
    for (const record of records) {
      if (this.#count++ > 0) output.writeAscii(',');
      output.startLine(depth);
      output.writeRecord(record, depth, this.#count);
    }
    if (last) {
      if (this.#count > 0) output.startLine(depth - 1);
      output.writeAscii(']');
      for (let level = depth - 2; level >= 0; level--) {
        output.startLine(level);
        output.writeAscii('}');
      }
      output.writeAscii('\n');
    }
    return output.toBytes();
  }
}
