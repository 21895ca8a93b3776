import { DataError } from '../data-error.ts';
import { Scanner, type Dialect } from './scanner.ts';

/** The number of characters used to detect the delimiter, independent of chunk boundaries. */
export const SAMPLE_LENGTH = 16 * 1024;

/** On a tie the earlier wins: values of tab and semicolon files contain commas more often than the reverse. */
export const DELIMITER_CANDIDATES = ['\t', ';', ',', '|'];

/** The delimiter that gives the most rows the same number of cells. */
export function findDelimiter(text: string, quote: Dialect['quote']): string {
  const sample = text.slice(0, SAMPLE_LENGTH);
  const present = DELIMITER_CANDIDATES.filter((candidate) => sample.includes(candidate));
  if (present.every((candidate) => candidate === ',')) return ',';
  // The decimal commas of `Balance;100,00` and of the rows below it would make a table of two columns.
  const masked = sample.replace(/([;\t|]-?[\d. ]{0,20}\d),(?=\d+(?: ?[^\s\d,;|]{1,3})?(?:[;\t|\r\n]|$))/g, '$1.');
  const scores = present.map((delimiter) => scoreDelimiter(masked, { delimiter, quote, trim: false }));
  const best = Math.max(...scores);
  return best > 0 ? present[scores.indexOf(best)]! : ',';
}

/** Whether `text` has the form `a, b, c`, in which the spaces are part of the delimiter. */
export function hasSpaceAfterDelimiters(text: string, delimiter: string): boolean {
  const sample = text.slice(0, SAMPLE_LENGTH);
  if (!sample.includes(`${delimiter} `)) return false;
  const unquoted = sample.replace(/"[^"]*(?:"|$)/g, '"');
  for (let offset = unquoted.indexOf(delimiter); offset !== -1; offset = unquoted.indexOf(delimiter, offset + 1)) {
    if (!` "\r\n${delimiter}`.includes(unquoted[offset + 1] ?? ' ')) return false;
  }
  return unquoted.includes(`${delimiter} `);
}

function scoreDelimiter(sample: string, dialect: Dialect): number {
  const rowsByWidth = new Map<number, number>();
  let [firstWidth, rejectedCount] = [0, 0];
  const add = (cells: string[]): void => {
    if (cells.length === 1 && cells[0] === '') return;
    firstWidth ||= cells.length;
    rowsByWidth.set(cells.length, (rowsByWidth.get(cells.length) ?? 0) + 1);
  };
  try {
    new Scanner(dialect, { add, reject: () => rejectedCount++ }).push(sample, sample.length < SAMPLE_LENGTH);
  } catch (error) {
    if (!(error instanceof DataError)) throw error;
  }
  // The header is longer than the sample, so use the delimiter's frequency.
  if (rowsByWidth.size === 0 && rejectedCount === 0) return sample.split(dialect.delimiter).length / SAMPLE_LENGTH;
  if (rowsByWidth.size === 1 && firstWidth > 1 && rejectedCount === 0) return Infinity;
  const singleCellRowCount = rowsByWidth.get(1) ?? 0;
  rowsByWidth.delete(1);
  const maxRowCount = Math.max(0, ...rowsByWidth.values());
  if (firstWidth === 1 && maxRowCount < 2) return 0;
  // A header with the same cell count as the rows gets extra weight.
  return firstWidth > 1
    ? maxRowCount + (rowsByWidth.get(firstWidth) === maxRowCount ? 0.5 : 0)
    : singleCellRowCount > 30 + maxRowCount
      ? 0
      : maxRowCount;
}
