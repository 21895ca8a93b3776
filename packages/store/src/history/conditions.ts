import type { JobStatus } from '@yardmaster/protocol';
import { sql } from 'kysely';
import type { Database } from '../database/database.ts';
import { normalizeBusinessKey } from '../jobs/business-keys.ts';
import { WAITING_STATES } from '../database/tables.ts';
import {
  joinWithAnd,
  isInList,
  joinWithOr,
  bytesContain,
  jsonMemberContains,
  type Condition,
} from '../database/conditions.ts';

const SEARCHED_PAYLOAD_BYTES = 32 * 1024;

export interface JobQuery {
  profile?: string;
  status?: JobStatus | 'unfinished';
  node?: string;
  root?: number;
  from?: number;
  to?: number;
  text?: string;
  /** Also searches errors and small payloads for `text`. */
  deep?: boolean;
  /** Matches a business key by value and, if given, by name. */
  key?: { name?: string; value: string };
  /** Excludes jobs that have a business key with this value. */
  withoutKey?: string;
  ended?: boolean;
  /** Excludes jobs that were dropped as duplicates. */
  withoutDuplicates?: boolean;
  /** Whether the job's failure has been resolved. */
  resolved?: boolean;
}

/** The worker that runs each of these jobs, by `seq`. */
export type RunningJobs = ReadonlyMap<number, string>;

/** As a scalar subquery this stays one index probe for each job. As a join it may become a scan of the whole table. */
function hasRowIn(
  table: 'outcome' | 'pending' | 'attempt' | 'job_key' | 'failure' | 'duplicate',
  condition: Condition = sql`1 = 1`,
): Condition {
  return sql`(select 1 from ${sql.table(table)} where ${sql.ref(`${table}.seq`)} = job.seq and ${condition} limit 1) is not null`;
}

export function matchesBusinessKey({ name, value }: NonNullable<JobQuery['key']>): Condition {
  return joinWithAnd([
    sql`job_key.folded = ${normalizeBusinessKey(value)}`,
    name !== undefined && sql`job_key.name = ${name}`,
  ]);
}

const IS_RESOLVED = hasRowIn('failure', sql`failure.resolved_at is not null`);

function matchesStatus(
  dialect: Database['dialect'],
  status: NonNullable<JobQuery['status']>,
  running: RunningJobs,
): Condition {
  const unfinished: Condition = sql`not (${hasRowIn('outcome')})`;
  const waiting = hasRowIn(
    'pending',
    sql`pending.state in (${sql.join(WAITING_STATES.map((state) => sql.lit(state)))})`,
  );
  const isRunning = isInList(dialect, 'job.seq', [...running.keys()]);
  if (status === 'unfinished') return unfinished;
  if (status === 'waiting') return waiting;
  if (status === 'queued' || status === 'running') {
    return joinWithAnd([unfinished, sql`not (${waiting})`, status === 'running' ? isRunning : sql`not (${isRunning})`]);
  }
  return hasRowIn('outcome', sql`outcome.status = ${status}`);
}

function containsText(dialect: Database['dialect'], text: string, deep: boolean | undefined): Condition {
  const isInName = jsonMemberContains(dialect, 'job.info', 'name', text);
  if (!deep) return isInName;
  // Payloads are bytes, which neither database can case-fold.
  const caseVariants = [...new Set([text, text.toLowerCase(), text.toUpperCase()])].map((variant) =>
    Buffer.from(variant),
  );
  const inPayload = (column: string): Condition =>
    joinWithAnd([
      sql`length(${sql.ref(column)}) <= ${sql.lit(SEARCHED_PAYLOAD_BYTES)}`,
      joinWithOr(caseVariants.map((bytes) => bytesContain(dialect, column, bytes))),
    ]);
  return joinWithOr([
    isInName,
    hasRowIn('job_key', matchesBusinessKey({ value: text })),
    inPayload('job.input'),
    hasRowIn(
      'outcome',
      joinWithOr([jsonMemberContains(dialect, 'outcome.error', 'message', text), inPayload('outcome.output')]),
    ),
    hasRowIn('attempt', jsonMemberContains(dialect, 'attempt.error', 'message', text)),
  ]);
}

/** Builds the condition for rows of `job` that match `query`, with the cheap tests first. */
export function matchesQuery(dialect: Database['dialect'], query: JobQuery, running: RunningJobs): Condition {
  const { profile, status, node, root, from, to, text, key, withoutKey, ended, resolved } = query;
  const onNode = [...running].flatMap(([seq, worker]) => (worker === node ? seq : []));
  // The concatenation keeps the planner from preferring the profile index to the one being scanned.
  return joinWithAnd([
    profile !== undefined && sql`job.profile || '' = ${profile}`,
    root !== undefined && sql`coalesce(job.root, job.seq) = ${root}`,
    from !== undefined && sql`job.created_at >= ${from}`,
    to !== undefined && sql`job.created_at < ${to}`,
    status && matchesStatus(dialect, status, running),
    node !== undefined &&
      joinWithOr([hasRowIn('outcome', sql`outcome.node = ${node}`), isInList(dialect, 'job.seq', onNode)]),
    ended && hasRowIn('outcome'),
    query.withoutDuplicates && sql`not (${hasRowIn('duplicate')})`,
    resolved !== undefined && (resolved ? IS_RESOLVED : sql`not (${IS_RESOLVED})`),
    key && hasRowIn('job_key', matchesBusinessKey(key)),
    withoutKey !== undefined && sql`not (${hasRowIn('job_key', matchesBusinessKey({ value: withoutKey }))})`,
    text !== undefined && containsText(dialect, text, query.deep),
  ]);
}
