const PAGE_SIZE = 64;

interface Page<Value> {
  values: (Value | undefined)[];
  size: number;
}

/**
 * A map for in-flight jobs, keyed by mostly ascending integers. Ascending keys are iterated in order.
 *
 * A `Map` with high turnover promotes its values to the old generation: each replaced hash table points to its
 * successor, so once one is promoted, all later tables and their values survive every minor collection.
 */
export class NumberMap<Value extends object> {
  #pages = new Map<number, Page<Value>>();
  #size = 0;

  get size(): number {
    return this.#size;
  }

  get(key: number): Value | undefined {
    return this.#pages.get(Math.floor(key / PAGE_SIZE))?.values[key % PAGE_SIZE];
  }

  has(key: number): boolean {
    return this.get(key) !== undefined;
  }

  set(key: number, value: Value): void {
    let page = this.#pages.get(Math.floor(key / PAGE_SIZE));
    if (!page) this.#pages.set(Math.floor(key / PAGE_SIZE), (page = { values: Array<undefined>(PAGE_SIZE), size: 0 }));
    if (page.values[key % PAGE_SIZE] === undefined) {
      page.size++;
      this.#size++;
    }
    page.values[key % PAGE_SIZE] = value;
  }

  delete(key: number): boolean {
    const page = this.#pages.get(Math.floor(key / PAGE_SIZE));
    if (page?.values[key % PAGE_SIZE] === undefined) return false;
    page.values[key % PAGE_SIZE] = undefined;
    this.#size--;
    if (--page.size === 0) this.#pages.delete(Math.floor(key / PAGE_SIZE));
    return true;
  }

  *[Symbol.iterator](): Generator<[number, Value], undefined> {
    for (const [pageNumber, { values }] of this.#pages) {
      for (let index = 0; index < PAGE_SIZE; index++)
        if (values[index]) yield [pageNumber * PAGE_SIZE + index, values[index]!];
    }
  }

  *keys(): Generator<number, undefined> {
    for (const [key] of this) yield key;
  }

  *values(): Generator<Value, undefined> {
    for (const { values } of this.#pages.values()) for (const value of values) if (value) yield value;
  }
}
