import type { Database } from '../database/database.ts';
import type { JobQuery, RunningJobs } from './conditions.ts';
import { searchJobs, type SearchResult, type SearchOptions } from './search.ts';

/** Added to a cursor while the search is in its business key phase. It exceeds every sequence number. */
const KEY_PHASE_CURSOR_OFFSET = 2 ** 52;

/** Looks `query.text` up in the business key index first, and then runs the slow text search. */
export async function searchBusinessKeysFirst(
  database: Database,
  query: JobQuery,
  running: RunningJobs,
  options: SearchOptions,
): Promise<SearchResult> {
  const { text, deep, key } = query;
  const { cursor, limit, oldestFirst } = options;
  if (text === undefined || !deep || key || oldestFirst) return searchJobs(database, query, running, options);
  const textQuery = { ...query, withoutKey: text };
  if (cursor !== undefined && cursor < KEY_PHASE_CURSOR_OFFSET)
    return searchJobs(database, textQuery, running, options);

  const { numbers, next } = await searchJobs(database, { ...query, text: undefined, key: { value: text } }, running, {
    ...options,
    cursor: cursor === undefined ? undefined : cursor - KEY_PHASE_CURSOR_OFFSET,
  });
  if (next !== undefined || numbers.length === limit) return { numbers, next: KEY_PHASE_CURSOR_OFFSET + (next ?? 0) };
  const rest = await searchJobs(database, textQuery, running, {
    ...options,
    cursor: undefined,
    limit: limit - numbers.length,
  });
  return { numbers: [...numbers, ...rest.numbers], next: rest.next };
}
