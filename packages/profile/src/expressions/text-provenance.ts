/**
 * Tracks which fields may contain derived text, which an earlier step computed or fetched, and to which the input's
 * decimal mark does not apply. Fields are matched by name at any depth, so the result errs towards derived.
 */
export class TextProvenance {
  /** The code being compiled has read derived text, so its arrow function parameters may contain some. */
  hasReadDerivedText: boolean;
  readonly #names: Set<string>;
  #isAllDerived;

  constructor(isAllDerived = false, names: Iterable<string> = []) {
    this.#isAllDerived = isAllDerived;
    this.hasReadDerivedText = isAllDerived;
    this.#names = new Set(names);
  }

  /** `key` is undefined for a computed key, which may match any field. */
  isDerived(key: string | undefined): boolean {
    return this.#isAllDerived || (key === undefined ? this.#names.size > 0 : this.#names.has(key.toLowerCase()));
  }

  /** Returns the provenance for the next step. `undefined` in `fields` means the entire record. */
  withDerivedFields(fields: ReadonlySet<string | undefined>): TextProvenance {
    const names = [...fields].flatMap((name) => name?.toLowerCase() ?? []);
    return new TextProvenance(this.#isAllDerived || fields.has(undefined), [...this.#names, ...names]);
  }
}
