/**
 * A result that is usually synchronous. A small job runs the same code as a large one, and allocates a promise only if
 * a stage is asynchronous.
 */
export type MaybePromise<T = void> = T | Promise<T>;

export function andThen<T, Next>(result: MaybePromise<T>, next: (value: T) => MaybePromise<Next>): MaybePromise<Next> {
  return result instanceof Promise ? result.then(next) : next(result);
}

export function isStreamed<T extends object>(result: T | AsyncIterable<T>): result is AsyncIterable<T> {
  return Symbol.asyncIterator in result;
}

/** Passes each of `batches` to `consume` in order, and then `finalBatch`, if given, as the last. */
export async function forwardBatches<T>(
  batches: AsyncIterable<T>,
  consume: (batch: T, last: boolean) => MaybePromise,
  finalBatch?: T,
): Promise<void> {
  for await (const batch of batches) await consume(batch, false);
  if (finalBatch !== undefined) await consume(finalBatch, true);
}
