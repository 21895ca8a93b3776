import { DataError } from '@yardmaster/formats';
import { isStored, type Payloads } from '@yardmaster/protocol';

const MAX_BYTES = 64 * 1024 * 1024;

/** An in-memory payload store for previews and tests, whose inputs are small. */
export const memoryPayloads: Payloads = {
  read(payload) {
    if (isStored(payload)) throw new Error(`the payload ${payload.blob} is not in memory`);
    return [payload];
  },
  async write(chunks) {
    const buffered: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of chunks) {
      size += chunk.length;
      if (size > MAX_BYTES) throw new DataError('a preview or a test holds at most 64 MB; use a smaller sample');
      buffered.push(chunk);
    }
    return Buffer.concat(buffered);
  },
};
