import { stringifyJson } from '@yardmaster/formats';

/** Keys with the same `prefix` whose last value ranges from `from` to `to`. They expire with the sample. */
export type KeyRun = [prefix: string, from: number, to: number, sampleId: number];

/** A set of cursor values in which consecutive ids take one entry, so that a bulk load is cheap to track. */
export class KeySet {
  size = 0;
  /** Each list is sorted. */
  readonly #runs = new Map<string, KeyRun[]>();

  constructor(runs: KeyRun[]) {
    for (const run of runs) this.#getOrCreateList(run[0]).push(run);
    this.size = runs.length;
  }

  has(key: unknown[]): boolean {
    const [prefix, id] = splitKey(key);
    const list = this.#runs.get(prefix) ?? [];
    const run = list[findUpperBound(list, id) - 1];
    return run !== undefined && id <= run[2];
  }

  add(key: unknown[], sampleId: number): void {
    const [prefix, id] = splitKey(key);
    const list = this.#getOrCreateList(prefix);
    const index = findUpperBound(list, id);
    const before = list[index - 1];
    if (before?.[2] === id - 1 && before[3] === sampleId) {
      before[2] = id;
    } else {
      list.splice(index, 0, [prefix, id, id, sampleId]);
      this.size++;
    }
  }

  listRuns(): KeyRun[] {
    return [...this.#runs.values()].flat();
  }

  #getOrCreateList(prefix: string): KeyRun[] {
    const list = this.#runs.get(prefix) ?? [];
    this.#runs.set(prefix, list);
    return list;
  }
}

function splitKey(key: unknown[]): [prefix: string, id: number] {
  const last = key.at(-1);
  if (!Number.isSafeInteger(last)) return [stringifyJson(key), 0];
  return [key.length === 1 ? '[]' : stringifyJson(key.slice(0, -1)), last as number];
}

/** How many runs start at `id` or before it. */
function findUpperBound(list: KeyRun[], id: number): number {
  let [low, high] = [0, list.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (list[middle]![1] <= id) low = middle + 1;
    else high = middle;
  }
  return low;
}
