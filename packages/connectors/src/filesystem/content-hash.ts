import { createHash } from 'node:crypto';
import type { Chunks } from '@yardmaster/protocol';

/** Accumulates the hash by which file contents are compared. */
export class ContentHash {
  readonly #hash = createHash('sha256');

  update(chunk: Uint8Array): void {
    this.#hash.update(chunk);
  }

  /** The first 128 bits, as base64url. */
  digest(): string {
    return this.#hash.digest().toString('base64url', 0, 16);
  }
}

export async function hashContent(chunks: Chunks): Promise<string> {
  const hash = new ContentHash();
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest();
}
