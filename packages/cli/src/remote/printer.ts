import type { Page } from '@yardmaster/api';
import Table from 'cli-table3';
import { sanitizeTerminalText, type Cell, type Columns } from './text.ts';

const MAX_CELL_LENGTH = 80;
const BORDERS =
  'top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid';

function formatCell(cell: Cell): string {
  return cell === null || cell === undefined || cell === ''
    ? '-'
    : sanitizeTerminalText(String(cell)).replace(/[\n\t]+/g, ' ');
}

function formatTable(rows: string[][]): string {
  const table = new Table({
    chars: { ...Object.fromEntries(BORDERS.split(' ').map((name) => [name, ''])), middle: '  ' },
    style: { head: [], border: [], 'padding-left': 0, 'padding-right': 0, compact: true },
  });
  table.push(...rows);
  return table.toString().replace(/ +$/gm, '');
}

/** Prints human-readable output or, with `--json`, the API response. */
export class Printer {
  readonly json;

  constructor(json = false) {
    this.json = json;
  }

  /** Prints `value` with `--json`, and otherwise calls `printReadable`. */
  printOutput(value: unknown, printReadable: () => void): void {
    if (this.json) console.log(sanitizeTerminalText(JSON.stringify(value ?? {}, null, 2)));
    else printReadable();
  }

  printResult(value: unknown, message: string): void {
    this.printOutput(value, () => this.printText(message));
  }

  printText(text: string): void {
    console.log(sanitizeTerminalText(text));
  }

  /** Prints to standard error, so that piped output holds only the result. */
  printNotice(text: string): void {
    console.error(sanitizeTerminalText(text));
  }

  /** Prints `source` verbatim, except on a TTY, where control characters are escaped. */
  printSource(value: unknown, source: string): void {
    this.printOutput(value, () => process.stdout.write(process.stdout.isTTY ? sanitizeTerminalText(source) : source));
  }

  printList<Item>(page: Page<Item>, emptyMessage: string, columns: Columns<Item>): void {
    this.printOutput(page, () => {
      if (page.items.length === 0) this.printNotice(emptyMessage);
      else this.printTable(page.items, columns);
      if (page.next !== null) this.printNotice(`There may be more: add --cursor ${page.next}`);
    });
  }

  printTable<Item>(items: Item[], columns: Columns<Item>): void {
    const truncate = (text: string) =>
      text.length > MAX_CELL_LENGTH ? `${text.slice(0, MAX_CELL_LENGTH - 1)}…` : text;
    const rows = items.map((item) => Object.values(columns).map((cell) => truncate(formatCell(cell(item)))));
    console.log(formatTable([Object.keys(columns).map((title) => title.toUpperCase()), ...rows]));
  }

  /** Omits fields whose value is `null` or `undefined`. */
  printFields(fields: Record<string, Cell>): void {
    const known = Object.entries(fields).filter(([, value]) => value !== null && value !== undefined);
    console.log(formatTable(known.map(([name, value]) => [name, formatCell(value)])));
  }
}
