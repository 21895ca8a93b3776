import { JOB_STATUSES, NODE_STATES } from '@yardmaster/protocol';
import { z } from 'zod';
import { expandKeys, type Contract } from '../operation.ts';
import { createPageSchema, nameCursorQuery, nullableString, numberCursorQuery, time } from '../schemas.ts';
import { restartProgress } from './rollouts.ts';

const nullableNumber = z.number().nullable();

const nodeView = z.object({
  name: z.string(),
  role: z.enum(['controller', 'worker']),
  state: z.enum(NODE_STATES),
  leader: z.boolean(),
  url: z.string(),
  /** Its `/health` answers 200. */
  ready: z.boolean(),
  /** An operator has asked it to drain. */
  drain: z.boolean(),
  machine: z.string(),
  priority: z.number(),
  labels: z.array(z.string()),
  version: z.string(),
  /** The revision of the definitions that it has loaded. */
  revision: z.int(),
  problem: nullableString,
  startedAt: time,
  heartbeatAt: time,
  /** For a connected worker: its assigned jobs, and its concurrency for slow jobs. */
  load: z.object({ jobs: z.int(), capacity: z.int() }).nullable(),
});
export type NodeView = z.infer<typeof nodeView>;

const eventView = z.object({
  id: z.int(),
  at: time,
  node: z.string(),
  kind: z.string(),
  message: z.string(),
});
export type EventView = z.infer<typeof eventView>;

export const stats = z.object({ jobs: z.record(z.enum(JOB_STATUSES), z.int()) });
export type Stats = z.infer<typeof stats>;
export type JobCounts = Stats['jobs'];

const overview = stats.extend({
  now: time,
  /** The cluster's revision. A node with a lower one has not caught up. */
  revision: z.int(),
  nodes: z.array(nodeView),
  flows: z.array(z.object({ from: nullableString, to: z.string(), perSecond: z.number() })),
  /** The most urgent first. */
  attention: z.array(
    z.object({
      severity: z.enum(['error', 'warning']),
      kind: z.enum(['node', 'no-workers', 'agent', 'blocked', 'stuck', 'intake', 'unresolved', 'failures']),
      message: z.string(),
      profile: nullableString,
      node: nullableString,
    }),
  ),
});
export type Overview = z.infer<typeof overview>;
/** Jobs that ended on a worker recently. `from` is the leader, or null for the input of the worker's HTTP agents. */
export type Flow = Overview['flows'][number];
export type AttentionItem = Overview['attention'][number];

const series = z.object({
  stepSeconds: z.int(),
  points: z.array(
    z.object({
      /** The start of the step. */
      at: time,
      succeeded: z.int(),
      failed: z.int(),
      /** The mean run time. */
      runMs: nullableNumber,
      /** From acceptance to outcome, in a sample of the jobs. */
      latencyP50Ms: nullableNumber,
      latencyP95Ms: nullableNumber,
      /** Jobs queued or running at the end of the step. Null while there was no leader. */
      backlog: nullableNumber,
    }),
  ),
});
export type Series = z.infer<typeof series>;

const clusterView = z.object({
  leader: z.string(),
  /** Increases with each change of leader. */
  epoch: z.int(),
  nodes: z.array(nodeView),
  restart: restartProgress.nullable(),
});

const seriesRange = z.enum(['15m', '1h', '6h', '24h', '7d']);
export type SeriesRange = z.infer<typeof seriesRange>;

export const clusterContract = {
  'GET /stats': {
    role: 'viewer',
    summary: 'Count jobs by state',
    query: z.strictObject({ profile: z.string().optional() }),
    response: stats,
  },
  'GET /overview': {
    role: 'viewer',
    summary: 'The nodes, their throughput, and current problems',
    response: overview,
  },
  'GET /series': {
    role: 'viewer',
    summary: 'Throughput, failures, latency and backlog over time',
    query: z.strictObject({ range: seriesRange.default('15m') }),
    response: series,
  },
  'GET /cluster': {
    role: 'viewer',
    summary: 'The leader, the nodes and the latest rolling restart',
    response: clusterView,
  },
  'GET /nodes': {
    role: 'viewer',
    summary: 'List nodes',
    query: nameCursorQuery,
    response: createPageSchema(nodeView),
  },
  'GET /nodes/:name': {
    role: 'viewer',
    summary: 'One node',
    response: nodeView,
  },
  ...expandKeys(['drain', 'resume'], (action) => ({
    'POST /nodes/:name/{action}': {
      role: 'operator',
      summary:
        action === 'drain' ? 'Drain a node: it finishes its jobs and accepts no new ones' : 'Resume a drained node',
      response: nodeView,
    },
  })),
  'GET /events': {
    role: 'viewer',
    summary: 'List membership and leadership events, newest first',
    query: numberCursorQuery,
    response: createPageSchema(eventView),
  },
  'POST /cluster/rotate-secret': {
    role: 'admin',
    summary: 'Activate the new cluster secret, once every node has been started with both secrets',
  },
} satisfies Contract;
