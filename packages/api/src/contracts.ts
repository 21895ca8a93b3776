import type { z } from 'zod';
import { splitKey, type Endpoint } from './operation.ts';
import { accessContract } from './resources/access.ts';
import { alertsContract } from './resources/alerts.ts';
import { authoringContract } from './resources/authoring.ts';
import { blockingContract } from './resources/blocking.ts';
import { bulkContract } from './resources/bulk.ts';
import { clusterContract } from './resources/cluster.ts';
import { countersContract } from './resources/counters.ts';
import { definitionsContract } from './resources/definitions.ts';
import { inputRoutingContract } from './resources/input-routing.ts';
import { jobsContract } from './resources/jobs.ts';
import { openApiContract } from './resources/openapi.ts';
import { orderingContract } from './resources/ordering.ts';
import { payloadsContract } from './resources/payloads.ts';
import { retentionContract } from './resources/retention.ts';
import { rolloutsContract } from './resources/rollouts.ts';
import { sessionsContract } from './resources/sessions.ts';
import { stateContract } from './resources/state.ts';
import { tasksContract } from './resources/tasks.ts';
import { waitsContract } from './resources/waits.ts';

export * from './operation.ts';
export * from './schemas.ts';
export * from './resources/access.ts';
export * from './resources/alerts.ts';
export * from './resources/authoring.ts';
export * from './resources/blocking.ts';
export * from './resources/bulk.ts';
export * from './resources/cluster.ts';
export * from './resources/counters.ts';
export * from './resources/definitions.ts';
export * from './resources/input-routing.ts';
export * from './resources/jobs.ts';
export * from './resources/openapi.ts';
export * from './resources/ordering.ts';
export * from './resources/payloads.ts';
export * from './resources/retention.ts';
export * from './resources/rollouts.ts';
export * from './resources/sessions.ts';
export * from './resources/state.ts';
export * from './resources/tasks.ts';
export * from './resources/waits.ts';

/** The whole API, in the order of routing. The busiest operation comes first. */
const operations = {
  ...jobsContract,
  ...bulkContract,
  ...payloadsContract,
  ...tasksContract,
  ...orderingContract,
  ...waitsContract,
  ...inputRoutingContract,
  ...clusterContract,
  ...rolloutsContract,
  ...retentionContract,
  ...alertsContract,
  ...definitionsContract,
  ...blockingContract,
  ...stateContract,
  ...countersContract,
  ...authoringContract,
  ...sessionsContract,
  ...accessContract,
  ...openApiContract,
};

/** The operations as a list, for the router and the OpenAPI document. */
export const endpoints = Object.entries(operations).map(([key, operation]): Endpoint => ({
  ...operation,
  ...splitKey(key),
  key,
}));

export type Api = typeof operations;
export type OperationKey = keyof Api;

/** The parsed `Part` of a call of `Key`, or `Absent` if its contract has no such schema. */
export type Parsed<Key extends OperationKey, Part extends string, Absent = unknown> = Key extends unknown
  ? Api[Key] extends Record<Part, infer Schema>
    ? z.output<Schema>
    : Absent
  : never;

export type ResponseBody<Key extends OperationKey> = Parsed<Key, 'response', void>;
