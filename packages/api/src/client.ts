// Imports only the types of the contracts, so that neither the browser nor the CLI loads zod.
import type { z } from 'zod';
import type { Api, OperationKey, ResponseBody } from './contracts.ts';
import { splitKey, type Method, type PathParams } from './operation.ts';
import type { Page } from './schemas.ts';

const MAX_PAGE_SIZE = 1000;

/** The operations that respond with a `Page`. */
export type ListKey = { [Key in OperationKey]: ResponseBody<Key> extends Page<unknown> ? Key : never }[OperationKey];
export type ListItem<Key extends ListKey> = ResponseBody<Key> extends Page<infer Item> ? Item : never;

/** The input of a query schema, except that a value that is parsed as a boolean is given as one. */
type QueryValues<Input, Output> = {
  [Name in keyof Input]: Output[Name & keyof Output] extends boolean | undefined
    ? boolean | undefined
    : Input[Name] | undefined;
};

type ParamsOption<Key> = [PathParams<Key>] extends [never]
  ? { params?: never }
  : { params: Record<PathParams<Key>, string | number> };

type QueryOption<Operation> = Operation extends { query: infer Schema }
  ? { query?: QueryValues<z.input<Schema>, z.output<Schema>> }
  : { query?: never };

type BodyOption<Operation, Upload> = Operation extends { streams: 'request' }
  ? { body?: string | Upload }
  : Operation extends { body: z.ZodString }
    ? { body: string | Upload }
    : Operation extends { body: infer Schema }
      ? {} extends z.input<Schema>
        ? { json?: z.input<Schema> }
        : { json: z.input<Schema> }
      : unknown;

interface TransportOptions {
  headers?: Record<string, string | undefined>;
  signal?: AbortSignal;
}

/** What a call of `Key` takes. `Upload` is what the transport can send as a body besides a string. */
export type RequestOptions<Key extends OperationKey, Upload = never> = ParamsOption<Key> &
  QueryOption<Api[Key]> &
  BodyOption<Api[Key], Upload> &
  TransportOptions;

/** `Options` as a parameter that may be omitted if it has no required member. */
export type OptionsParameter<Options> = {} extends Options ? [options?: Options] : [options: Options];

interface UntypedOptions<Upload> extends TransportOptions {
  params?: Record<string, string | number>;
  query?: { cursor?: string; limit?: number };
  json?: unknown;
  body?: string | Upload;
}

export interface HttpRequest<Upload> {
  method: Method;
  /** Starts with `/api`, and includes the query. */
  path: string;
  headers: Record<string, string>;
  body: string | Upload | undefined;
  signal: AbortSignal | undefined;
}

export interface Transport<Upload, Response> {
  /** Resolves with a 2xx response whose body is still unread, and rejects otherwise. */
  send(request: HttpRequest<Upload>): Promise<Response>;
  readText(response: Response): Promise<string>;
}

export interface ListLimits {
  maxCount?: number;
  /** Ends with the first page that is not empty. */
  stopAtFirstItem?: boolean;
}

function omitUndefined(values: object = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined));
}

function formatUntypedPath(key: string, { params, query }: UntypedOptions<unknown> = {}): string {
  const path = splitKey(key).path.replace(/:(\w+)/g, (_, name: string) => encodeURIComponent(params![name]!));
  const search = new URLSearchParams(omitUndefined(query)).toString();
  return `/api${path}${search && `?${search}`}`;
}

/** Returns the path and query of a call of `key`, starting with `/api`. For links and cache keys. */
export const formatPath = formatUntypedPath as <Key extends OperationKey>(
  key: Key,
  ...options: OptionsParameter<ParamsOption<Key> & QueryOption<Api[Key]>>
) => string;

/** Calls operations by their keys. The compiler checks the key, the parameters, the query and the body. */
export class ApiClient<Upload, Response> {
  readonly #transport: Transport<Upload, Response>;

  constructor(transport: Transport<Upload, Response>) {
    this.#transport = transport;
  }

  /** Resolves with the parsed JSON body, or `undefined` if the body is empty. */
  call<Key extends OperationKey>(
    key: Key,
    ...options: OptionsParameter<RequestOptions<NoInfer<Key>, Upload>>
  ): Promise<ResponseBody<Key>>;
  call(key: string, options?: object): Promise<unknown> {
    return this.#fetchJson(key, options);
  }

  /** Resolves with a 2xx response whose body is still unread. */
  open<Key extends OperationKey>(
    key: Key,
    ...options: OptionsParameter<RequestOptions<NoInfer<Key>, Upload>>
  ): Promise<Response>;
  open(key: string, options?: object): Promise<Response> {
    return this.#send(key, options);
  }

  /** Fetches and concatenates pages, by default all of them. */
  list<Key extends ListKey>(
    key: Key,
    ...options: OptionsParameter<RequestOptions<NoInfer<Key>> & ListLimits>
  ): Promise<Page<ListItem<Key>>>;
  async list(key: string, options: object = {}): Promise<Page<unknown>> {
    const { query, maxCount = Infinity, stopAtFirstItem }: UntypedOptions<Upload> & ListLimits = options;
    const items: unknown[] = [];
    let cursor = query?.cursor;
    do {
      const limit = Math.min(MAX_PAGE_SIZE, maxCount - items.length);
      const page = (await this.#fetchJson(key, { ...options, query: { ...query, cursor, limit } })) as Page<unknown>;
      items.push(...page.items);
      cursor = page.next ?? undefined;
    } while (cursor !== undefined && items.length < (stopAtFirstItem ? 1 : maxCount));
    return { items, next: cursor ?? null };
  }

  async #fetchJson(key: string, options?: UntypedOptions<Upload>): Promise<unknown> {
    const text = await this.#transport.readText(await this.#send(key, options));
    return text === '' ? undefined : JSON.parse(text);
  }

  #send(key: string, options: UntypedOptions<Upload> = {}): Promise<Response> {
    const { json, body, headers, signal } = options;
    return this.#transport.send({
      method: splitKey(key).method,
      path: formatUntypedPath(key, options),
      headers: omitUndefined({ ...(json !== undefined && { 'content-type': 'application/json' }), ...headers }),
      body: json === undefined ? body : JSON.stringify(json),
      signal,
    });
  }
}
