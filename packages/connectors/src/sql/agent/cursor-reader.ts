import { stringifyJson } from '@yardmaster/formats';
import type { AgentContext } from '../../connector.ts';
import type { Database } from '../database.ts';
import { Table } from '../table.ts';
import { toIsoTime } from '../times.ts';
import { serializeRows } from '../values.ts';
import { type Key, KeysetQueries, type Range } from './keyset-queries.ts';
import { type AgentOptions, getInputInfo } from './options.ts';
import { CursorProgress, type HighWatermarkSample } from './progress.ts';

/** Bounds the size of the cursor that is saved with each job. */
const MAX_TRACKED_RUNS = 20_000;
const KEYS_PER_QUERY = 5000;
const BACKLOG_ROWS = 2000;
/** Limits the lookback scans for late rows to a tenth of the time. */
const LOOKBACK_DELAY_FACTOR = 10;

/**
 * Reads new rows immediately and tracks their keys, to detect a row that commits late between them. Once a high
 * watermark sample is `late` old, the rows up to it are scanned a last time and their keys are dropped. At
 * `MAX_TRACKED_RUNS`, newer rows wait for that last scan, which tracks no keys: a burst delays rows, but loses none.
 */
export class CursorReader {
  /** The last key that this process has read. Only `progress` is saved. */
  #position: Key | undefined;
  #nextLookbackAt = 0;
  #hasNulls = false;
  #hasStarted = false;
  private readonly options: AgentOptions;
  private readonly context: AgentContext;
  private readonly queries: KeysetQueries;
  readonly #getKey: (row: unknown[]) => Key;
  private readonly progress: CursorProgress;

  private constructor(
    options: AgentOptions,
    context: AgentContext,
    queries: KeysetQueries,
    getKey: (row: unknown[]) => Key,
    progress: CursorProgress,
  ) {
    this.options = options;
    this.context = context;
    this.queries = queries;
    this.#getKey = getKey;
    this.progress = progress;
  }

  static async open(database: Database, options: AgentOptions, context: AgentContext): Promise<CursorReader> {
    const table = await database.use(context.signal, (session) => Table.describe(session, options.table!));
    // The primary key breaks ties.
    const columns = [...new Set([...options.cursor!.map((name) => table.getColumn(name)), ...table.primaryKey])];
    const queries = new KeysetQueries(
      (sql, params) => database.use(context.signal, (session) => session.query(sql, params)),
      table,
      columns,
      options.where,
    );
    const progress = new CursorProgress(
      [table.name, ...columns.map(({ name }) => name)].join(),
      await context.loadCursor(),
    );
    if (progress.isNew && options.start === 'end') {
      progress.lowWatermark = await queries.readLastKey({});
      await context.saveCursor(progress.serialize());
    }
    return new CursorReader(options, context, queries, table.createProjection(columns), progress);
  }

  async poll(): Promise<void> {
    const { progress, options, context } = this;
    const now = context.now();
    for (const sample of progress.samples.filter(({ at }) => at + options.late <= now)) {
      await this.#read({ after: progress.lowWatermark, upTo: sample.head }, true);
      progress.removeSample(sample);
    }
    const samples = await this.#sampleHighWatermarks();
    if (!this.#hasStarted && samples[0]) await this.#readBacklog(samples[0].head);
    this.#hasStarted = true;

    const isLookback = performance.now() >= this.#nextLookbackAt;
    const startedAt = performance.now();
    let after = isLookback ? progress.lowWatermark : this.#position;
    // The low watermark may have advanced past `#position`.
    const lowWatermark = isLookback ? undefined : progress.lowWatermark;
    for (const sample of samples) {
      after = await this.#read({ after, lowWatermark, upTo: sample.head }, isLookback, sample);
      // Future-dated rows must not advance `#position` past rows that have yet to be inserted.
      if (sample.at <= context.now()) this.#position = after;
    }
    if (isLookback) {
      this.#hasNulls = await this.queries.hasNulls();
      this.#nextLookbackAt =
        performance.now() + Math.min((performance.now() - startedAt) * LOOKBACK_DELAY_FACTOR, options.late / 2);
    }
    context.problem(this.#getErrorMessage());
  }

  #getErrorMessage(): string | null {
    const { table, late } = this.options;
    if (this.#hasNulls)
      return `Some rows of ${table} have NULL in a cursor column, and cannot be read until they have a value`;
    if (this.progress.submittedKeys.size < MAX_TRACKED_RUNS) return null;
    return `${table} changes so fast that its newest rows wait up to ${late / 1000} seconds ("late") to be read`;
  }

  /** Samples the highest key. Future-dated rows get a separate sample, which expires relative to their timestamp. */
  async #sampleHighWatermarks(): Promise<HighWatermarkSample[]> {
    const { progress, queries } = this;
    const head = await queries.readLastKey({ after: progress.lowWatermark });
    if (!head) return [];
    const time = parseKeyTime(head);
    const present = this.context.now();
    if (!time || time.ms <= present) return [progress.addSample(head, present)];
    const current = await queries.readLastKey({ after: progress.lowWatermark, upTo: time.createKey(present) });
    const futureSample = progress.addSample(head, time.ms);
    return current ? [progress.addSample(current, present), futureSample] : [futureSample];
  }

  /** No row can still commit more than `late` before `head`, so a large backlog is read without tracking its keys. */
  async #readBacklog(head: Key): Promise<void> {
    const time = parseKeyTime(head);
    if (!time) return;
    const range = {
      after: this.progress.lowWatermark,
      upTo: time.createKey(Math.min(time.ms, this.context.now()) - this.options.late - 1000),
    };
    if ((await this.queries.readKeys(range, BACKLOG_ROWS)).length === BACKLOG_ROWS) await this.#read(range, false);
  }

