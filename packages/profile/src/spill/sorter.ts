import { parseJson, stringifyJson } from '@yardmaster/formats';
import { READ_SIZE, RunFile } from './run-file.ts';

/** Maximum number of characters that a step buffers in memory. */
export const MEMORY_BUDGET = 8 * 1024 * 1024;
/** Approximate memory overhead of an entry's objects, in the unit of `MEMORY_BUDGET`. */
export const ENTRY_OVERHEAD = 250;

/**
 * Records are buffered as JSON, whose size is measurable. A record's own strings may be slices that retain an entire
 * input chunk.
 */
export interface Entry<Head> {
  /** The sort key. Must survive a JSON round trip. */
  head: Head;
  json: string;
}

interface SortedRun<Head> {
  entries: Iterable<Entry<Head>>;
  /** Memory needed to read the run: its longest line plus a read buffer. */
  memoryCost: number;
}

/** A stable external merge sort that spills a sorted run to disk whenever it exceeds `MEMORY_BUDGET`. */
export class Sorter<Head> {
  private entries: Entry<Head>[] = [];
  private size = 0;
  private runs: SortedRun<Head>[] = [];
  private readonly file = new RunFile();
  readonly #compare: (left: Head, right: Head) => number;

  constructor(compare: (left: Head, right: Head) => number) {
    this.#compare = compare;
  }

  /** `headSize` is the number of characters in `entry.head`. */
  add(entry: Entry<Head>, headSize: number): void {
    this.entries.push(entry);
    this.size += entry.json.length + headSize + ENTRY_OVERHEAD;
    if (this.size > MEMORY_BUDGET) this.spill();
  }

  spill(): void {
    if (this.entries.length > 0) this.runs.push(this.writeRun(this.takeSorted()));
  }

  readSorted(): Iterable<Entry<Head>> {
    if (this.runs.length === 0) return this.takeSorted();
    this.spill();
    // Merge runs pairwise until the total `memoryCost` allows reading all of them concurrently.
    while (
      this.runs.length > 2 &&
      this.runs.reduce((total, { memoryCost }) => total + memoryCost, 0) > 2 * MEMORY_BUDGET
    ) {
      this.runs = this.runs.flatMap((_, index, runs) =>
        index % 2 ? [] : this.writeRun(this.merge(runs.slice(index, index + 2))),
      );
    }
    return this.merge(this.runs);
  }

  close(): void {
    this.file.close();
  }

  private takeSorted(): Entry<Head>[] {
    const { entries } = this;
    this.entries = [];
    this.size = 0;
    return entries.sort((left, right) => this.#compare(left.head, right.head));
  }

  private writeRun(entries: Iterable<Entry<Head>>): SortedRun<Head> {
    const { lines, maxLineLength } = this.file.append(encodeEntries(entries));
    return { entries: decodeEntries(lines), memoryCost: maxLineLength + 2 * READ_SIZE };
  }

  private merge(runs: SortedRun<Head>[]): Iterable<Entry<Head>> {
    if (runs.length === 1) return runs[0]!.entries;
    const half = runs.length >> 1;
    return this.mergePair(this.merge(runs.slice(0, half)), this.merge(runs.slice(half)));
  }

  private *mergePair(earlier: Iterable<Entry<Head>>, later: Iterable<Entry<Head>>): Generator<Entry<Head>> {
    const others = later[Symbol.iterator]();
    let other = others.next();
    for (const entry of earlier) {
      for (; !other.done && this.#compare(other.value.head, entry.head) < 0; other = others.next()) yield other.value;
      yield entry;
    }
    for (; !other.done; other = others.next()) yield other.value;
  }
}

// JSON holds no raw tab or line feed.
function* encodeEntries<Head>(entries: Iterable<Entry<Head>>): Generator<string> {
  for (const { head, json } of entries) yield `${stringifyJson(head)}\t${json}`;
}

function* decodeEntries<Head>(lines: Iterable<string>): Generator<Entry<Head>> {
  for (const line of lines) {
    const tab = line.indexOf('\t');
    yield { head: parseJson(line.slice(0, tab)) as Head, json: line.slice(tab + 1) };
  }
}

/** Copies `text`, so that it does not retain a larger string from which it was sliced. */
export function copyString(text: string): string {
  return JSON.parse(JSON.stringify(text)) as string;
}
