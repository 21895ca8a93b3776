import type { Role } from '@yardmaster/protocol';
import type { z } from 'zod';

export type Method = 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';

/** The minimum role for an operation. Submitter and viewer are disjoint; operator includes both. */
export type RequiredRole = 'nobody' | 'anyone' | Role;

/** One call of the API. The router, the access check, the OpenAPI document and the client's types derive from it. */
export interface Operation {
  role: RequiredRole;
  summary: string;
  query?: z.ZodType;
  /** Supported request headers, with their descriptions. */
  headers?: Record<string, string>;
  /** JSON, or UTF-8 text if this is a string's schema. */
  body?: z.ZodType;
  /** Defaults to 64 KiB. */
  maxBodyBytes?: number;
  /** The handler itself streams the body of the request or of the response. */
  streams?: 'request' | 'response';
  /** Without it, the status is 204. */
  response?: z.ZodType;
  /** The success status codes, the default first. */
  statuses?: number[];
}

/** The operations of a resource, by `METHOD /path`. A path is relative to `/api`, with parameters such as `:name`. */
export type Contract = Record<`${Method} /${string}`, Operation>;

/** An operation with its key, and the key's two parts. */
export interface Endpoint extends Operation {
  key: string;
  method: Method;
  path: string;
}

/** The names of the path parameters in the operation key `Key`. */
export type PathParams<Key> = Key extends `${string}:${infer Name}/${infer Rest}`
  ? Name | PathParams<Rest>
  : Key extends `${string}:${infer Name}`
    ? Name
    : never;

/** `Template` with `Value` in place of its `{placeholder}`. */
export type ExpandedKey<Template, Value extends string> = Template extends `${infer Head}{${string}}${infer Tail}`
  ? `${Head}${Value}${Tail}`
  : never;

/** Repeats the entries of `createEntries` for each of `values`, which replaces the `{placeholder}` in their keys. */
export function expandKeys<Value extends string, Entries extends Contract>(
  values: readonly Value[],
  createEntries: (value: Value) => Entries,
): { [Template in keyof Entries as ExpandedKey<Template, Value>]: Entries[Template] } {
  const entries = values.flatMap((value) =>
    Object.entries(createEntries(value)).map(([template, entry]) => [template.replace(/\{\w+\}/, value), entry]),
  );
  return Object.fromEntries(entries);
}

export function splitKey(key: string): { method: Method; path: string } {
  const [method, path] = key.split(' ') as [Method, string];
  return { method, path };
}
