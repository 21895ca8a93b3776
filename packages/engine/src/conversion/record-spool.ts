import type { ReadContext, Reader, WriteContext, Writer } from '@yardmaster/formats';
import { type Payload, type Payloads, getPayloadSize } from '@yardmaster/protocol';
import { findFormat } from '../definitions/format-options.ts';
import { createLocalCounters } from './local-counters.ts';
import { andThen, forwardBatches, isStreamed, type MaybePromise } from './maybe-promise.ts';
import { type Sink, Spool } from './spool.ts';

/** Writes records into a payload. */
export class RecordSpool {
  readonly writer: Writer;
  readonly sink: Sink;

  constructor(writer: Writer, sink: Sink) {
    this.writer = writer;
    this.sink = sink;
  }

  add(records: unknown[], last: boolean): MaybePromise {
    const bytes = this.writer.push(records, last);
    return isStreamed(bytes) ? forwardBatches(bytes, (chunk) => this.sink.add(chunk)) : this.sink.add(bytes);
  }

  /** Call it once the last records have been added. */
  finish(): MaybePromise<Payload> {
    return this.sink.finish();
  }

  finishWith(records: unknown[]): MaybePromise<Payload> {
    return andThen(this.add(records, true), () => this.finish());
  }

  discard(): Promise<void> {
    return this.sink.discard();
  }
}

const counters = createLocalCounters();

type ListFormat = 'json' | 'jsonl';
type Codec = { reader: (context: ReadContext) => Reader; writer: (context: WriteContext) => Writer };
const codecs: Partial<Record<ListFormat, Codec>> = {};

function getCodec(name: ListFormat): Codec {
  const format = findFormat(name)!;
  return (codecs[name] ??= {
    reader: format.reader(format.readOptions.parse({})),
    writer: format.writer(format.writeOptions.parse({})),
  });
}

/** Creates a spool for an internal list. The JSON formats preserve every value exactly. */
export function createListSpool(name: ListFormat, payloads: Payloads): RecordSpool {
  return new RecordSpool(getCodec(name).writer({ single: false, counters }), new Spool(payloads));
}

export async function* readList(name: ListFormat, list: Payload, payloads: Payloads): AsyncIterable<unknown[]> {
  if (getPayloadSize(list) === 0) return;
  const reader = getCodec(name).reader({ fields: { required: [], optional: [] }, counters });
  async function* parseChunk(chunk: Uint8Array, last: boolean): AsyncIterable<unknown[]> {
    const result = reader.push(chunk, last);
    for await (const { records, rejected } of isStreamed(result) ? result : [result]) {
      if (rejected?.[0]) throw rejected[0].error;
      if (records.length > 0) yield records;
    }
  }
  for await (const chunk of payloads.read(list)) yield* parseChunk(chunk, false);
  yield* parseChunk(new Uint8Array(), true);
}

/** Reads `Converted.records`, a batch at a time. */
export function readRecords(records: Payload, payloads: Payloads): AsyncIterable<unknown[]> {
  return readList('jsonl', records, payloads);
}
