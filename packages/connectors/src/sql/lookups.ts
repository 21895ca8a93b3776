import { stringifyJson } from '@yardmaster/formats';
import type { SqlConnection } from './connection-options.ts';
import { Database } from './database.ts';
import { compileNamedStatement } from './statement.ts';
import { toUntypedParameter, toRecords } from './values.ts';

export interface LookupResult {
  columns: string[];
  records: Record<string, unknown>[];
}

const MAX_CACHED_ROWS = 50_000;
const IDLE_TIMEOUT_MS = 30_000;

/** Results by parameters. Cleared entirely above `MAX_CACHED_ROWS` or after `ttlMs`, so entries need no metadata. */
class LookupCache {
  readonly #results = new Map<string, LookupResult>();
  #rowCount = 0;
  #createdAt = performance.now();
  readonly #ttlMs;

  constructor(ttlMs = Infinity) {
    this.#ttlMs = ttlMs;
  }

  get(key: string): LookupResult | undefined {
    if (this.#rowCount > MAX_CACHED_ROWS || performance.now() - this.#createdAt > this.#ttlMs) {
      this.#results.clear();
      this.#rowCount = 0;
      this.#createdAt = performance.now();
    }
    return this.#results.get(key);
  }

  add(key: string, result: LookupResult): LookupResult {
    this.#results.set(key, result);
    this.#rowCount += 1 + result.records.length;
    return result;
  }
}

/** One lookup step's query and connection pool. A step has no close hook, so connections close when idle. */
export class Lookups {
  /** The name behind each of the query's parameters. */
  readonly names: string[];
  readonly #sql: string;
  readonly #database: Database;
  readonly #sharedCache: LookupCache | undefined;
  readonly #idleTimer: NodeJS.Timeout;

  constructor(
    connection: SqlConnection,
    filesRoot: string | undefined,
    { query, cache }: { query: string; cache?: number },
  ) {
    const database = (this.#database = new Database(connection, filesRoot));
    ({ sql: this.#sql, names: this.names } = compileNamedStatement(query, database.driver));
    this.#sharedCache = cache ? new LookupCache(cache) : undefined;
    this.#idleTimer = setTimeout(() => database.closeIdle(), IDLE_TIMEOUT_MS).unref();
  }

  createJobLookup(): (values: unknown[]) => Promise<LookupResult> {
    const results = this.#sharedCache ?? new LookupCache();
    return async (values) => {
      const key = stringifyJson(values);
      return results.get(key) ?? results.add(key, await this.#runQuery(values));
    };
  }

  async #runQuery(values: unknown[]): Promise<LookupResult> {
    try {
      const result = await this.#database.use(undefined, (session) =>
        session.query(this.#sql, values.map(toUntypedParameter)),
      );
      return { columns: result.columns.map(({ name }) => name), records: toRecords(result) };
    } finally {
      this.#idleTimer.refresh();
    }
  }
}
