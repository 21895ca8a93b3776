import { DataError, Decoder, parseJson, stringifyJson } from '@yardmaster/formats';
import { getErrorMessage } from '@yardmaster/protocol';
import type { z } from 'zod';
import { type IncomingResponse, getHeader, readLimitedBody } from './incoming-response.ts';
import { HttpClient } from './client.ts';
import type { requestShape } from './options.ts';
import { buildTargetUrl } from './url.ts';

const MAX_RESPONSE_BYTES = 8 * 1024 * 1024;
const MAX_CACHE_BYTES = 4 * 1024 * 1024;

export interface StepRequest {
  options: z.output<z.ZodObject<typeof requestShape>>;
  method: string;
  body: unknown;
}

interface CacheEntry {
  value: unknown;
  size: number;
  expiresAt: number;
}

/** Parsed response bodies by request. Evicts the oldest above `MAX_CACHE_BYTES`. */
class ResponseCache {
  #entries = new Map<string, CacheEntry>();
  #size = 0;

  get(key: string): CacheEntry | undefined {
    const entry = this.#entries.get(key);
    return entry && entry.expiresAt > Date.now() ? entry : undefined;
  }

  add(key: string, entry: CacheEntry): void {
    this.#delete(key);
    this.#entries.set(key, entry);
    this.#size += entry.size;
    for (const oldest of this.#entries.keys()) {
      if (this.#size <= MAX_CACHE_BYTES) break;
      this.#delete(oldest);
    }
  }

  #delete(key: string): void {
    this.#size -= this.#entries.get(key)?.size ?? 0;
    this.#entries.delete(key);
  }
}

/** The requests of one `http` step. */
export class CachedHttpRequests {
  #client: HttpClient | undefined;
  #sharedCache = new ResponseCache();
  private readonly cacheMs: number | undefined;

  constructor(cacheMs: number | undefined) {
    this.cacheMs = cacheMs;
  }

  /** Returns one job's request function. It resolves with the body as JSON or text, or `undefined` for a 404. */
  createJobRequester(): (request: StepRequest) => Promise<unknown> {
    const { cacheMs } = this;
    const cache = cacheMs === undefined ? new ResponseCache() : this.#sharedCache;
    return async ({ options, method, body }) => {
      const url = buildTargetUrl(options);
      const json = body === undefined ? undefined : stringifyJson(body);
      const key = JSON.stringify([url.href, options.headers, json]);
      const entry = cache.get(key);
      if (entry) return entry.value;
      const { response } = await (this.#client ??= new HttpClient(options)).send({
        method,
        url,
        headers: { accept: 'application/json, */*;q=0.5', ...(json && { 'content-type': 'application/json' }) },
        privateHeaders: options.headers,
        body: json === undefined ? undefined : Buffer.from(json),
        accept: [404],
        signal: new AbortController().signal,
      });
      const { bytes, isComplete } = await readLimitedBody(response, MAX_RESPONSE_BYTES);
      if (!isComplete) throw new DataError(`${url.origin} answered with more than 8 MB`);
      const value = response.statusCode === 404 ? undefined : parseBody(bytes, response, url);
      if (method === 'GET' || cacheMs !== undefined) {
        cache.add(key, { value, size: 200 + key.length + bytes.length, expiresAt: Date.now() + (cacheMs ?? Infinity) });
      }
      return value;
    };
  }
}

function parseBody(bytes: Buffer, response: IncomingResponse, url: URL): unknown {
  if (bytes.length === 0) return null;
  const contentType = getHeader(response, 'content-type') ?? '';
  try {
    const text = new Decoder(/charset="?([^";\s]+)/i.exec(contentType)?.[1]).push(bytes, true);
    return /[/+]json\b/i.test(contentType) ? parseJson(text) : text;
  } catch (error) {
    throw new DataError(`the response of ${url.origin} cannot be read: ${getErrorMessage(error)}`);
  }
}
