import { resizeChunks, type Chunks } from '@yardmaster/protocol';

/** Runs `task` on up to `concurrency` items at a time, and yields the results in order. Awaits all tasks on exit. */
export async function* mapConcurrently<Item, Result>(
  items: AsyncIterable<Item> | Iterable<Item>,
  concurrency: number,
  task: (item: Item) => Promise<Result>,
): AsyncGenerator<Result> {
  const running: Promise<Result>[] = [];
  try {
    for await (const item of items) {
      const result = task(item);
      // A rejection is thrown when this result is yielded.
      result.catch(() => {});
      if (running.push(result) === concurrency) yield* running.splice(0, 1);
    }
    yield* running;
  } finally {
    await Promise.allSettled(running);
  }
}

export interface ByteRange {
  start: number;
  length: number;
}

/** Splits `size` bytes into ranges of at most `length` bytes. */
export function* splitIntoRanges(size: number, length: number): Generator<ByteRange> {
  for (let start = 0; start < size; start += length) yield { start, length: Math.min(length, size - start) };
}

/** Rechunks `chunks` into blocks of `length` bytes. The last may be shorter. */
export async function* splitIntoBlocks(
  chunks: Chunks,
  length: number,
): AsyncGenerator<{ start: number; bytes: Buffer }> {
  let start = 0;
  for await (const copy of resizeChunks(chunks, { length, copies: true })) {
    yield { start, bytes: copy as Buffer };
    start += length;
  }
}
