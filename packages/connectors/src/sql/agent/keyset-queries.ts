import type { Column, QueryResult, Session } from '../driver.ts';
import { Bindings, type Table } from '../table.ts';

/** The values of the cursor's columns in one row, or of the first of them alone. */
export type Key = unknown[];

export interface Range {
  after?: Key | undefined;
  /** A second lower bound. */
  lowWatermark?: Key | undefined;
  upTo?: Key | undefined;
}

/** Reads a table in the order of its cursor. Only the database compares keys, since only it knows the collation. */
export class KeysetQueries {
  readonly #names: string[];
  readonly #query: Session['query'];
  readonly #table: Table;
  private readonly columns: Column[];
  readonly #where;

  constructor(query: Session['query'], table: Table, columns: Column[], where = '1 = 1') {
    this.#query = query;
    this.#table = table;
    this.columns = columns;
    this.#where = where;
    this.#names = table.quoteNames(columns);
  }

  readRows(range: Range, limit: number): Promise<QueryResult> {
    return this.#readPage(this.#table.quoteNames(this.#table.columns), range, limit);
  }

  async readKeys(range: Range, limit: number): Promise<Key[]> {
    return (await this.#readPage(this.#names, range, limit)).rows;
  }

  async readLastKey(range: Range): Promise<Key | undefined> {
    const bindings = new Bindings(this.#table.driver);
    const sql = this.#buildSelect(bindings, this.#names, range, `${this.#names.join(' desc, ')} desc limit 1`);
    return (await this.#query(sql, bindings.params)).rows[0];
  }

  async hasNulls(): Promise<boolean> {
    const nulls = this.#names.map((name) => `${name} is null`).join(' or ');
    return (
      (await this.#query(`select 1 from ${this.#table.sql} where (${this.#where}\n) and (${nulls}) limit 1`)).rows
        .length > 0
    );
  }

  /**
   * Between two bounds that its statistics do not cover, PostgreSQL expects few rows, and would read and sort them all
   * for each page. So there the upper bound is applied after the limit.
   */
  #readPage(names: string[], { upTo, ...lower }: Range, limit: number): Promise<QueryResult> {
    const bindings = new Bindings(this.#table.driver);
    const order = this.#names.join(', ');
    const filtersAfterLimit = upTo && this.#table.driver.name === 'postgres';
    const page = this.#buildSelect(
      bindings,
      names,
      filtersAfterLimit ? lower : { ...lower, upTo },
      `${order} limit ${limit}`,
    );
    const sql = filtersAfterLimit
      ? `select * from (${page}) as page where ${this.#buildComparison(bindings, upTo, '<=')} order by ${order}`
      : page;
    return this.#query(sql, bindings.params);
  }

  #buildSelect(bindings: Bindings, names: string[], { after, lowWatermark, upTo }: Range, order: string): string {
    const conditions = [`(${this.#where}\n)`, ...this.#names.map((name) => `${name} is not null`)];
    for (const key of [after, lowWatermark]) if (key) conditions.push(this.#buildComparison(bindings, key, '>'));
    if (upTo) conditions.push(this.#buildComparison(bindings, upTo, '<='));
    return `select ${names.join(', ')} from ${this.#table.sql} where ${conditions.join(' and ')} order by ${order}`;
  }

  #buildComparison(bindings: Bindings, key: Key, operator: '>' | '<='): string {
    const bind = (index: number): string => bindings.bind(key[index], this.columns[index]!);
    if (this.#table.driver.name !== 'mysql') {
      return `(${this.#names.slice(0, key.length).join(', ')}) ${operator} (${key.map((_, index) => bind(index)).join(', ')})`;
    }
    // MySQL uses no index to compare rows.
    const buildComparison = (index: number): string => {
      const name = this.#names[index];
      if (index === key.length - 1) return `${name} ${operator} ${bind(index)}`;
      return `(${name} ${operator[0]} ${bind(index)} or ${name} = ${bind(index)} and ${buildComparison(index + 1)})`;
    };
    return buildComparison(0);
  }
}
