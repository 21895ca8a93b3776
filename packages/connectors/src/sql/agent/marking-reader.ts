import { createHash } from 'node:crypto';
import { stringifyJson } from '@yardmaster/formats';
import type { AgentContext } from '../../connector.ts';
import type { Database } from '../database.ts';
import type { Column, Session } from '../driver.ts';
import { Bindings, splitIntoBatches, Table } from '../table.ts';
import { serializeRows } from '../values.ts';
import { type AgentOptions, getInputInfo } from './options.ts';

const KEYS_PER_STATEMENT = 1000;

const hashRow = (row: unknown[]): string =>
  createHash('sha256').update(stringifyJson(row)).digest('base64').slice(0, 16);

/**
 * Takes the rows that match `where`, and marks or deletes them. They stay locked from the read until the job is stored,
 * so no change in between is lost. The job's cursor holds their digests, in case the mark is never committed.
 */
export class MarkingReader {
  #hasSavedCursor: boolean;
  private readonly database: Database;
  private readonly options: AgentOptions;
  private readonly context: AgentContext;
  private readonly table: Table;
  private readonly key: Column[];
  /** The hashes of rows that have a job, but whose mark may not be committed. */
  private readonly unmarked: Set<string>;

  private constructor(
    database: Database,
    options: AgentOptions,
    context: AgentContext,
    table: Table,
    key: Column[],
    unmarked: Set<string>,
  ) {
    this.database = database;
    this.options = options;
    this.context = context;
    this.table = table;
    this.key = key;
    this.unmarked = unmarked;
    this.#hasSavedCursor = unmarked.size > 0;
  }

  static async open(database: Database, options: AgentOptions, context: AgentContext): Promise<MarkingReader> {
    const table = await database.use(context.signal, (session) => Table.describe(session, options.table!));
    const key = options.key?.map((name) => table.getColumn(name)) ?? table.primaryKey;
    if (key.length === 0)
      throw new Error(`${table.name} has no primary key; name the columns that identify a row in "key"`);
    const { unmarked = [] } = ((await context.loadCursor()) ?? {}) as { unmarked?: string[] };
    return new MarkingReader(database, options, context, table, key, new Set(unmarked));
  }

  async poll(): Promise<void> {
    const { database, context } = this;
    const existsQuery = `select 1 from ${this.table.sql} where ${this.#getCondition()} limit 1`;
    // An idle poll takes no lock.
    let hasMore = (await database.use(context.signal, (session) => session.query(existsQuery))).rows.length > 0;
    while (hasMore) hasMore = await database.transaction(context.signal, (session) => this.#ingestBatch(session));
    this.unmarked.clear();
    if (this.#hasSavedCursor) await context.saveCursor({});
    this.#hasSavedCursor = false;
    context.problem(null);
  }

  #getCondition(): string {
    return `(${this.options.where ?? '1 = 1'}\n)`;
  }

  async #ingestBatch(session: Session): Promise<boolean> {
    const { table, options, unmarked } = this;
    const order = `order by ${table.quoteNames(this.key).join(', ')} limit ${options.batch} ${table.driver.forUpdate}`;
    const { columns, rows } = await session.query(
      `select ${table.quoteNames(table.columns).join(', ')} from ${table.sql} where ${this.#getCondition()} ${order}`,
    );
    for (const keys of splitIntoBatches(rows.map(table.createProjection(this.key)), KEYS_PER_STATEMENT))
      await this.#markRows(session, keys);
    const digests = rows.map(hashRow);
    const newRows = rows.filter((_, index) => !unmarked.has(digests[index]!));
    if (newRows.length > 0) {
      this.#hasSavedCursor = true;
      const cursor = { unmarked: [...new Set([...unmarked, ...digests])] };
      await this.context.submit({
        body: serializeRows({ columns, rows: newRows }),
        info: getInputInfo(options),
        cursor,
      });
    }
    for (const digest of digests) unmarked.delete(digest);
    return rows.length === options.batch;
  }

  async #markRows(session: Session, keys: unknown[][]): Promise<void> {
    const { table, options } = this;
    const bindings = new Bindings(table.driver);
    const where = `where ${this.#getCondition()} and ${bindings.buildInCondition(this.key, keys)}`;
    const change = options.mark ? `update ${table.sql} set ${options.mark}\n` : `delete from ${table.sql}`;
    const { changed } = await session.query(`${change} ${where}`, bindings.params);
    if (changed !== keys.length) {
      throw new Error(
        `The keys of ${keys.length} rows of ${table.name} match ${changed}; "key" must be unique and never NULL`,
      );
    }
    if (
      options.mark &&
      (await session.query(`select 1 from ${table.sql} ${where} limit 1`, bindings.params)).rows.length > 0
    ) {
      throw new Error(`Rows of ${table.name} still match "where" after "mark", so they would be read again and again`);
    }
  }
}
