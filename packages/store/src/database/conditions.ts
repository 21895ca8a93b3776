import { sql, type RawBuilder } from 'kysely';
import type { Database } from './database.ts';

type Dialect = Database['dialect'];
export type Condition = RawBuilder<boolean>;

export function joinWithAnd(conditions: (Condition | false | undefined)[]): Condition {
  return sql`(${sql.join([sql`1 = 1`, ...conditions.filter(Boolean)], sql` and `)})`;
}

export function joinWithOr(conditions: (Condition | false | undefined)[]): Condition {
  return sql`(${sql.join([sql`1 = 0`, ...conditions.filter(Boolean)], sql` or `)})`;
}

/** `numbers` is bound as one parameter, so the statement text is independent of its length. */
export function isInList(dialect: Dialect, column: string, numbers: number[]): Condition {
  return dialect === 'sqlite'
    ? sql`${sql.ref(column)} in (select value from json_each(${JSON.stringify(numbers)}))`
    : sql`${sql.ref(column)} = any(${numbers}::int8[])`;
}

/** Whether `member` of the JSON in `column` contains `text`, ignoring case. */
export function jsonMemberContains(dialect: Dialect, column: string, member: string, text: string): Condition {
  if (dialect === 'sqlite') return sql`instr(lower(${sql.ref(column)} ->> ${sql.lit(member)}), lower(${text})) > 0`;
  // PostgreSQL cannot decode NUL or a lone surrogate, and one such row would fail every search.
  const json = sql`replace(replace(${sql.ref(column)}, E'\\\\u0000', E'\\\\u0001'), E'\\\\ud', E'\\\\u0')::json`;
  return sql`strpos(lower(${json} ->> ${sql.lit(member)}), lower(${text})) > 0`;
}

export function bytesContain(dialect: Dialect, column: string, bytes: Uint8Array): Condition {
  return dialect === 'sqlite'
    ? sql`instr(${sql.ref(column)}, ${bytes}) > 0`
    : sql`position(${bytes}::bytea in ${sql.ref(column)}) > 0`;
}

/**
 * Equality, for a query that orders by `column` and then by the primary key. With `=`, PostgreSQL may scan the
 * primary key instead of the column's index, and filter out millions of rows.
 */
export function equalsByRange(column: string, value: string | RawBuilder<unknown>): Condition {
  return sql`${sql.ref(column)} between ${value} and ${value}`;
}
