import { DataError, redactText } from '@yardmaster/formats';
import { ProfileError } from '@yardmaster/profile';
import type { InputInfo, JobError } from '@yardmaster/protocol';

/** Converts an error in the input or the profile to a `JobError`. Rethrows any other error. */
export function toJobError(error: unknown, info: InputInfo | undefined): JobError {
  const name = info?.name ?? 'input';
  if (error instanceof DataError) {
    const message = redactText(`${name}${error.place ? ' ' : ': '}${error.message}`);
    return error.place?.line === undefined
      ? { kind: 'data', message }
      : { kind: 'data', message, line: error.place.line };
  }
  if (error instanceof ProfileError) return { kind: 'profile', message: redactText(`${name}: ${error.message}`) };
  // The stack size or maximum string length was exceeded, as it would be on every attempt.
  if (error instanceof RangeError) return { kind: 'data', message: redactText(`${name}: ${error.message}`) };
  throw error;
}

/** Runs `operation`, and prefixes the message of a `DataError` or `ProfileError` with `option`. */
export function withErrorContext<T>(option: string, operation: () => T): T {
  try {
    return operation();
  } catch (error) {
    if (error instanceof DataError) throw new DataError(`${option}: ${error.reason}`, error.place);
    if (error instanceof ProfileError) throw new ProfileError(`${option}: ${error.message}`);
    throw error;
  }
}
