import { pipeline, Readable } from 'node:stream';
import { createGunzip, createGzip } from 'node:zlib';
import { DataError } from '../data-error.ts';
import type { Wrapper } from '../format.ts';
import { assertExpansionRatio } from './expansion.ts';

const chunkSize = 64 * 1024;

/** `pipeline` forwards each error to its last stream, whose consumer receives it. */
const ignorePipelineError = (): void => {};

export const gzip: Wrapper = {
  name: 'gzip',
  async *unwrap(chunks, name) {
    yield { name: name.replace(/\.(gz|gzip)$/i, ''), chunks: inflate(chunks) };
  },
  async *wrap({ chunks }) {
    yield* pipeline(Readable.from(chunks, { objectMode: false }), createGzip({ chunkSize }), ignorePipelineError);
  },
};

async function* inflate(chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): AsyncIterable<Uint8Array> {
  let compressedBytes = 0;
  let uncompressedBytes = 0;
  async function* countBytes(): AsyncIterable<Uint8Array> {
    for await (const chunk of chunks) {
      compressedBytes += chunk.length;
      yield chunk;
    }
  }
  const gunzip = pipeline(countBytes, createGunzip({ chunkSize }), ignorePipelineError);
  try {
    for await (const chunk of gunzip as AsyncIterable<Buffer>) {
      assertExpansionRatio(gunzip.bytesWritten + chunkSize, (uncompressedBytes += chunk.length));
      yield chunk;
    }
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'Z_BUF_ERROR') throw new DataError('the gzip data is cut off');
    throw code?.startsWith('Z_') ? new DataError(`the input is not gzip data, or is damaged (${message})`) : error;
  }
  if (compressedBytes === 0) throw new DataError('the input is empty');
  // After a member, zlib treats a zero byte as padding and ignores all later bytes.
  if (gunzip.bytesWritten < compressedBytes)
    throw new DataError(`other data follows the gzip data at byte ${gunzip.bytesWritten}`);
}
