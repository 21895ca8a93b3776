import { CHUNK_BYTES, inlineOrStore, isStored, type Payload, type Payloads } from '@yardmaster/protocol';
import { randomUUID } from 'node:crypto';
import { appendFileSync, closeSync, openSync, readSync } from 'node:fs';
import { join } from 'node:path';

/**
 * Stores payloads as files in `directory`; a blob id is a file path. I/O is synchronous, which is faster in a thread
 * that has no other work.
 */
export function createFilePayloads(directory: string, onRead?: (blob: string, bytes: number) => void): Payloads {
  return {
    *read(payload) {
      let bytesRead = 0;
      for (const chunk of readChunksSync(payload)) {
        if (isStored(payload)) onRead?.(payload.blob, (bytesRead += chunk.length));
        yield chunk;
      }
    },

    write: (chunks) =>
      inlineOrStore(chunks, async (overflow) => {
        const blob = join(directory, randomUUID());
        const file = openSync(blob, 'wx');
        try {
          for await (const chunk of overflow.chunks()) appendFileSync(file, chunk);
        } finally {
          closeSync(file);
        }
        return { blob, size: overflow.size };
      }),
  };
}

/** With `reusableBuffer`, each chunk overwrites the previous one, which avoids allocations. */
export function* readChunksSync(payload: Payload, reusableBuffer?: Buffer): Generator<Uint8Array> {
  if (!isStored(payload)) return yield payload;
  const file = openSync(payload.blob, 'r');
  try {
    for (;;) {
      const chunk = reusableBuffer ?? Buffer.allocUnsafe(CHUNK_BYTES);
      const length = readSync(file, chunk);
      if (length === 0) return;
      yield chunk.subarray(0, length);
    }
  } finally {
    closeSync(file);
  }
}
