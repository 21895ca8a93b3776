import { isJobId } from '@yardmaster/protocol';
import { sql, type RawBuilder } from 'kysely';
import type { Database } from '../database/database.ts';
import { matchesJobId } from '../jobs/job-store.ts';
import { matchesQuery, type JobQuery, type RunningJobs } from './conditions.ts';
import type { Condition } from '../database/conditions.ts';
import { findSequenceRange, type SequenceRange } from './time-bounds.ts';
import { createListScan, planIndexScans, type IndexScan } from './index-scans.ts';

/** Each slice is a separate query, so that other readers are not starved and SQLite can checkpoint its log. */
const SLICE_ROWS = 5000;
const TEXT_SLICE_ROWS = 2000;
/** Slices faster than this double in size, up to `MAX_SLICE_GROWTH` times the first. */
const FAST_SLICE_MS = 12;
const MAX_SLICE_GROWTH = 8;

export interface SearchOptions {
  limit: number;
  /** The `next` of the search that this one continues. */
  cursor?: number;
  /** No further slice is started after this long. */
  budgetMs: number;
  oldestFirst?: boolean;
}

export interface SearchResult {
  numbers: number[];
  /** The last sequence number examined, if more matches may follow. */
  next: number | undefined;
}

function getSortKey({ unordered }: IndexScan): RawBuilder<number> {
  return unordered ? sql`seq + 0` : sql`seq`;
}

function buildRangeClause(scan: IndexScan, { low, high }: SequenceRange): RawBuilder<unknown> {
  return sql`from ${sql.table(scan.table)} where ${scan.where} and ${getSortKey(scan)} between ${Math.max(low, scan.low ?? low)} and ${high}`;
}

/** Finds jobs by scanning the most selective index in slices, and filtering each row by `query`. */
export async function searchJobs(
  database: Database,
  query: JobQuery,
  running: RunningJobs,
  { limit, cursor, budgetMs, oldestFirst }: SearchOptions,
): Promise<SearchResult> {
  const deadline = performance.now() + budgetMs;
  const { reader, dialect } = database;
  const step = oldestFirst ? 1 : -1;
  const buildOrderClause = (scan: IndexScan) => sql`order by ${getSortKey(scan)} ${oldestFirst ? sql`asc` : sql`desc`}`;
  const [near, far] = oldestFirst ? (['low', 'high'] as const) : (['high', 'low'] as const);
  const sortUnique = (numbers: number[]) => [...new Set(numbers)].sort((a, b) => (a - b) * step);
  async function selectSequenceNumbers(parts: RawBuilder<unknown>[]): Promise<number[]> {
    const subqueries = parts.map(
      (part, index) => sql`select seq from (select seq ${part}) as ${sql.id(`walk${index}`)}`,
    );
    const { rows } = await sql<{ seq: number }>`${sql.join(subqueries, sql` union all `)}`.execute(reader);
    return sortUnique(rows.map(({ seq }) => seq));
  }
  function findMatches(
    scans: IndexScan[],
    range: SequenceRange,
    condition: Condition,
    maxCount: number,
  ): Promise<number[]> {
    return selectSequenceNumbers(
      scans.map((scan) => {
        const probe = sql`(select 1 from job where job.seq = ${sql.ref(`${scan.table}.seq`)} and ${condition}) is not null`;
        return sql`${buildRangeClause(scan, range)} and ${scan.table === 'job' ? condition : probe} ${buildOrderClause(scan)} limit ${maxCount}`;
      }),
    );
  }

  const [scans, range, idMatch] = await Promise.all([
    planIndexScans(database, query, running),
    getSearchRange(database, query),
    findSequenceNumber(database, query.text),
  ]);
  const numbers: number[] = [];
  if (cursor !== undefined) {
    range[near] = (oldestFirst ? Math.max : Math.min)(range[near], cursor + step);
  } else if (idMatch !== undefined) {
    // A job whose id equals `query.text` is listed first, regardless of its age.
    const conditionWithoutText = matchesQuery(dialect, { ...query, text: undefined }, running);
    numbers.push(...(await findMatches([createListScan(database, [idMatch])], range, conditionWithoutText, 1)));
  }

  const condition: Condition = sql`${matchesQuery(dialect, query, running)} and job.seq + 0 <> ${idMatch ?? 0}`;
  const firstRows = Math.ceil((query.deep && query.text !== undefined ? TEXT_SLICE_ROWS : SLICE_ROWS) / scans.length);
  let sliceRows = firstRows;
  while (scans.length > 0 && range.low <= range.high) {
    const startedAt = performance.now();
    const ends = await selectSequenceNumbers(
      scans.map((scan) => sql`${buildRangeClause(scan, range)} ${buildOrderClause(scan)} limit 1 offset ${sliceRows}`),
    );
    const end = ends[0] ?? range[far];
    const remainingCount = limit - numbers.length;
    const found = await findMatches(scans, { ...range, [far]: end }, condition, remainingCount + 1);
    numbers.push(...found.slice(0, remainingCount));
    if (found.length > remainingCount) return { numbers, next: found[remainingCount]! - step };
    range[near] = end + step;
    const isFast = performance.now() - startedAt < FAST_SLICE_MS;
    sliceRows = isFast
      ? Math.min(sliceRows * 2, firstRows * MAX_SLICE_GROWTH)
      : Math.max(Math.ceil(sliceRows / 2), firstRows);
    if (range.low <= range.high && performance.now() > deadline) return { numbers, next: end };
  }
  return { numbers, next: undefined };
}

async function getSearchRange({ reader }: Database, { from, to, status }: JobQuery): Promise<SequenceRange> {
  // No job above the last outcome has succeeded, so the backlog need not be scanned.
  const table = sql.table(status === 'succeeded' ? 'outcome' : 'job');
  const all = await reader
    .selectNoFrom([
      sql<number>`coalesce((select min(seq) from ${table}), 1)`.as('low'),
      sql<number>`coalesce((select max(seq) from ${table}), 0)`.as('high'),
    ])
    .executeTakeFirstOrThrow();
  return findSequenceRange(reader, all, from, to);
}

export async function findSequenceNumber({ reader }: Database, id: string | undefined): Promise<number | undefined> {
  if (id === undefined || !isJobId(id)) return undefined;
  return (await reader.selectFrom('job').select('seq').where(matchesJobId(id)).executeTakeFirst())?.seq;
}
