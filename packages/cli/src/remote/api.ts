import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { ApiClient, type HttpRequest, type ProblemDetails, type Transport } from '@yardmaster/api';
import { getErrorMessage, RequestError, type Chunks } from '@yardmaster/protocol';
import { sanitizeTerminalText } from './text.ts';

const IDLE_TIMEOUT_MS = 120_000;

export type Upload = Uint8Array | Chunks;
export type ClusterApi = ApiClient<Upload, IncomingMessage>;

export class ApiError extends RequestError {
  readonly problem: Pick<ProblemDetails, 'status' | 'detail' | 'problems' | 'needsConfirmation'>;

  constructor(problem: Pick<ProblemDetails, 'status' | 'detail' | 'problems' | 'needsConfirmation'>) {
    super(problem.status, sanitizeTerminalText(problem.detail));
    this.problem = problem;
  }
}

/** No controller responded. If `sent` is true, one may still have received the request. */
export class UnreachableError extends Error {
  readonly sent: boolean;

  constructor(message: string, sent: boolean) {
    super(message);
    this.sent = sent;
  }
}

/** Sends each request to the first controller in `urls` that accepts a connection. */
class FailoverTransport implements Transport<Upload, IncomingMessage> {
  #urls: URL[];
  #token: string;

  constructor(urls: URL[], token: string) {
    this.#urls = urls;
    this.#token = token;
  }

  readText(response: IncomingMessage): Promise<string> {
    return text(response);
  }

  /** Rejects with `ApiError` or `UnreachableError`. */
  async send(request: HttpRequest<Upload>): Promise<IncomingMessage> {
    const causes: string[] = [];
    for (const url of this.#urls) {
      try {
        const response = await this.#sendTo(url, request);
        if (response.statusCode! < 300) return response;
        const [status, body] = [response.statusCode!, await text(response)];
        if (response.headers['content-type']?.includes('problem+json')) throw new ApiError(JSON.parse(body));
        throw new ApiError({ status, detail: `${url.origin} answered ${status}; is that a controller's HTTP port?` });
      } catch (error) {
        if (!(error instanceof UnreachableError)) throw error;
        // The next call starts with another controller.
        this.#urls = [...this.#urls.filter((other) => other !== url), url];
        if (error.sent) throw error;
        causes.push(error.message);
      }
    }
    throw new UnreachableError(`${causes.join('; ')}. Is a controller running there?`, false);
  }

  // Avoids `fetch`, which buffers a copy of a streamed body and blocks some ports.
  #sendTo(url: URL, { method, path, headers, body, signal }: HttpRequest<Upload>) {
    const request = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, {
      method,
      path: `${url.pathname.replace(/\/$/, '')}${path}`,
      headers: { authorization: `Bearer ${this.#token}`, ...headers },
      timeout: IDLE_TIMEOUT_MS,
      signal,
    });
    return new Promise<IncomingMessage>((resolve, reject) => {
      let sent = false;
      function write(): void {
        sent = true;
        if (body === undefined || typeof body === 'string' || body instanceof Uint8Array) return void request.end(body);
        const source = Readable.from(body, { objectMode: false }).on('error', (error) => {
          reject(error);
          request.destroy();
        });
        source.pipe(request.on('close', () => source.destroy()));
      }
      // Read the body only after connecting, so that it can still be sent to the next controller.
      const connected = url.protocol === 'https:' ? 'secureConnect' : 'connect';
      request.on('socket', (socket) => (socket.connecting ? socket.once(connected, write) : write()));
      request.on('timeout', () => request.destroy(new Error(`no answer for ${IDLE_TIMEOUT_MS / 1000} s`)));
      request.on('error', (error) =>
        reject(new UnreachableError(`cannot reach ${url.origin}: ${getErrorMessage(error)}`, sent)),
      );
      request.on('response', (response) => {
        // An error response may arrive during the upload; abort the rest of it.
        response.on('end', () => request.writableEnded || request.destroy());
        resolve(response);
      });
    });
  }
}

export function createApiClient({ urls, token }: { urls: URL[]; token: string }): ClusterApi {
  return new ApiClient(new FailoverTransport(urls, token));
}
