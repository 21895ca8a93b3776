import { INLINE_PAYLOAD_BYTES, type Chunks } from './payload.ts';

/** The transfer unit of a large payload. Each chunk costs a message, a system call or a statement. */
export const CHUNK_BYTES = 512 * 1024;

/** A payload that exceeds `INLINE_PAYLOAD_BYTES`. */
export interface OversizedPayload {
  /** Yields all bytes from the start. It can be called again until `isConsumed` is true. */
  chunks(): AsyncGenerator<Uint8Array>;
  /** Whether reading has advanced beyond the buffered head. */
  readonly isConsumed: boolean;
  /** The bytes read so far. */
  readonly size: number;
}

/** Resolves with the bytes if they fit `INLINE_PAYLOAD_BYTES`, otherwise with the result of `store`. */
export async function inlineOrStore<Stored>(
  chunks: Chunks,
  store: (oversized: OversizedPayload) => Promise<Stored>,
): Promise<Uint8Array | Stored> {
  const source = (async function* () {
    yield* chunks;
  })();
  const head: Uint8Array[] = [];
  const oversized = {
    isConsumed: false,
    size: 0,
    async *chunks() {
      yield* head;
      oversized.isConsumed = true;
      head.length = 0;
      for await (const chunk of source) {
        oversized.size += chunk.length;
        yield chunk;
      }
    },
  };
  while (oversized.size <= INLINE_PAYLOAD_BYTES) {
    const next = await source.next();
    if (next.done) return Buffer.concat(head);
    head.push(next.value);
    oversized.size += next.value.length;
  }
  try {
    return await store(oversized);
  } finally {
    // Not awaited, since a stalled source would delay the error from `store`.
    source.return().catch(() => {});
  }
}

/** Yields chunks of `length` bytes; the last may be shorter. With `copies`, none shares the source's memory. */
export async function* resizeChunks(
  chunks: Chunks,
  { copies = false, length = CHUNK_BYTES } = {},
): AsyncGenerator<Uint8Array> {
  let buffered: Uint8Array[] = [];
  let size = 0;
  for await (let chunk of chunks) {
    while (size + chunk.length >= length) {
      const end = chunk.subarray(0, length - size);
      const fullChunk = size === 0 && !copies ? end : Buffer.concat([...buffered, end]);
      [chunk, buffered, size] = [chunk.subarray(end.length), [], 0];
      yield fullChunk;
    }
    if (chunk.length > 0) buffered.push(chunk);
    size += chunk.length;
  }
  if (size > 0) yield Buffer.concat(buffered);
}