  /**
   * Submits the rows in a range that have no job, and returns the last key read. Their keys are tracked under `sample`;
   * without one, the low watermark advances. With `isKeyOnlyScan` it reads only keys until one is new.
   */
  async #read(
    { after, ...bounds }: Range,
    isKeyOnlyScan: boolean,
    sample?: HighWatermarkSample,
  ): Promise<Key | undefined> {
    const { progress, options } = this;
    const advanceTo = (key: Key | undefined): void => {
      after = key ?? after;
      if (!sample) progress.lowWatermark = after;
    };
    while (!sample || progress.submittedKeys.size < MAX_TRACKED_RUNS) {
      if (isKeyOnlyScan && progress.submittedKeys.size > 0) {
        const keys = await this.queries.readKeys({ after, ...bounds }, KEYS_PER_QUERY);
        const firstNewIndex = keys.findIndex((key) => !progress.submittedKeys.has(key));
        advanceTo(firstNewIndex < 0 ? keys.at(-1) : keys[firstNewIndex - 1]);
        if (firstNewIndex < 0 && keys.length < KEYS_PER_QUERY) break;
        if (firstNewIndex < 0) continue;
      }
      // One row more shows whether the batch would end between two equal keys.
      const { columns, rows } = await this.queries.readRows({ after, ...bounds }, options.batch + 1);
      const keys = rows.map(this.#getKey);
      this.#assertUniqueKeys(keys);
      const page = rows.slice(0, options.batch);
      const newRows = page.filter((_, index) => !progress.submittedKeys.has(keys[index]!));
      advanceTo(keys[page.length - 1]);
      if (sample) for (const row of newRows) progress.submittedKeys.add(this.#getKey(row), sample.id);
      if (newRows.length > 0) {
        await this.context.submit({
          body: serializeRows({ columns, rows: newRows }),
          info: getInputInfo(options),
          cursor: progress.serialize(),
        });
      }
      if (rows.length === page.length) break;
      isKeyOnlyScan = newRows.length < page.length;
    }
    return after;
  }

  #assertUniqueKeys(keys: Key[]): void {
    const isEqual = (a: unknown, b: unknown): boolean =>
      a === b || (a instanceof Object && stringifyJson(a) === stringifyJson(b));
    const duplicate = keys.find(
      (key, index) => index > 0 && key.every((value, columnIndex) => isEqual(value, keys[index - 1]![columnIndex])),
    );
    if (!duplicate) return;
    throw new Error(
      `Two rows of ${this.options.table} have the cursor ${stringifyJson(duplicate)}; add a unique column to "cursor"`,
    );
  }
}

/** Parses a key's leading timestamp, if any. `createKey` keeps the column's format, since SQLite compares text. */
function parseKeyTime([first]: Key): { ms: number; createKey(ms: number): Key } | undefined {
  if (typeof first !== 'string') return undefined;
  const iso = toIsoTime(first);
  const isUtc = first.endsWith('Z');
  const ms = Date.parse(isUtc ? iso! : `${iso}Z`);
  if (Number.isNaN(ms)) return undefined;
  return {
    ms,
    createKey: (at) => [
      new Date(at)
        .toISOString()
        .slice(0, isUtc ? 24 : 23)
        .replace('T', first[10]!),
    ],
  };
}
