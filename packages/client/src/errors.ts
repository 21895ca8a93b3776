/** `status` is the HTTP status, or 0 if no controller was reachable. */
export class YardmasterError extends Error {
  override name = 'YardmasterError';
  readonly status: number;

  constructor(status: number, message: string, options?: ErrorOptions) {
    super(message, options);
    this.status = status;
  }

  /** Whether the error is transient, so that a retry on any controller may succeed. */
  get isPassing(): boolean {
    return this.status === 0 || this.status >= 500;
  }
}

export function parseErrorResponse(status: number, body: string): YardmasterError {
  let detail: unknown;
  try {
    detail = (JSON.parse(body) as { detail?: unknown }).detail;
  } catch {
    // The body is from a proxy or another server that is not a controller.
  }
  return new YardmasterError(status, typeof detail === 'string' ? detail : `the server answered ${status}`);
}
