import type { ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import type { Chunks } from '@yardmaster/protocol';

/**
 * Streams `chunks` as the body of `response`. A download can outlast its caller's token, session or role, so `authorize`
 * runs before each chunk. If it throws, the connection is closed short of its `Content-Length`.
 */
export function sendWhileAuthorized(
  chunks: Chunks,
  response: ServerResponse,
  authorize: () => Promise<unknown>,
): Promise<void> {
  async function* readChunks(): AsyncGenerator<Uint8Array> {
    for await (const chunk of chunks) {
      await authorize();
      yield chunk;
    }
  }
  return pipeline(readChunks(), response);
}
