export type BatchedCall<Input, Output> = Input & Pick<PromiseWithResolvers<Output>, 'resolve' | 'reject'>;

/** Batches concurrent calls. `processBatch` receives up to `maxBatchSize` of them, and must settle each or throw. */
export function batchCalls<Input extends object, Output>(
  maxBatchSize: number,
  processBatch: (calls: BatchedCall<Input, Output>[]) => Promise<void>,
): (input: Input) => Promise<Output> {
  const queue: BatchedCall<Input, Output>[] = [];
  let isRunning = false;

  async function drainQueue(): Promise<void> {
    while (queue.length > 0) {
      const calls = queue.splice(0, maxBatchSize);
      await processBatch(calls).catch((error: unknown) => calls.forEach((call) => call.reject(error)));
    }
    isRunning = false;
  }

  return (input) => {
    const { promise, resolve, reject } = Promise.withResolvers<Output>();
    queue.push({ ...input, resolve, reject });
    if (!isRunning) setImmediate(() => void drainQueue());
    isRunning = true;
    return promise;
  };
}
