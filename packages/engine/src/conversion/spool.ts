import { type Chunks, INLINE_PAYLOAD_BYTES, type Payload, type Payloads } from '@yardmaster/protocol';
import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import type { MaybePromise } from './maybe-promise.ts';

export type Pack = (chunks: AsyncIterable<Uint8Array>) => Chunks;

interface Stream {
  pipe: PassThrough;
  stored: Promise<Payload>;
  failed: AbortSignal;
}

export type Sink = Pick<Spool, 'add' | 'finish' | 'discard'>;

/** Collects bytes into a payload: in memory up to `INLINE_PAYLOAD_BYTES`, then streamed to the payload store. */
export class Spool {
  #buffered: Uint8Array[] = [];
  #size = 0;
  #stream: Stream | undefined;
  readonly #payloads: Payloads;
  readonly #pack?: Pack;

  constructor(payloads: Payloads, pack?: Pack) {
    this.#payloads = payloads;
    this.#pack = pack;
  }

  add(chunk: Uint8Array): MaybePromise {
    if (chunk.length === 0) return;
    if (this.#stream) return this.#stream.pipe.write(chunk) ? undefined : waitForDrain(this.#stream);
    this.#buffered.push(chunk);
    this.#size += chunk.length;
    if (this.#size > INLINE_PAYLOAD_BYTES) this.#open();
  }

  finish(): MaybePromise<Payload> {
    if (!this.#stream && !this.#pack)
      return this.#buffered.length === 1 ? this.#buffered[0]! : Buffer.concat(this.#buffered);
    const { pipe, stored } = this.#stream ?? this.#open();
    pipe.end();
    return stored;
  }

  /** Aborts the write, so that the store retains nothing. */
  async discard(): Promise<void> {
    this.#stream?.pipe.destroy();
    await this.#stream?.stored.catch(() => {});
  }

  #open(): Stream {
    const pipe = new PassThrough({ objectMode: true, highWaterMark: 2 });
    for (const chunk of this.#buffered.splice(0)) pipe.write(chunk);
    const stored = this.#payloads.write(this.#pack ? this.#pack(pipe) : pipe);
    const failure = new AbortController();
    stored.catch(() => failure.abort());
    return (this.#stream = { pipe, stored, failed: failure.signal });
  }
}

async function waitForDrain({ pipe, stored, failed }: Stream): Promise<void> {
  // An aborted wait means that the store has failed, so reject with its error.
  await once(pipe, 'drain', { signal: failed }).catch(() => stored);
}
