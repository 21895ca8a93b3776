import { DataError } from '../data-error.ts';
import { limits } from '../limits.ts';

const PARENT_WEIGHT = 3;
const NEW_NAME_WEIGHT = 20;
/** Names are tracked only beyond this count, so that ordinary records pay nothing for it. */
const UNTRACKED_COUNT = limits.xmlNodes / 8;

/** Rejects a record whose elements and attributes could exhaust the heap. */
export class NodeCounter {
  #count = 0;
  #names: Set<string> | undefined;

  /** Counts an element or an attribute. The first child of an element also makes that one count as a parent. */
  add(name: string, isFirstChild: boolean): void {
    this.#count += isFirstChild ? PARENT_WEIGHT : 1;
    if (this.#count <= UNTRACKED_COUNT) return;
    const names = (this.#names ??= new Set());
    if (!names.has(name)) {
      names.add(name);
      this.#count += NEW_NAME_WEIGHT - 1;
    }
    if (this.#count <= limits.xmlNodes) return;
    throw new DataError(
      `the record has more than the limit of ${limits.xmlNodes} elements and attributes, where parents and new names ` +
        'count as several; set read.records to the element that repeats',
    );
  }

  reset(): void {
    this.#count = 0;
    this.#names = undefined;
  }
}
