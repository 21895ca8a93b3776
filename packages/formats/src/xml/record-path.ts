import { distance } from 'fastest-levenshtein';
import { DataError, quoteValue } from '../data-error.ts';

/** Finds the elements that `read.records` names, and distinguishes a mistyped name from a document without records. */
export class RecordPath {
  readonly #steps: readonly string[];
  /** The open elements down to the record's. */
  readonly #open: string[] = [];
  /** The steps that no element has matched yet, each with a similar element name if one was found. */
  readonly #missing = new Map<string, string | undefined>();
  /** The element that ended last, unless another has begun since. */
  #lastClosed: string | undefined;

  /** `steps` are local names, from the record's element upwards. */
  constructor(steps: readonly string[]) {
    this.#steps = steps;
    for (const step of steps) this.#missing.set(step, undefined);
  }

  /** Takes an element that is not inside a record, and returns whether it is one. */
  open(name: string, hasAttributes: boolean): boolean {
    const open = this.#open;
    if (this.#missing.size > 0) {
      this.#missing.delete(name);
      this.#compare(name, hasAttributes, name === this.#lastClosed);
      if (open.length > 0 && this.#lastClosed === undefined) this.#compare(open.at(-1)!, true, false);
    }
    this.#lastClosed = undefined;
    open.push(name);
    return this.#steps.every((step, up) => step === open[open.length - 1 - up]);
  }

  close(): void {
    this.#lastClosed = this.#open.pop();
  }

  /** Call it at the end of the input. */
  assertNoTypo(): void {
    for (const [step, similar] of this.#missing) {
      if (similar)
        throw new DataError(`read.records names ${quoteValue(step)}, but the XML has only ${quoteValue(similar)}`);
    }
  }

  #compare(name: string, hasStructure: boolean, isRepeated: boolean): void {
    if (this.#steps.includes(name)) return;
    for (const step of this.#missing.keys()) {
      if (isTypo(step, name, hasStructure, isRepeated)) this.#missing.set(step, name);
    }
  }
}

/** Whether `step` is a misspelling of the element `name`. Two edits count only if the element could be a record. */
function isTypo(step: string, name: string, hasStructure: boolean, isRepeated: boolean): boolean {
  if (Math.abs(step.length - name.length) > 4) return false;
  const [expected, found] = [foldName(step), foldName(name)];
  if (expected === found || isPlural(expected, found)) return true;
  // An empty `Orders` is no sign that `Order` is mistyped, and neither is `OrderId`.
  if (isPlural(found, expected)) return isRepeated;
  if (name.startsWith(step) && /[^a-z]/.test(name[step.length]!)) return false;
  // `E1EDP01` and `E1EDP02`, or `Ntry` and `Ctry`, are different names.
  const length = Math.max(expected.length, found.length);
  const isSameInitial = expected[0] === found[0];
  if (expected.replace(/\D/g, '') !== found.replace(/\D/g, '') || (!isSameInitial && length < 5)) return false;
  const editCount = distance(expected, found);
  if (editCount !== 2) return editCount < 2;
  const isTransposed = expected.split('').sort().join() === found.split('').sort().join();
  return isTransposed || (isSameInitial && length >= 5 && (hasStructure || isRepeated));
}

function foldName(name: string): string {
  return name.toLowerCase().replace(/[-_.]/g, '');
}

function isPlural(plural: string, singular: string): boolean {
  return plural === `${singular}s` || plural === `${singular}es` || plural === singular.replace(/y$/, 'ies');
}
