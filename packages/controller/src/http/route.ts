import {
  expandKeys,
  type ExpandedKey,
  type OperationKey,
  type Parsed,
  type PathParams,
  type RequiredRole,
  type ResponseBody,
} from '@yardmaster/api/contracts';
import type { Principal, Role } from '@yardmaster/protocol';
import type { Request, Response } from 'express';
import type { Services } from './services.ts';

export const ALLOWED_ROLES: Record<Exclude<RequiredRole, 'nobody'>, Role[]> = {
  anyone: ['viewer', 'submitter', 'operator', 'admin'],
  viewer: ['viewer', 'operator', 'admin'],
  submitter: ['submitter', 'operator', 'admin'],
  operator: ['operator', 'admin'],
  admin: ['admin'],
};

export interface Caller extends Principal {
  /** The caller's name in the audit log and in version histories. */
  actor: string;
  address: string;
  /** The session cookie, if the caller authenticated with one. */
  session?: string;
}

export interface Call<Query = unknown, Body = unknown, Params extends string = string> extends Services {
  caller: Caller;
  params: Record<Params, string>;
  query: Query;
  body: Body;
  request: Request;
  response: Response;
  /** Throws if the caller's token or session has become invalid. For long-running requests. */
  reauthorize: () => Promise<Caller>;
  audit: (action: string, subject: string, detail?: string) => Promise<void>;
}

type Handler<Key extends OperationKey> = (
  call: Call<Parsed<Key, 'query'>, Parsed<Key, 'body'>, PathParams<Key>>,
) => ResponseBody<Key> | Promise<ResponseBody<Key>>;

/** A handler for each operation of the contracts. */
export type Routes = { [Key in OperationKey]: Handler<Key> };

/** `expandKeys` for handlers, each typed by the operations that its key expands to. */
export const expandRoutes = expandKeys as <Value extends string, Template extends string>(
  values: readonly Value[],
  createRoutes: (value: Value) => { [Key in Template]: Handler<ExpandedKey<Key, NoInfer<Value>> & OperationKey> },
) => Pick<Routes, ExpandedKey<Template, Value> & OperationKey>;

export function canViewData({ role }: Principal): boolean {
  return ALLOWED_ROLES.operator.includes(role);
}

/** The version that a save may replace: 0 for none, and `undefined` for any. */
export function getExpectedVersion({ headers }: Request): number | undefined {
  if (headers['if-none-match'] === '*') return 0;
  const tag = headers['if-match'];
  if (tag === undefined || tag === '*') return undefined;
  // A proxy that compresses marks the tag as weak. A tag that is not a version matches nothing.
  return Number(/^(?:W\/)?"?([1-9]\d{0,14})"?$/.exec(tag)?.[1] ?? -1);
}
