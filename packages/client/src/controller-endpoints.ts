import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  getBackoffMs,
  CLIENT_PATH,
  getErrorMessage,
  getMonotonicMs,
  type Chunks,
  type ClientMessage,
  type ServerMessage,
} from '@yardmaster/protocol';
import { MessageSocket, VERSION_HEADERS } from '@yardmaster/protocol/transport';
import { WebSocket } from 'ws';
import { parseErrorResponse, YardmasterError } from './errors.ts';

/** About the time that the cluster needs to replace a frozen controller. */
const IDLE_TIMEOUT_MS = 3000;

export type ClientSocket = MessageSocket<ServerMessage, ClientMessage>;

/** The URLs of a cluster's controllers. Each of them forwards to the leader. */
export class ControllerEndpoints {
  #urls: string[];
  #currentIndex = 0;
  #authorization: string;

  constructor(urls: string[], token: string) {
    if (urls.length === 0) throw new TypeError('give the url of at least one controller');
    this.#urls = urls.map((url) => new URL(url).href.replace(/\/$/, ''));
    this.#authorization = `Bearer ${token}`;
  }

  get count(): number {
    return this.#urls.length;
  }

  /** Runs `attempt` on the URLs in rotation until it succeeds, fails permanently, or `shouldStop` returns true. */
  async withFailover<T>(
    attempt: (url: string) => Promise<T>,
    shouldStop: (failureCount: number, error: YardmasterError, elapsedMs: number) => boolean,
  ): Promise<T> {
    const start = getMonotonicMs();
    for (let failureCount = 1; ; failureCount++) {
      const url = this.#urls[this.#currentIndex % this.#urls.length]!;
      try {
        return await attempt(url);
      } catch (cause) {
        const reason = getErrorMessage((cause as Error).cause ?? cause);
        const error =
          cause instanceof YardmasterError
            ? cause
            : new YardmasterError(0, `cannot reach ${url}: ${reason}`, { cause });
        this.selectNext();
        if (!error.isPassing || shouldStop(failureCount, error, getMonotonicMs() - start)) throw error;
        if (failureCount % this.#urls.length === 0)
          await sleep(getBackoffMs(failureCount / this.#urls.length, 20, 250));
      }
    }
  }

  /** Makes the next attempt use the next URL. */
  selectNext(): void {
    this.#currentIndex++;
  }

  connect(url: string, timeoutMs: number): Promise<ClientSocket> {
    const headers = { authorization: this.#authorization, ...VERSION_HEADERS };
    const socket = new WebSocket(url.replace(/^http/, 'ws') + CLIENT_PATH, {
      headers,
      perMessageDeflate: false,
      maxPayload: 0,
      handshakeTimeout: Math.min(timeoutMs, IDLE_TIMEOUT_MS),
    });
    return new Promise((resolve, reject) => {
      socket.on('open', () => resolve(new MessageSocket(socket, IDLE_TIMEOUT_MS))).on('error', reject);
      socket.on('unexpected-response', (_, response) => {
        void text(response)
          .then((body) => reject(parseErrorResponse(response.statusCode!, body)), reject)
          .finally(() => socket.terminate());
      });
    });
  }

  /** Resolves with the payload's ticket. */
  async upload(url: string, chunks: Chunks): Promise<string> {
    const body = (async function* () {
      // An empty chunk would make fetch stop reading and hang.
      for await (const chunk of chunks) if (chunk.length > 0) yield chunk;
    })();
    // Following a redirect would make fetch buffer the entire body.
    return (
      await this.#fetch(`${url}/api/payloads`, { method: 'POST', body, duplex: 'half', redirect: 'error' })
    ).text();
  }

  async download(url: string, ticket: string): Promise<Uint8Array> {
    return Buffer.from(await (await this.#fetch(`${url}/api/payloads/${ticket}`, {})).arrayBuffer());
  }

  async #fetch(url: string, init: RequestInit): Promise<Response> {
    const response = await fetch(url, { ...init, headers: { authorization: this.#authorization } });
    if (!response.ok) throw parseErrorResponse(response.status, await response.text());
    return response;
  }
}
