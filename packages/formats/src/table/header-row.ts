import { getCellKind } from './cell-kinds.ts';
import { getCellText, isBlank, type Cell } from './cells.ts';
import type { Row } from './row.ts';

const MAX_TITLE_ROWS = 30;

/** The form in which column names are compared. */
export function normalizeName(name: string): string {
  if (/^\w*$/.test(name)) return name.toLowerCase();
  return name.trim().replace(/\s+/g, ' ').normalize().toLowerCase();
}

/**
 * Finds the header among the first `rows`. Matches with `requiredNames` override the layout heuristic. `isNamed` is
 * true if the row contains one of them.
 */
export function findHeader(
  rows: readonly Row[],
  requiredNames: readonly string[],
): { index: number; isNamed: boolean } {
  const byLayout = skipBalanceLines(rows, skipTitleRows(rows));
  const scoreRow = (row: Row): number => {
    const names = new Set(row.cells.map((cell) => normalizeName(getCellText(cell))));
    return requiredNames.filter((name) => names.has(normalizeName(name))).length;
  };
  let [best, bestScore] = [byLayout, scoreRow(rows[byLayout]!)];
  for (let index = 0; index < rows.length && index <= MAX_TITLE_ROWS && bestScore < requiredNames.length; index++) {
    const candidate = scoreRow(rows[index]!);
    // A data row with one cell that equals a name must not be mistaken for the header.
    const plausible = index < byLayout || candidate > 1 || couldBeHeader(rows[index]!, rows[byLayout]!);
    if (candidate > bestScore && plausible) [best, bestScore] = [index, candidate];
  }
  return { index: best, isNamed: bestScore > 0 };
}

const BALANCE_WORD = /balance|saldo|solde|kontostand/i;

function isValue(cell: Cell | undefined): boolean {
  return !isBlank(cell) && ['number', 'date'].includes(getCellKind(cell!));
}

function getWidth(row: Row): number {
  return row.cells.findLastIndex((cell) => !isBlank(cell)) + 1;
}

/**
 * A bank statement has lines such as `Opening balance;100,00` above its header. Returns the index of a later row of
 * names above values, given two of three signs: it is wider than all rows from `startIndex`, none of these could be a
 * header, and one states a balance. Otherwise returns `startIndex`.
 */
function skipBalanceLines(rows: readonly Row[], startIndex: number): number {
  let [maxWidth, hasHeaderAbove, hasBalance] = [0, false, false];
  for (let index = startIndex + 1; index < rows.length && index <= MAX_TITLE_ROWS; index++) {
    const [above, row] = [rows[index - 1]!, rows[index]!];
    const width = getWidth(row);
    maxWidth = Math.max(maxWidth, getWidth(above));
    hasHeaderAbove ||= getNonBlankCells(above).length > 1 && !isLabelled(above) && !above.cells.some(isValue);
    // The usual table ends the search immediately: its header is as wide as its first record.
    if (hasHeaderAbove && width <= maxWidth && getNonBlankCells(rows[startIndex]!).length > 3) break;
    hasBalance ||= BALANCE_WORD.test(getCellText(above.cells[0])) && above.cells.some(isValue);
    if (Number(width > maxWidth) + Number(!hasHeaderAbove) + Number(hasBalance) < 2) continue;
    const names = getNonBlankCells(row);
    if (names.length < 2 || !names.every((cell) => getCellKind(cell) === 'text')) continue;
    const below = rows[index + 1];
    if (below ? below.cells.some(isValue) : hasBalance && width > maxWidth) return index;
  }
  return startIndex;
}

function couldBeHeader(row: Row, above: Row): boolean {
  return getNonBlankCells(row).length > getNonBlankCells(above).length && getNonBlankCells(row).every(isName);
}

function getNonBlankCells(row: Row): Cell[] {
  return row.cells.filter((cell) => !isBlank(cell));
}

function isName(cell: Cell): boolean {
  return typeof cell === 'string' && !/^[\d\s.,:/+-]+$/.test(cell);
}

/**
 * Returns the index of the first row below any titles. Requires evidence, since a header narrower than its rows
 * resembles a title.
 */
function skipTitleRows(rows: readonly Row[]): number {
  let maxWidth = getNonBlankCells(rows[0]!).length;
  let unmarked = !isLabelled(rows[0]!);
  let found = 0;
  for (let index = 1; index < rows.length && index <= MAX_TITLE_ROWS; index++) {
    const row = rows[index]!;
    const names = getNonBlankCells(row);
    // Years and the like may head columns, but most of a header is words.
    const isHeaderLike = names.length > maxWidth && isName(names[0]!) && (names.every(isName) || row.afterGap);
    // If the next row is as narrow as the first, this row has an extra cell and is not a header.
    const continuesNarrow =
      maxWidth > 1 &&
      row.cells.length > rows[0]!.cells.length &&
      (rows[index + 1] ?? rows[0]!).cells.length === rows[0]!.cells.length;
    if (isHeaderLike && !continuesNarrow) {
      const padded = names.length > 2 && rows[0]!.cells.length >= row.cells.length;
      const isAboveData = rows.slice(index + 1, index + 6).some((below) => !getNonBlankCells(below).every(isName));
      if (row.afterGap || !unmarked || (maxWidth === 1 && (padded || isAboveData))) found = index;
      if (found === index && (names.length > 2 || !isLabelled(row))) break;
    }
    maxWidth = Math.max(maxWidth, isLabelled(row) ? 1 : names.length);
    unmarked ||= !isLabelled(row);
    if (maxWidth > 3) break;
  }
  return found;
}

/** `# Orders` or `Exported:`, which no header starts with. */
function isLabelled(row: Row): boolean {
  return /^# |:$/.test(getCellText(getNonBlankCells(row)[0]).trim());
}
