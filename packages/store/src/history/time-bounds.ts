import { sql, type RawBuilder } from 'kysely';
import type { Sql } from '../database/database.ts';
import { MAX_SEQUENCE_SKEW_MS } from '../jobs/sequence-allocator.ts';

/** An inclusive range of sequence numbers. */
export interface SequenceRange {
  low: number;
  high: number;
}

const PROBE_COUNT = 16;
const ROWS_PER_PROBE = 32;
const BISECTION_TOLERANCE = 2000;
/** A job that ran together with its parent has its start as `created_at`, but gets its `seq` later, at the commit. */
const MAX_SEQUENCE_LAG = 10_000;

/** Finds the sequence number at which `isEarly` becomes false. Each query has many probes, to save round trips. */
async function bisect(
  reader: Sql,
  { low, high }: SequenceRange,
  time: RawBuilder<number>,
  isEarly: (time: number | null) => boolean,
  from: 'low' | 'high',
): Promise<number> {
  while (high - low > BISECTION_TOLERANCE) {
    const probePoints = Array.from(
      { length: PROBE_COUNT },
      (_, index) => low + Math.floor(((high - low) * (index + 1)) / (PROBE_COUNT + 1)),
    );
    // Each probe reads away from the side that it may exclude, so a gap in the sequence cannot cause a wrong bound.
    const probes = probePoints.map((probePoint, index) => {
      const side =
        from === 'low' ? sql`seq >= ${probePoint} order by seq` : sql`seq <= ${probePoint} order by seq desc`;
      const rows = sql`select root, created_at from job where ${side} limit ${sql.lit(ROWS_PER_PROBE)}`;
      return sql<number | null>`(select ${time} from (${rows}) as near)`.as(`at${index}`);
    });
    const early = Object.values(await reader.selectNoFrom(probes).executeTakeFirstOrThrow()).map(isEarly);
    const boundaryIndex = from === 'low' ? early.lastIndexOf(true) + 1 : [...early, false].indexOf(false);
    [low, high] = [probePoints[boundaryIndex - 1] ?? low, probePoints[boundaryIndex] ?? high];
  }
  return from === 'low' ? low : high;
}

/** Bounds the sequence numbers of jobs created between `from` and `to`. They follow time, so no index is needed. */
export async function findSequenceRange(
  reader: Sql,
  fullRange: SequenceRange,
  from: number | undefined,
  to: number | undefined,
): Promise<SequenceRange> {
  const rootTime = sql<number>`min(case when root is null then created_at end)`;
  const anyTime = sql<number>`max(created_at)`;
  const [low, high] = await Promise.all([
    from === undefined
      ? fullRange.low
      : bisect(reader, fullRange, rootTime, (createdAt) => (createdAt ?? from) < from - MAX_SEQUENCE_SKEW_MS, 'low'),
    to === undefined
      ? fullRange.high
      : bisect(reader, fullRange, anyTime, (createdAt) => (createdAt ?? to) < to + MAX_SEQUENCE_SKEW_MS, 'high'),
  ]);
  return { low, high: Math.min(fullRange.high, high + MAX_SEQUENCE_LAG) };
}
