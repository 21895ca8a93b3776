import { getCellText, type Cell } from './cells.ts';
import { normalizeName } from './header-row.ts';

/** Joined files keep their byte order marks, and a quote after one is then plain text. */
function normalizeHeading(cell: Cell): string {
  return normalizeName(getCellText(cell).replace(/^\ufeff(["'])(.*)\1$/s, '$2'));
}

function normalizeHeadings(cells: readonly Cell[]): string[] {
  const names = cells.map(normalizeHeading);
  return names.slice(0, names.findLastIndex((name) => name !== '') + 1);
}

const hashHeading = (text: string): number => ((text.charCodeAt(0) | 32) * 31 + text.length) & 1023;

/** Detects a repeated header, as in concatenated exports and on each page of a report. */
export class RepeatedHeader {
  readonly #names: string[];
  /** Flags by hash of each heading's first character and length: a fast filter, since it runs for every row. */
  readonly #slots = new Uint8Array(1024);

  constructor(cells: readonly Cell[]) {
    this.#names = normalizeHeadings(cells);
    for (const cell of cells) this.#slots[hashHeading(getCellText(cell))] = 1;
  }

  /** Whether a row that starts with `first` is worth comparing. In a single column, the heading may well be a value. */
  mayStartWith(first: Cell): boolean {
    if (typeof first === 'string' && this.#slots[hashHeading(first)] === 0 && first.charCodeAt(0) !== 0xfeff)
      return false;
    return this.#names.length > 1 && this.#names.includes(normalizeHeading(first));
  }

  compare(cells: readonly Cell[]): 'same' | 'reordered' | undefined {
    const names = normalizeHeadings(cells);
    if (names.length !== this.#names.length) return undefined;
    if (names.every((name, column) => name === this.#names[column])) return 'same';
    const sorted = this.#names.toSorted();
    return names.sort().every((name, index) => name === sorted[index]) ? 'reordered' : undefined;
  }
}
