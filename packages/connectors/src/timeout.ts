import { TargetError } from './connector.ts';

/** Rejects with a `TargetError` after `timeoutMs`, or with `signal.reason` on abort. Does not cancel `operation`. */
export function withTimeout<T>(
  operation: Promise<T>,
  serverName: string,
  timeoutMs: number,
  signal?: AbortSignal,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const settle = <V>(callback: (value: V) => void, value: V): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
      callback(value);
    };
    const abort = (): void => settle(reject, signal?.reason);
    const timer = setTimeout(
      () => settle(reject, new TargetError(`${serverName} did not answer within ${timeoutMs} ms`)),
      timeoutMs,
    );
    operation.then(
      (value) => settle(resolve, value),
      (error: unknown) => settle(reject, error),
    );
    if (signal?.aborted) abort();
    else signal?.addEventListener('abort', abort);
  });
}
