import type { FindSplitOffset } from '@yardmaster/formats';
import type { Part } from './helper-contract.ts';

export function getPartSize(part: Part): number {
  return part.reduce((sum, chunk) => sum + chunk.length, 0);
}

/** Groups `chunks` into parts of about `partSize` bytes, which are likely to end at a record boundary. */
export async function* splitIntoParts(
  chunks: AsyncIterable<Uint8Array>,
  findSplitOffset: FindSplitOffset,
  partSize: number,
): AsyncGenerator<Part> {
  let part: Part = [];
  let bufferedBytes = 0;
  for await (const chunk of chunks) {
    bufferedBytes += chunk.length;
    const splitOffset =
      bufferedBytes < partSize ? 0 : findSplitOffset(chunk) || (bufferedBytes < 2 * partSize ? 0 : chunk.length);
    if (splitOffset === 0) {
      part.push(chunk);
      continue;
    }
    yield [...part, chunk.subarray(0, splitOffset)];
    bufferedBytes = chunk.length - splitOffset;
    part = bufferedBytes > 0 ? [chunk.subarray(splitOffset)] : [];
  }
  if (part.length > 0) yield part;
}

const MAX_INIT_BYTES = 4 * 1024 * 1024;

/** Retains the parts that changed a pipeline's state, such as its header, decimal mark or output columns. */
export class InitChunks {
  /**
   * A new array after each change. Absent before the first split point, and permanently once `MAX_INIT_BYTES` is exceeded.
   */
  chunks: Part | undefined;
  #state: string | undefined;
  #sinceSplitPoint: Part = [];
  #bytes = 0;
  #isOverLimit = false;

  /** `state` is that of the pipeline after `part`, or `undefined` if it is not at a split point. */
  addPart(part: Part, state: string | undefined): void {
    if (this.#isOverLimit) return;
    this.#bytes += getPartSize(part);
    if (this.#bytes <= MAX_INIT_BYTES) this.#sinceSplitPoint.push(...part);
    if (state === undefined) return;
    if (state !== this.#state) {
      this.#isOverLimit = this.#bytes > MAX_INIT_BYTES;
      this.chunks = this.#isOverLimit ? undefined : [...(this.chunks ?? []), ...this.#sinceSplitPoint];
      this.#state = state;
    }
    this.#sinceSplitPoint = [];
    this.#bytes = getPartSize(this.chunks ?? []);
  }
}
