import type { WebSocket } from 'ws';
import { packMessage, unpack } from '../packing.ts';

const PINGS_PER_IDLE_TIMEOUT = 4;

/**
 * Typed messages over one WebSocket, with an idle timeout, which ws lacks.
 * The send buffer is unbounded: credits and the client's window provide backpressure.
 */
export class MessageSocket<In, Out extends object> {
  onMessage: (message: In) => void = () => {};
  /** Resolves on close, with the error if there was one. `onMessage` is not called afterwards. */
  readonly closed: Promise<Error | undefined>;
  #socket: WebSocket;
  #failure: Error | undefined;
  #open = true;

  constructor(socket: WebSocket, idleTimeoutMs: number) {
    this.#socket = socket;
    // Counts pings instead of elapsed time, so that a pause of this process does not time out the peer.
    let unansweredPingCount = 0;
    const pingTimer = setInterval(() => {
      if (socket.isPaused) unansweredPingCount = 0;
      if (++unansweredPingCount > PINGS_PER_IDLE_TIMEOUT) this.abort(new Error('the other side stopped answering'));
      else socket.ping();
    }, idleTimeoutMs / PINGS_PER_IDLE_TIMEOUT).unref();

    socket.on('pong', () => (unansweredPingCount = 0));
    socket.on('ping', () => (unansweredPingCount = 0));
    socket.on('message', (data: Buffer) => {
      unansweredPingCount = 0;
      try {
        if (this.#open) this.onMessage(unpack<In>(data));
      } catch (error) {
        this.abort(error as Error);
      }
    });
    socket.on('error', (error) => this.abort(error));
    this.closed = new Promise((resolve) => {
      socket.once('close', () => {
        this.#open = false;
        clearInterval(pingTimer);
        resolve(this.#failure);
      });
    });
  }

  get open(): boolean {
    return this.#open;
  }

  get unsentBytes(): number {
    return this.#socket.bufferedAmount;
  }

  send(message: Out): void {
    if (this.#open) this.#socket.send(packMessage(message));
  }

  pause(): void {
    this.#socket.pause();
  }

  resume(): void {
    this.#socket.resume();
  }

  /** Flushes sent messages, and terminates the socket if the peer has not closed it within a second. */
  close(): void {
    this.#open = false;
    this.#socket.resume();
    this.#socket.close();
    setTimeout(() => this.#socket.terminate(), 1000).unref();
  }

  abort(cause?: Error): void {
    this.#failure ??= cause;
    this.#open = false;
    this.#socket.terminate();
  }
}
