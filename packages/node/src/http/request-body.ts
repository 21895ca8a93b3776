import type { IncomingMessage } from 'node:http';
import { INLINE_PAYLOAD_BYTES, RequestError } from '@yardmaster/protocol';
import type { Settings } from '../config/settings.ts';

/**
 * Streams the body of `request`, and throws status 413 as soon as it is known to exceed `maxUpload` MB. The token may
 * expire during the upload, so `reauthorize` runs after the last chunk.
 */
export async function* streamBody(
  request: IncomingMessage,
  { maxUpload }: Pick<Settings, 'maxUpload'>,
  reauthorize?: () => Promise<unknown>,
): AsyncGenerator<Uint8Array> {
  const assertSize = (size: number): void => {
    if (size > maxUpload * 1024 * 1024)
      throw new RequestError(413, `an input may have ${maxUpload} MB, as the setting maxUpload says`);
  };
  assertSize(Number(request.headers['content-length']));
  let size = 0;
  try {
    // Keep the socket open after an error, so that the client can read the response.
    for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      assertSize((size += chunk.length));
      yield chunk;
    }
    await reauthorize?.();
  } finally {
    // Node discards only an unread body. The rest of a partly read one would block the connection's next request.
    request.resume();
  }
}

function createAbortedError(): RequestError {
  return new RequestError(400, 'the request was aborted');
}

/**
 * Reads the body if its `Content-Length` allows inline storage, else returns `undefined`. See `streamBody` for
 * `reauthorize`.
 */
export function readSmallBody(
  request: IncomingMessage,
  reauthorize: () => Promise<unknown>,
): Promise<Uint8Array> | undefined {
  const { 'content-length': length = '0', 'transfer-encoding': isChunked } = request.headers;
  if (isChunked || Number(length) > INLINE_PAYLOAD_BYTES) return undefined;
  const isComplete = request.complete;
  const body = new Promise<Uint8Array>((resolve, reject) => {
    // If the client disconnected during authentication, no further event is emitted.
    if (request.destroyed) return reject(createAbortedError());
    const chunks: Buffer[] = [];
    request.on('data', (chunk: Buffer) => chunks.push(chunk));
    request.on('close', () => {
      if (!request.readableEnded) reject(createAbortedError());
    });
    request.on('end', () => resolve(chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks)));
  });
  return isComplete ? body : body.then((bytes) => reauthorize().then(() => bytes));
}
