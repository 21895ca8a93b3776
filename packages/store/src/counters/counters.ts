import { sql } from 'kysely';
import type { Sql } from '../database/database.ts';

/** Adds `increment` to a counter, which starts at 0, and resolves with its new value. */
export async function advanceCounter(trx: Sql, name: string, increment = 1): Promise<number> {
  const { value } = await trx
    .insertInto('counter')
    .values({ name, value: increment })
    .onConflict((conflict) => conflict.column('name').doUpdateSet({ value: sql`counter.value + ${increment}` }))
    .returning('value')
    .executeTakeFirstOrThrow();
  return value;
}

/** Locks a counter until `trx` ends, and resolves with its value. A missing counter is created with `initialValue`. */
export async function lockCounter(trx: Sql, name: string, initialValue: number): Promise<number> {
  const { value } = await trx
    .insertInto('counter')
    .values({ name, value: initialValue })
    .onConflict((conflict) => conflict.column('name').doUpdateSet({ value: sql`counter.value` }))
    .returning('value')
    .executeTakeFirstOrThrow();
  return value;
}

export async function writeCounter(trx: Sql, name: string, value: number): Promise<void> {
  await trx.updateTable('counter').set({ value }).where('name', '=', name).execute();
}

export async function readCounter(trx: Sql, name: string): Promise<number> {
  return (await trx.selectFrom('counter').select('value').where('name', '=', name).executeTakeFirst())?.value ?? 0;
}
