export function getErrorMessage(error: unknown): string {
  // Connecting to a host with several addresses fails with one error per address, and an empty message.
  if (error instanceof AggregateError && !error.message) return getErrorMessage(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

export function getErrorCode(error: unknown): string | undefined {
  return error instanceof Object && 'code' in error ? String(error.code) : undefined;
}

/** A rejected request, with the HTTP `status` to respond with. */
export class RequestError extends Error {
  override name = 'RequestError';
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}
