import type { IncomingMessage, ServerResponse } from 'node:http';
import type { ListenerHost } from './listener-host.ts';

/** Serves, on one worker, all profiles whose agent is one type of `ListeningAgent`. */
export interface Listener {
  /** Whether a profile uses it. Only then does the worker measure admission limits and wait for `drainGrace`. */
  readonly isActive: boolean;
  /** Offers it a request on the worker's HTTP port. Returns `false` to pass the request to the next listener. */
  serve?(request: IncomingMessage, response: ServerResponse): boolean;
  /** Opens its own port, if it has one. */
  start?(): Promise<void>;
  /** Closes that port, and resolves once the open transfers have ended. The worker waits up to `drainTimeout`. */
  drain?(): Promise<void>;
}

export type ListenerFactory = (host: ListenerHost) => Listener;
