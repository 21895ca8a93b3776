import { hash } from 'node:crypto';
import { getRootId } from '@yardmaster/protocol';
import { sql } from 'kysely';
import type { Database, Trx } from '../database/database.ts';
import { batchCalls } from '../database/batch-calls.ts';
import type { Tables } from '../database/tables.ts';
import { advanceCounter, lockCounter, readCounter } from './counters.ts';

const ALLOCATION_BATCH_SIZE = 500;
const MAX_NAME_LENGTH = 200;

/** The row of `counter` that holds the initial value of new control number counters. Only a restore raises it. */
export const INITIAL_VALUE_COUNTER = 'initial control number';

/** Distinguishes control number counters from internal ones, by the two forms that `encodeCounterName` returns. */
export const IS_CONTROL_NUMBER_COUNTER = sql<boolean>`substr(name, 1, 1) in ('"', '#')`;

type CounterUse = Tables['counter_use'];
type AllocationRequest = Omit<CounterUse, 'value'>;

const getAllocationKey = ({ job, counter, ordinal }: AllocationRequest): string =>
  JSON.stringify([job, counter, ordinal]);

/** Hashes a long `name`. Names may come from input data, and one too long for an index would fail the entire batch. */
export function encodeCounterName(name: string): string {
  const text = JSON.stringify(name);
  return text.length <= MAX_NAME_LENGTH ? text : `#${hash('sha256', text)}`;
}

/** Resolves with one number for each of `requests`. */
async function allocateNumbers(trx: Trx, requests: AllocationRequest[]): Promise<number[]> {
  const initialValue = await readCounter(trx, INITIAL_VALUE_COUNTER);
  // Numbers allocated before a restore may have been sent since, so restored jobs must not reuse them.
  const allocations = requests.map((allocation) =>
    initialValue > 0 ? { ...allocation, job: `${allocation.job}@${initialValue}` } : allocation,
  );
  // The lock keeps two attempts of one job from both allocating. Sorting prevents deadlocks.
  const previousValues = new Map<string, number>();
  for (const counter of [...new Set(allocations.map(({ counter }) => counter))].sort())
    previousValues.set(counter, await lockCounter(trx, counter, initialValue));
  const existingUses = await trx
    .selectFrom('counter_use')
    .selectAll()
    .where('root', 'in', [...new Set(allocations.map(({ root }) => root))])
    .where('job', 'in', [...new Set(allocations.map(({ job }) => job))])
    .where('ordinal', 'in', [...new Set(allocations.map(({ ordinal }) => ordinal))])
    .execute();

  const values = new Map(existingUses.map((use) => [getAllocationKey(use), use.value]));
  const counts = new Map<string, number>();
  const uses: CounterUse[] = [];
  for (const allocation of allocations) {
    if (values.has(getAllocationKey(allocation))) continue;
    const { root, job, counter, ordinal } = allocation;
    const count = (counts.get(counter) ?? 0) + 1;
    const value = previousValues.get(counter)! + count;
    counts.set(counter, count);
    values.set(getAllocationKey(allocation), value);
    uses.push({ root, job, counter, ordinal, value });
  }
  for (const [counter, count] of counts) await advanceCounter(trx, counter, count);
  if (uses.length > 0) await trx.insertInto('counter_use').values(uses).execute();
  return allocations.map((allocation) => values.get(getAllocationKey(allocation))!);
}

/**
 * The returned function allocates the `ordinal`-th number of `job` from the counter `name`, the same on every attempt.
 * Concurrent calls share a transaction, and get their numbers in call order.
 */
export function createControlNumberAllocator(
  database: Database,
): (job: string, name: string, ordinal: number) => Promise<number> {
  const allocation = batchCalls<AllocationRequest, number>(ALLOCATION_BATCH_SIZE, async (calls) => {
    const values = await database.sql.transaction().execute((trx) => allocateNumbers(trx, calls));
    for (const [index, call] of calls.entries()) call.resolve(values[index]!);
  });
  return (job, name, ordinal) => allocation({ root: getRootId(job), job, counter: encodeCounterName(name), ordinal });
}
