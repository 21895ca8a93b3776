import { DataError, quoteValue } from '../data-error.ts';
import type { SplitPoint } from '../format.ts';
import { isPlainObject } from '../values/writable.ts';
import { normalizeName } from './header-row.ts';
import type { TableWriteOptions } from './options.ts';

/** Converts the records of one output to rows. A field is omitted only if the option `columns` excludes it. */
export class ColumnSet {
  #keys: readonly string[] | undefined;
  #positions = new Map<string, number>();
  #count = 0;
  readonly #options: TableWriteOptions;
  readonly #inputColumns: readonly string[];

  /** `inputColumns` is the write context's `columns`. */
  constructor(options: TableWriteOptions, inputColumns: readonly string[] = []) {
    this.#options = options;
    this.#inputColumns = inputColumns;
  }

  /** Determines the columns, from the record `first` if given. Returns the header row if one is to be written. */
  begin(first: unknown): readonly string[] | undefined {
    let headings: readonly string[] = this.#options.columns ?? (first === undefined ? this.#inputColumns : []);
    this.#keys = headings;
    if (!this.#options.columns && isPlainObject(first))
      [this.#keys, headings] = this.#sortByInputOrder(Object.keys(first));
    this.#positions = new Map(this.#keys.map((key, position) => [key, position]));
    return this.#options.header && headings.length > 0 ? headings : undefined;
  }

  /** The field that a column holds, for messages. */
  getName(column: number): string {
    return this.#keys?.[column] ?? `column ${column + 1}`;
  }

  /** Returns the values of `record` by column, with `null` for a missing field. A list is returned unchanged. */
  toRow(record: unknown): readonly unknown[] {
    this.#count++;
    if (Array.isArray(record)) return record;
    const keys = this.#keys!;
    if (!isPlainObject(record)) {
      if (keys.length <= 1) return [record];
      throw new DataError('a row needs a record with fields, or a list', this.getLocation());
    }
    const values: unknown[] = [];
    for (const key in record) {
      if (key !== keys[values.length]) return this.#toRowByKey(record);
      values.push(record[key]);
    }
    while (values.length < keys.length) values.push(null);
    return values;
  }

  /** The location of the record last passed to `toRow`. */
  getLocation(): { text: string } {
    return { text: `output record ${this.#count}` };
  }

  getSplitPoint(): SplitPoint {
    return { state: JSON.stringify(this.#keys ?? null), counts: [this.#count] };
  }

  skip([records]: readonly number[]): void {
    this.#count += records!;
  }

  #toRowByKey(record: Record<string, unknown>): unknown[] {
    const values: unknown[] = this.#keys!.map(() => null);
    for (const key in record) {
      const position = this.#positions.get(key);
      if (position !== undefined) values[position] = record[key];
      else if (!this.#options.columns) {
        const reason = `the field ${quoteValue(key)} has no column, since the first record lacked it`;
        throw new DataError(`${reason}; list the columns in write.columns`, this.getLocation());
      }
    }
    return values;
  }

  /**
   * Restores the input's column order and names: records use the profile's names, and objects put integer keys first.
   */
  #sortByInputOrder(keys: string[]): [keys: string[], headings: string[]] {
    const rest = new Set(keys);
    const exact = new Set(this.#inputColumns);
    const keysByNormalizedName = new Map(keys.filter((key) => !exact.has(key)).map((key) => [normalizeName(key), key]));
    const [ordered, headings]: [string[], string[]] = [[], []];
    for (const heading of this.#inputColumns) {
      const key = rest.has(heading) ? heading : keysByNormalizedName.get(normalizeName(heading));
      if (key === undefined || !rest.delete(key)) continue;
      ordered.push(key);
      headings.push(heading);
    }
    return [
      [...ordered, ...rest],
      [...headings, ...rest],
    ];
  }
}
