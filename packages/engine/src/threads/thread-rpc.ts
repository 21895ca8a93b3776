import type { MessagePort } from 'node:worker_threads';
import { getErrorMessage, type Chunks } from '@yardmaster/protocol';

type Methods = Record<string, (...args: never[]) => unknown>;
type Message = { id: number; method: string; args: unknown[] } | { id: number; value?: unknown; error?: string };

/**
 * Returns the transfer list for bytes that the caller owns: their buffer, unless they are a view of only part of it.
 */
export function getTransferList({ buffer, length }: Uint8Array): ArrayBuffer[] {
  return buffer instanceof ArrayBuffer && buffer.byteLength === length ? [buffer] : [];
}

/** Bidirectional calls and byte streams between two threads. Streams are pulled, with one chunk of prefetch. */
export class ThreadRpc<RemoteMethods extends Methods> {
  #port: MessagePort;
  #methods: Methods;
  #calls = new Map<number, PromiseWithResolvers<unknown>>();
  #exportedStreams = new Map<number, AsyncGenerator<Uint8Array, void>>();
  #lastId = 0;
  #closed = false;

  constructor(port: MessagePort, methods: Methods) {
    this.#port = port;
    this.#methods = {
      ...methods,
      next: async (id: number) => {
        const { value } = await this.#exportedStreams.get(id)!.next();
        // Cloning a view would copy its entire underlying buffer.
        return value && (getTransferList(value)[0] ?? new Uint8Array(value).buffer);
      },
      end: (id: number) => this.#closeStream(id),
    };
    port.on('message', (message: Message) => void this.#receive(message));
  }

  call<Name extends keyof RemoteMethods & string>(
    method: Name,
    ...args: Parameters<RemoteMethods[Name]>
  ): Promise<Awaited<ReturnType<RemoteMethods[Name]>>> {
    return this.#call(method, args);
  }

  /**
   * Returns a stream id for the other side's `importStream`. The chunks are transferred, and must not be used again.
   */
  exportStream(chunks: Chunks): number {
    this.#exportedStreams.set(
      ++this.#lastId,
      (async function* () {
        yield* chunks;
      })(),
    );
    return this.#lastId;
  }

  async *importStream(id: number): AsyncGenerator<Uint8Array> {
    const pull = (): Promise<ArrayBuffer | undefined> => {
      const next = this.#call<ArrayBuffer | undefined>('next', [id]);
      next.catch(() => {});
      return next;
    };
    try {
      for (let next = pull(), chunk; (chunk = await next);) {
        next = pull();
        yield Buffer.from(chunk);
      }
    } finally {
      this.#call('end', [id]).catch(() => {});
    }
  }

  close(): void {
    this.#closed = true;
    this.#port.close();
    for (const call of this.#calls.values()) call.reject(new Error('the thread has ended'));
    for (const id of this.#exportedStreams.keys()) this.#closeStream(id);
  }

  #closeStream(id: number): void {
    this.#exportedStreams
      .get(id)
      ?.return()
      .catch(() => {});
    this.#exportedStreams.delete(id);
  }

  #call<T>(method: string, args: unknown[]): Promise<T> {
    if (this.#closed) return Promise.reject(new Error('the thread has ended'));
    const call = Promise.withResolvers<unknown>();
    this.#calls.set(++this.#lastId, call);
    this.#port.postMessage({ id: this.#lastId, method, args });
    return call.promise as Promise<T>;
  }

  async #receive(message: Message): Promise<void> {
    const { id } = message;
    if (!('method' in message)) {
      const call = this.#calls.get(id);
      this.#calls.delete(id);
      return message.error === undefined ? call?.resolve(message.value) : call?.reject(new Error(message.error));
    }
    try {
      const value = await this.#methods[message.method]!(...(message.args as never[]));
      this.#port.postMessage({ id, value }, value instanceof ArrayBuffer ? [value] : []);
    } catch (error) {
      this.#port.postMessage({ id, error: getErrorMessage(error) });
    }
  }
}
