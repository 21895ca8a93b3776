import { DataError, withLocation, stringifyJson } from '@yardmaster/formats';
import type { Column, Session } from '../driver.ts';
import { Bindings, type Table } from '../table.ts';
import { type Fields, Inserter } from './inserter.ts';
import type { ResponseOptions } from './options.ts';
import { forEachRecord, getColumnValue, toFields } from './records.ts';

interface LineTable {
  from: string;
  inserter: Inserter;
  /** The linking columns of the lines' table, and the header's columns that fill them. */
  linkColumns: Column[];
  header: Column[];
}

const DELETE_BATCH_SIZE = 500;

/** Writes records into a table, and their lists into the tables of their lines, inside the caller's transaction. */
export class TableWriter {
  readonly #header: Inserter;
  readonly #lines: LineTable[];
  readonly #linked: Column[];
  private readonly session: Session;
  private readonly table: Table;

  constructor(session: Session, options: ResponseOptions, table: Table, lineTables: Table[]) {
    this.session = session;
    this.table = table;
    const header = (this.#header = new Inserter(
      session,
      table,
      options.key?.map((name) => table.getColumn(name)),
    ));
    this.#lines = (options.lines ?? []).map(({ from, link }, index) => ({
      from,
      inserter: new Inserter(session, lineTables[index]!, [], () => header.flush()),
      linkColumns: Object.keys(link).map((name) => lineTables[index]!.getColumn(name)),
      header: Object.values(link).map((name) => table.getColumn(name)),
    }));
    this.#linked = [...new Set(this.#lines.flatMap((lines) => lines.header))];
  }

  /** Deletes every row, or those that agree with some record in the named columns. */
  async clear(scope: true | string[], records: AsyncIterable<unknown[]>): Promise<void> {
    // Two concurrent reloads would each miss the other's new rows, and both sets would stay.
    if (this.table.driver.name === 'postgres')
      await this.session.query(`lock table ${this.table.sql} in share row exclusive mode`);
    if (scope === true) return this.#delete(() => '1 = 1');
    const columns = scope.map((name) => this.table.getColumn(name));
    const tuples = new Map<string, unknown[]>();
    const flush = async (): Promise<void> => {
      if (tuples.size > 0) await this.#delete((bindings) => bindings.buildInCondition(columns, [...tuples.values()]));
      tuples.clear();
    };
    await forEachRecord(records, async (fields, recordNumber) => {
      const tuple = columns.map((column) => getColumnValue(fields, column));
      const empty = columns.find((_, index) => tuple[index] == null);
      if (empty) throw new DataError(`"replace" needs a value for "${empty.name}"`, { text: `record ${recordNumber}` });
      if (tuples.set(stringifyJson(tuple), tuple).size >= DELETE_BATCH_SIZE) await flush();
    });
    await flush();
  }

  /** Returns the record count. `finish` flushes the remaining rows. */
  add(records: AsyncIterable<unknown[]>): Promise<number> {
    return forEachRecord(records, (fields, recordNumber) =>
      this.#lines.length === 0
        ? this.#header.add(fields, recordNumber)
        : this.#addWithLines(fields, recordNumber).catch((error: unknown) =>
            Promise.reject(withLocation(error, { text: `record ${recordNumber}` })),
          ),
    );
  }

  async finish(): Promise<void> {
    await this.#header.flush();
    for (const { inserter } of this.#lines) await inserter.flush();
  }

  async #delete(condition: (bindings: Bindings) => string): Promise<void> {
    const { table, session } = this;
    const bindings = new Bindings(table.driver);
    const rows = `from ${table.sql} where ${condition(bindings)}`;
    for (const { inserter, linkColumns, header } of this.#lines) {
      const linked = `(${inserter.table.quoteNames(linkColumns).join(', ')}) in (select ${table.quoteNames(header).join(', ')} ${rows})`;
      await session.query(`delete from ${inserter.table.sql} where ${linked}`, bindings.params);
    }
    await session.query(`delete ${rows}`, bindings.params);
  }

  async #addWithLines(record: Fields, recordNumber: number): Promise<void> {
    const fields = { ...record };
    for (const { from } of this.#lines) {
      if (!Object.hasOwn(record, from))
        throw new DataError(`there is no field "${from}"; for no lines, give an empty list`);
      delete fields[from];
    }
    const links = await this.#addHeader(fields, recordNumber);
    for (const { from, inserter, linkColumns, header } of this.#lines) {
      const values = header.map((column) => links[this.#linked.indexOf(column)]);
      if (this.#header.key.length > 0) {
        // An earlier record of this job may have the same key, and its lines are replaced too.
        await inserter.flush();
        const bindings = new Bindings(this.table.driver);
        await this.session.query(
          `delete from ${inserter.table.sql} where ${bindings.buildInCondition(linkColumns, [values])}`,
          bindings.params,
        );
      }
      const link = Object.fromEntries(linkColumns.map((column, index) => [column.name, values[index]]));
      for (const line of [record[from] ?? []].flat()) {
        await inserter.add({ ...toFields(line, `record ${recordNumber}, field "${from}"`), ...link }, recordNumber);
      }
    }
  }

  /** Returns the values of the linked columns. If the database generates one, flushes the header row to read it. */
  async #addHeader(fields: Fields, recordNumber: number): Promise<unknown[]> {
    const providedValues = this.#linked.map((column) => getColumnValue(fields, column));
    const isGenerated = providedValues.includes(undefined);
    if (isGenerated) await this.#header.flush();
    await this.#header.add(fields, recordNumber);
    if (providedValues.includes(null))
      throw new DataError(`"${this.#linked[providedValues.indexOf(null)]!.name}" links the lines, and has no value`);
    if (!isGenerated) return providedValues;

    const { table } = this;
    const names = table.quoteNames(this.#linked).join(', ');
    const byKey = this.#header.key.length > 0;
    const usesReturning = !byKey && table.driver.name !== 'mysql';
    const written = await this.#header.flush(usesReturning ? `returning ${names}` : '');
    if (usesReturning) return written!.rows[0]!;
    const key = byKey ? this.#header.key : table.primaryKey;
    const values = key.map((column) => getColumnValue(fields, column) ?? (written?.insertId || null));
    const bindings = new Bindings(table.driver);
    const where = key.length > 0 ? bindings.buildInCondition(key, [values]) : '1 = 0';
    const { rows } = await this.session.query(`select ${names} from ${table.sql} where ${where}`, bindings.params);
    if (!rows[0]) throw new DataError(`the new row of ${table.name} cannot be found to link its lines; set "key"`);
    return rows[0];
  }
}
