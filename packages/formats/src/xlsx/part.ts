import type { ZipEntry } from '../archive/zip-reader.ts';
import { DataError, quoteValue } from '../data-error.ts';
import { Decoder } from '../text/decoding.ts';
import { XmlTokenizer, type PartListener } from './xml-tokenizer.ts';

/** For the parts that stay in memory while a sheet is read, above all the shared strings. */
const MAX_BUFFERED_PART_BYTES = 128 * 1024 * 1024;

/** Parses one XML part of a workbook, and pauses after each chunk. Throws if the part is truncated. */
export async function* streamPart(entry: ZipEntry, listener: PartListener): AsyncIterable<void> {
  const createError = (cause: string): DataError =>
    new DataError(`the workbook's part ${quoteValue(entry.path)} is cut off or damaged (${cause})`);
  const tokenizer = new XmlTokenizer(listener, createError);
  const decoder = new Decoder();
  const decode = (chunk: Uint8Array, last: boolean): string => {
    try {
      return decoder.push(chunk, last);
    } catch {
      throw createError('it is not text');
    }
  };
  for await (const chunk of entry.read()) {
    tokenizer.push(decode(chunk, false));
    yield;
  }
  tokenizer.push(decode(new Uint8Array(), true));
  tokenizer.end();
  yield;
}

export async function readPart(entry: ZipEntry, listener: PartListener): Promise<void> {
  if (entry.size > MAX_BUFFERED_PART_BYTES) {
    const limit = `${MAX_BUFFERED_PART_BYTES / 1024 / 1024} MiB`;
    throw new DataError(`the workbook's part ${quoteValue(entry.path)} is larger than the limit of ${limit}`);
  }
  for await (const _ of streamPart(entry, listener));
}
