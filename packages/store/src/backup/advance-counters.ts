// The original cluster, or an earlier restore, kept running after the backup, and targets have seen the job ids and
// control numbers that it used. Their count is unknown, so counters advance by an estimate from the backup's age.
import { INITIAL_VALUE_COUNTER, IS_CONTROL_NUMBER_COUNTER } from '../counters/control-numbers.ts';
import { advanceCounter, lockCounter, writeCounter } from '../counters/counters.ts';
import type { Sql } from '../database/database.ts';
import type { Tables } from '../database/tables.ts';

/** Added to the backup's age. */
const CLOCK_SKEW_MS = 60_000;
/** 20 years, which keeps job ids within 15 digits. */
const MAX_AGE_MS = 20 * 366 * 86_400_000;
/** Well above the rate at which any cluster uses sequence numbers. */
const SEQUENCE_NUMBERS_PER_MS = 1000;
const MIN_CONTROL_NUMBER_JUMP = 100_000;
const CONTROL_NUMBERS_PER_ROOT_SECOND = 20_000;

export interface CounterJumps {
  jobs: number;
  controlNumbers: number;
}

/**
 * Both jumps increase with `ageMs`, so a second restore of one backup starts above the first. The control number jump
 * grows with its square root: it exceeds a burst after a recent backup, and fits ISA13's nine digits after an old one.
 */
export function getCounterJumps(ageMs: number): CounterJumps {
  const spanMs = Math.min(Math.max(ageMs + CLOCK_SKEW_MS, 1), MAX_AGE_MS);
  return {
    jobs: Math.round(Math.max(spanMs, CLOCK_SKEW_MS)) * SEQUENCE_NUMBERS_PER_MS,
    controlNumbers: MIN_CONTROL_NUMBER_JUMP + Math.round(CONTROL_NUMBERS_PER_ROOT_SECOND * Math.sqrt(spanMs / 1000)),
  };
}

/** Reads the counters whose values are visible outside the cluster. */
export function readPublicCounters(database: Sql): Promise<Tables['counter'][]> {
  return database
    .selectFrom('counter')
    .selectAll()
    .where((where) => where.or([IS_CONTROL_NUMBER_COUNTER, where('name', 'in', ['job', INITIAL_VALUE_COUNTER])]))
    .execute();
}

/** Applies `jumps`, also to counters yet to be created. No counter ends below its value in `replacedCounters`. */
export async function advanceCounters(
  trx: Sql,
  jumps: CounterJumps,
  replacedCounters: Tables['counter'][],
): Promise<void> {
  await advanceCounter(trx, 'job', jumps.jobs);
  const initialValue = await advanceCounter(trx, INITIAL_VALUE_COUNTER, jumps.controlNumbers);
  await trx
    .updateTable('counter')
    .set((column) => ({ value: column('value', '+', jumps.controlNumbers) }))
    .where(IS_CONTROL_NUMBER_COUNTER)
    .execute();
  for (const { name, value } of replacedCounters) {
    if ((await lockCounter(trx, name, initialValue)) < value) await writeCounter(trx, name, value);
  }
}
