import {
  INLINE_PAYLOAD_BYTES,
  inlineOrStore,
  parseTraceContext,
  type CompletedClientJob,
  type Submission,
} from '@yardmaster/protocol';
import ms from 'ms';
import { ControllerEndpoints } from './controller-endpoints.ts';
import { YardmasterError } from './errors.ts';
import { Session } from './session.ts';

const DEFAULT_TIMEOUT_MS = 60_000;
const MAX_TEXT_LENGTH = 1000;

export interface ConnectOptions {
  /** The URL of one controller, or of several. */
  url: string | string[];
  token: string;
  /** How long calls wait for a leader before they fail, in milliseconds. */
  timeout?: number;
}

export type Body = string | Uint8Array | ArrayBuffer | AsyncIterable<Uint8Array | string>;

export interface SubmitOptions {
  /** An idempotency key. If the profile already has a job with it, the call returns that job and creates none. */
  key?: string;
  /** Available to expressions as `input.name`. */
  name?: string;
  /** How long the job waits before it starts: milliseconds, a duration such as `'5m'`, or a date. */
  delay?: number | string | Date;
  /** The job's parent span, as written by OpenTelemetry's `propagation.inject`. */
  trace?: { traceparent?: string; tracestate?: string };
}

export interface Job {
  id: string;
  profile: string;
  version: number | null;
  status: 'succeeded' | 'failed' | 'cancelled';
  node: string | null;
  attempts: number;
  parent: null;
  root: string;
  error: { message: string } | null;
  createdAt: string;
  startedAt: string | null;
  endedAt: string;
  /** Empty if the conversion failed. */
  output: Uint8Array;
}

export interface Client {
  /** Resolves once the job is durable. */
  submit(profile: string, body: Body, options?: SubmitOptions): Promise<{ id: string }>;
  /** Resolves once the job has ended, with any status. */
  run(profile: string, body: Body, options?: SubmitOptions): Promise<Job>;
  /** Resolves once all pending calls have settled. */
  close(): Promise<void>;
}

function parseDelayMs(delay: number | string | Date): number {
  if (delay instanceof Date) return Math.max(0, delay.getTime() - Date.now());
  const parsed = typeof delay === 'string' && /^\d.*[a-z]$/i.test(delay) ? ms(delay as ms.StringValue) : delay;
  if (typeof parsed !== 'number' || !(parsed >= 0))
    throw new TypeError(`delay: ${JSON.stringify(delay)} is not milliseconds, a duration such as "5m", or a Date`);
  return parsed;
}

function validateText(parameterName: string, value: unknown): string {
  if (typeof value !== 'string' || value.length > MAX_TEXT_LENGTH)
    throw new TypeError(`${parameterName} must be text of up to ${MAX_TEXT_LENGTH} characters`);
  return value;
}

function createSubmission(
  profile: string,
  body: Submission['body'],
  wait: boolean,
  { key, name, delay, trace }: SubmitOptions = {},
): Submission {
  const submission: Submission = { n: 0, profile: validateText('profile', profile), body };
  if (key !== undefined) submission.key = validateText('key', key);
  if (name !== undefined) submission.name = validateText('name', name);
  if (delay !== undefined) submission.delayMs = parseDelayMs(delay);
  if (trace) submission.trace = parseTraceContext(trace);
  if (wait) submission.wait = true;
  return submission;
}

class YardmasterClient implements Client {
  #uploads = new Set<Promise<unknown>>();
  #closing: Promise<void> | undefined;
  readonly #controllers: ControllerEndpoints;
  readonly #session: Session;
  readonly #timeoutMs: number;

  constructor(controllers: ControllerEndpoints, session: Session, timeoutMs: number) {
    this.#controllers = controllers;
    this.#session = session;
    this.#timeoutMs = timeoutMs;
  }

  submit(profile: string, body: Body, options?: SubmitOptions): Promise<{ id: string }> {
    return this.#sendSubmission(profile, body, false, options);
  }

  async run(profile: string, body: Body, options?: SubmitOptions): Promise<Job> {
    const {
      output = new Uint8Array(),
      createdAt,
      startedAt,
      endedAt,
      ...job
    } = await this.#sendSubmission<CompletedClientJob>(profile, body, true, options);
    return {
      ...job,
      parent: null,
      root: job.id,
      createdAt: new Date(createdAt).toISOString(),
      startedAt: startedAt === null ? null : new Date(startedAt).toISOString(),
      endedAt: new Date(endedAt).toISOString(),
      // Copied, because a view would retain the entire frame.
      output:
        typeof output === 'string'
          ? await this.#withRetry((url) => this.#controllers.download(url, output))
          : Buffer.from(output),
    };
  }

  close(): Promise<void> {
    return (this.#closing ??= Promise.allSettled(this.#uploads).then(() => this.#session.close()));
  }

  #sendSubmission<Result>(
    profile: string,
    body: Body,
    wait: boolean,
    options: SubmitOptions | undefined,
  ): Promise<Result> {
    return new Promise<unknown>((resolve, reject) => {
      if (this.#closing) throw new YardmasterError(0, 'the client is closed');
      const send = (content: Submission['body']): void =>
        this.#session.add({ submission: createSubmission(profile, content, wait, options), resolve, reject, bytes: 0 });
      const content =
        typeof body === 'string' ? Buffer.from(body) : body instanceof ArrayBuffer ? new Uint8Array(body) : body;
      if (content instanceof Uint8Array && content.length <= INLINE_PAYLOAD_BYTES) return send(content);
      const upload: Promise<unknown> = this.#upload(content)
        .then(send)
        .catch(reject)
        .finally(() => this.#uploads.delete(upload));
      this.#uploads.add(upload);
    }) as Promise<Result>;
  }

  /** Uploads a large `body` before its job is submitted, so that a retry after a lost response creates no second job. */
  async #upload(body: Exclude<Body, string | ArrayBuffer>): Promise<Submission['body']> {
    if (body instanceof Uint8Array) return this.#withRetry((url) => this.#controllers.upload(url, [body]));
    if (!(Symbol.asyncIterator in Object(body))) throw new TypeError('a body is a string, bytes or a stream');
    let failure: unknown;
    async function* readBytes(stream: AsyncIterable<Uint8Array | string>): AsyncGenerator<Uint8Array> {
      try {
        for await (const chunk of stream) yield typeof chunk === 'string' ? Buffer.from(chunk) : chunk;
      } catch (error) {
        throw (failure = error);
      }
    }
    // A stream cannot be reread, so the upload is retried only while the buffered head is all that was consumed.
    return inlineOrStore(readBytes(body), (overflow) =>
      this.#withRetry(
        (url) => this.#controllers.upload(url, overflow.chunks()),
        () => overflow.isConsumed,
      ),
    ).catch((error: unknown) => Promise.reject(failure ?? error));
  }

  #withRetry<T>(attempt: (url: string) => Promise<T>, isNonRetryable = (): boolean => false): Promise<T> {
    return this.#controllers.withFailover(
      attempt,
      (_failures, _error, elapsedMs) => isNonRetryable() || elapsedMs > this.#timeoutMs,
    );
  }
}

/** Connects to a cluster. Concurrent calls are batched, and survive a failover without creating a job twice. */
export async function connect({ url, token, timeout = DEFAULT_TIMEOUT_MS }: ConnectOptions): Promise<Client> {
  const controllers = new ControllerEndpoints([url].flat(), token);
  const session = new Session(controllers, timeout);
  await session.connect();
  return new YardmasterClient(controllers, session, timeout);
}
