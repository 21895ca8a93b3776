import { DataError, withLocation, stringifyJson } from '@yardmaster/formats';
import { TargetError } from '../../connector.ts';
import type { Column, QueryResult, Session } from '../driver.ts';
import { Bindings, MAX_PARAMETERS, type Table } from '../table.ts';
import { toParameter, toText } from '../values.ts';

export type Fields = Record<string, unknown>;

const MAX_ROWS = 1000;
/** Well below MySQL's smallest default packet. */
const MAX_CHARACTERS = 1_000_000;

/** Batches rows for one table into multi-row inserts. A missing field gets the column's default. */
export class Inserter {
  #names: string[] = [];
  #columns: Column[] = [];
  #rows: unknown[][] = [];
  #characterCount = 0;
  #firstRecordNumber = 0;
  #lastRecordNumber = 0;
  readonly #keys = new Set<string>();
  readonly #session: Session;
  readonly table: Table;
  readonly key: Column[];
  /** Runs before each statement, for rows that these refer to. */
  readonly #beforeFlush?: () => Promise<unknown>;

  constructor(session: Session, table: Table, key: Column[] = [], beforeFlush?: () => Promise<unknown>) {
    this.#session = session;
    this.table = table;
    this.key = key;
    this.#beforeFlush = beforeFlush;
    const isKey = (index: Column[]): boolean =>
      index.length === key.length && index.every((column) => key.includes(column));
    // The other databases reject this themselves. MySQL would insert the row again.
    if (key.length > 0 && table.driver.name === 'mysql' && !table.uniqueKeys.some(isKey)) {
      const names = key.map((column) => column.name).join(', ');
      throw new TargetError(`the table ${table.name} has no unique index on (${names}), which "key" needs`, {
        permanent: true,
      });
    }
  }

  /** `recordNumber` is the record's 1-based position in the output, for error messages. */
  async add(fields: Fields, recordNumber: number): Promise<void> {
    const names = Object.keys(fields);
    const sameFields = names.length === this.#names.length && names.every((name, index) => name === this.#names[index]);
    const isFull = this.#rows.length >= Math.min(MAX_ROWS, Math.floor(MAX_PARAMETERS / names.length));
    if (!sameFields || isFull || this.#characterCount > MAX_CHARACTERS) await this.flush();
    let row: unknown[];
    try {
      if (!sameFields || names.length === 0) this.#setColumns(names);
      row = names.map((name, index) => toParameter(fields[name], this.#columns[index]!, this.table.driver));
      if (this.key.length > 0) await this.#registerKey(row);
    } catch (error) {
      throw withLocation(error, { text: `record ${recordNumber}` });
    }
    if (this.#rows.push(row) === 1) this.#firstRecordNumber = recordNumber;
    this.#lastRecordNumber = recordNumber;
    for (const value of row)
      this.#characterCount += typeof value === 'string' || Buffer.isBuffer(value) ? value.length : 8;
  }

  async flush(returning = ''): Promise<QueryResult | undefined> {
    if (this.#rows.length === 0) return undefined;
    await this.#beforeFlush?.();
    const { table, key } = this;
    const bindings = new Bindings(table.driver);
    const tuples = this.#rows.map((row) => `(${row.map((param) => bindings.add(param)).join(',')})`);
    const others = this.#columns.filter((column) => !key.includes(column));
    const upsert =
      key.length > 0 ? table.driver.buildUpsertClause(table.quoteNames(key), table.quoteNames(others)) : '';
    this.#rows = [];
    this.#characterCount = 0;
    this.#keys.clear();
    const into = `insert into ${table.sql} (${table.quoteNames(this.#columns).join(', ')})`;
    try {
      return await this.#session.query(`${into} values ${tuples.join(',')} ${upsert} ${returning}`, bindings.params);
    } catch (error) {
      const records =
        this.#firstRecordNumber === this.#lastRecordNumber
          ? `record ${this.#firstRecordNumber}`
          : `records ${this.#firstRecordNumber} to ${this.#lastRecordNumber}`;
      throw withLocation(error, { text: `${records}, table ${table.name}` });
    }
  }

  #setColumns(names: string[]): void {
    if (names.length === 0) throw new DataError(`there is no field for the table ${this.table.name}`);
    this.#columns = names.map((name) => this.table.getColumn(name));
    this.#names = names;
  }

  /** PostgreSQL rejects an upsert with a duplicate key, so the later row starts a new statement, and overwrites. */
  async #registerKey(row: unknown[]): Promise<void> {
    const values = this.key.map((column) => {
      const value = row[this.#columns.indexOf(column)];
      if (value == null) throw new DataError(`the key column "${column.name}" has no value`);
      if (typeof value === 'bigint') return String(value);
      return Buffer.isBuffer(value) ? value.toString('hex') : toText(value);
    });
    const key = stringifyJson(values);
    if (this.#keys.has(key)) await this.flush();
    this.#keys.add(key);
  }
}
