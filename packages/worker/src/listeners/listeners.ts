import type { IncomingMessage, ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { getErrorMessage } from '@yardmaster/protocol';
import { HttpListener } from './http/http-listener.ts';
import type { ListenerHost } from './listener-host.ts';
import type { Listener, ListenerFactory } from './listener.ts';

/** Requests are offered in this order. `HttpListener` responds to every request, so it is last. */
const LISTENER_FACTORIES: ListenerFactory[] = [(host) => new HttpListener(host)];

/** All listeners of a worker. */
export class Listeners {
  readonly #host: ListenerHost;
  readonly #listeners: Listener[];

  constructor(host: ListenerHost, factories = LISTENER_FACTORIES) {
    this.#host = host;
    this.#listeners = factories.map((createListener) => createListener(host));
  }

  get isActive(): boolean {
    return this.#listeners.some((listener) => listener.isActive);
  }

  serve(request: IncomingMessage, response: ServerResponse): void {
    for (const listener of this.#listeners) if (listener.serve?.(request, response)) return;
  }

  async start(): Promise<void> {
    for (const listener of this.#listeners) await listener.start?.();
  }

  /** Resolves once all listeners have drained, or after `timeoutMs`. Never rejects. */
  async drain(timeoutMs: number): Promise<void> {
    const drains = this.#listeners.map((listener) =>
      Promise.try(() => listener.drain?.()).catch((error: unknown) =>
        this.#host.node.log.warn(`a listener failed to drain: ${getErrorMessage(error)}`),
      ),
    );
    await Promise.race([Promise.all(drains), sleep(Math.max(timeoutMs, 0), undefined, { ref: false })]);
  }
}
