import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { getBackoffMs, INLINE_PAYLOAD_BYTES, getErrorMessage, RequestError } from '@yardmaster/protocol';
import { z } from 'zod';
import type { AgentContext, AgentInput } from '../connector.ts';
import { sleepUnlessAborted } from '../schedule.ts';

export const prefetch = z
  .int()
  .min(1)
  .max(65_535)
  .default(100)
  .describe('How many messages are held in memory while they are stored.');

const FIRST_RETRY_DELAY_MS = 250;
const MAX_RETRY_DELAY_MS = 5000;

interface PendingMessage {
  input: AgentInput;
  acknowledge: () => void;
  /** Called once the message is acknowledged. */
  onAcknowledged: () => void;
  failureCount: number;
}

/**
 * Turns a broker's messages into jobs, in their order and in shared commits, and acknowledges each once it is stored.
 * A message that cannot be stored is held and submitted again. Returning it would count against the broker's delivery
 * limit, which drops it in the end.
 */
export class MessageConsumer {
  readonly #context: AgentContext;
  readonly #queue: PendingMessage[] = [];
  /** Messages that the database itself rejects. They wait outside the queue, so that they block no other. */
  readonly #rejected = new Set<PendingMessage>();
  readonly #failure = new AbortController();
  readonly #stopSignal: AbortSignal;
  #draining: Promise<void> | undefined;

  constructor(context: AgentContext) {
    this.#context = context;
    this.#stopSignal = AbortSignal.any([context.signal, this.#failure.signal]);
  }

  /** Resolves once the message is acknowledged. If the agent stops first, the broker sends the message again. */
  consume(input: AgentInput, acknowledge: () => void): Promise<void> {
    if (this.#stopSignal.aborted) return Promise.resolve();
    return new Promise((onAcknowledged) => this.#enqueue({ input, acknowledge, onAcknowledged, failureCount: 0 }));
  }

  fail(error: unknown): void {
    this.#failure.abort(error);
  }

  /** Ends when the agent is stopped or the connection fails, but not before what is stored has been acknowledged. */
  async run(): Promise<void> {
    if (!this.#stopSignal.aborted) {
      if (!this.#hasFailedMessages) this.#context.problem(null);
      await once(this.#stopSignal, 'abort');
    }
    await this.#draining;
    if (!this.#context.signal.aborted) throw this.#failure.signal.reason;
  }

  get #hasFailedMessages(): boolean {
    return this.#rejected.size > 0 || this.#queue.some(({ failureCount }) => failureCount > 0);
  }

  #enqueue(message: PendingMessage): void {
    this.#queue.push(message);
    this.#draining ??= this.#drain();
  }

  async #drain(): Promise<void> {
    // The rest of the socket's current chunk joins the first batch.
    await Promise.resolve();
    try {
      while (this.#queue.length > 0 && !this.#failure.signal.aborted) {
        const [failed] = await this.#storeBatch();
        if (!failed) continue;
        await this.#waitForRetry(failed);
        if (this.#stopSignal.aborted) break;
      }
    } catch (error) {
      this.fail(error);
    }
    this.#draining = undefined;
  }

  /** Resolves with the messages that are back at the head of the queue. */
  async #storeBatch(): Promise<PendingMessage[]> {
    // A large body is written before its commit, and a later message would overtake it meanwhile.
    const largeIndex = this.#queue.findIndex(({ input }) => (input.body as Uint8Array).length > INLINE_PAYLOAD_BYTES);
    const batch = this.#queue.splice(0, largeIndex + 1 || Infinity);
    const results = await Promise.allSettled(batch.map(({ input }) => this.#context.submit(input)));
    const failed: PendingMessage[] = [];
    let hasRecovered = false;
    for (const [index, result] of results.entries()) {
      const message = batch[index]!;
      if (result.status === 'fulfilled') {
        message.acknowledge();
        message.onAcknowledged();
        this.#rejected.delete(message);
        hasRecovered ||= message.failureCount > 0;
        continue;
      }
      message.failureCount++;
      this.#context.problem(`A message cannot be stored, and is held for a retry: ${getErrorMessage(result.reason)}`);
      if (result.reason instanceof RequestError && result.reason.status === 422) void this.#retryLater(message);
      else failed.push(message);
    }
    this.#queue.unshift(...failed);
    if (hasRecovered && !this.#hasFailedMessages) this.#context.problem(null);
    return failed;
  }

  async #retryLater(message: PendingMessage): Promise<void> {
    this.#rejected.add(message);
    await this.#waitForRetry(message);
    if (!this.#stopSignal.aborted) this.#enqueue(message);
  }

  #waitForRetry({ failureCount }: PendingMessage): Promise<void> {
    return sleepUnlessAborted(getBackoffMs(failureCount, FIRST_RETRY_DELAY_MS, MAX_RETRY_DELAY_MS), this.#stopSignal);
  }
}

/** Returns the idempotency key. Senders reuse `id` by mistake, so the key also covers `route` and `body`. */
export function getMessageKey(id: unknown, route: string, body: Uint8Array): string | undefined {
  if (typeof id !== 'string' || id === '') return undefined;
  return `message:${createHash('sha256')
    .update(JSON.stringify([id, route]))
    .update(body)
    .digest('base64url')}`;
}

/** A message's properties as `input.headers`: lower-case names, and text. */
export function toInputHeaders(properties: Record<string, unknown>): Record<string, string> {
  const toText = (value: unknown): string =>
    typeof value === 'string' || Buffer.isBuffer(value) || typeof value === 'bigint'
      ? value.toString()
      : JSON.stringify(value);
  const entries = Object.entries(properties).filter(([, value]) => value != null);
  return Object.fromEntries(entries.map(([name, value]) => [name.toLowerCase(), toText(value)]));
}
