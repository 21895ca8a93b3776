import { DataError } from '@yardmaster/formats';
import type { Column, Driver, Session } from './driver.ts';
import { toParameter } from './values.ts';

/** Below every database's limit for one statement, of which SQLite's 32,766 is the lowest. */
export const MAX_PARAMETERS = 30_000;

export const quoteTable = (name: string, driver: Driver): string =>
  name
    .split('.')
    .map((part) => driver.quote(part))
    .join('.');

/** A table or view as the database describes it. Only names found here reach a statement. */
export class Table {
  readonly sql: string;
  readonly #byName: Map<string, Column>;
  readonly name: string;
  readonly driver: Driver;
  readonly columns: Column[];
  readonly primaryKey: Column[];
  readonly uniqueKeys: Column[][];

  private constructor(name: string, driver: Driver, columns: Column[], primaryKey: Column[], uniqueKeys: Column[][]) {
    this.name = name;
    this.driver = driver;
    this.columns = columns;
    this.primaryKey = primaryKey;
    this.uniqueKeys = uniqueKeys;
    this.sql = quoteTable(name, driver);
    this.#byName = new Map(columns.map((column) => [column.name, column]));
  }

  static async describe(session: Session, name: string): Promise<Table> {
    const { driver } = session;
    const { columns } = await session.query(`select * from ${quoteTable(name, driver)} where 1 = 0`);
    const { rows } = await session.query(...driver.buildUniqueKeysQuery(name.split('.')));
    const findColumns = (keyRows: unknown[][]): Column[] =>
      keyRows.flatMap((row) => columns.filter(({ name }) => name === row[1]));
    const indexes = [...new Set(rows.map((row) => row[0]))];
    const unique = indexes.map((index) => findColumns(rows.filter((row) => row[0] === index)));
    return new Table(name, driver, columns, findColumns(rows.filter((row) => row[2])), unique);
  }

  /**
   * Matches `name` case-insensitively, unless two columns differ only in case. Throws a `DataError` if none matches.
   */
  getColumn(name: string): Column {
    const exact = this.#byName.get(name);
    if (exact) return exact;
    const [match, other] = this.columns.filter((column) => column.name.toLowerCase() === name.toLowerCase());
    if (match && !other) return match;
    const known = [...this.#byName.keys()].join(', ');
    throw new DataError(`the table ${this.name} has no column ${JSON.stringify(name)}; it has ${known}`);
  }

  quoteNames(columns: Column[]): string[] {
    return columns.map((column) => this.driver.quote(column.name));
  }

  /** Returns a function that extracts the values of `columns` from a full row. */
  createProjection(columns: Column[]): (row: unknown[]) => unknown[] {
    const indexes = columns.map((column) => this.columns.indexOf(column));
    return (row) => indexes.map((index) => row[index]);
  }
}

/** The parameters of one statement. Values must be bound in the order in which the statement's text has them. */
export class Bindings {
  readonly params: unknown[] = [];
  readonly #driver: Driver;

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  /** Appends the already converted `param`, and returns its placeholder. */
  add(param: unknown): string {
    return this.#driver.placeholder(this.params.push(param));
  }

  bind(value: unknown, column: Column): string {
    return this.add(toParameter(value, column, this.#driver));
  }

  /** The condition that `columns` hold one of these tuples. */
  buildInCondition(columns: Column[], tuples: unknown[][]): string {
    const names = columns.map((column) => this.#driver.quote(column.name));
    const list = tuples.map((tuple) => columns.map((column, index) => this.bind(tuple[index], column)).join(', '));
    if (columns.length === 1) return `${names[0]} in (${list.join(', ')})`;
    return `(${names.join(', ')}) in (${this.#driver.name === 'sqlite' ? 'values ' : ''}(${list.join('), (')}))`;
  }
}

export function* splitIntoBatches<T>(items: T[], size: number): Generator<T[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}
