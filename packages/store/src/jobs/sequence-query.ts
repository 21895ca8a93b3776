import { sql, type RawBuilder, type SelectQueryBuilder } from 'kysely';
import type { Database, Sql } from '../database/database.ts';
import type { Tables } from '../database/tables.ts';

type Dialect = Database['dialect'];

export function getSequenceOrder(dialect: Dialect): RawBuilder<unknown> {
  return dialect === 'sqlite' ? sql`seq` : sql`profile, seq`;
}

/** Selects the jobs of `profile` with `seq` above `after`, in index order. Use it inside `withIndexScans`. */
export function selectInSequence(
  from: Sql,
  dialect: Dialect,
  profile: string,
  after: number,
): SelectQueryBuilder<Tables, 'job', object> {
  const isNext =
    dialect === 'sqlite'
      ? sql<boolean>`profile = ${profile} and seq > ${after}`
      : sql<boolean>`profile <= ${profile} and (profile, seq) > (${profile}, ${after})`;
  return from.selectFrom('job').where(isNext).orderBy(getSequenceOrder(dialect));
}
