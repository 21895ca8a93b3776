import { isDecimal } from '../decimal.ts';
import { parseAmount, type DecimalMark } from '../values/numbers.ts';
import type { Cell } from './cells.ts';

/** Fewer values than this say too little about the magnitude of a column's sum. */
const MIN_VALUE_COUNT = 20;

interface ColumnStatistics {
  /** `prefixSums[n]` is the sum of the first n rows. */
  prefixSums: number[];
  absoluteSum: number;
  valueCount: number;
}

export function getCellAmount(cell: Cell | undefined, mark: DecimalMark): number | undefined {
  if (typeof cell === 'string') return parseAmount(cell, mark);
  return typeof cell === 'number' ? cell : isDecimal(cell) ? cell.toNumber() : undefined;
}

/** Sums the columns of `rows`, which may grow. A column is parsed only when it is first used. */
export class ColumnSums {
  readonly #rows: readonly Cell[][];
  readonly #mark: DecimalMark;
  readonly #columns: ColumnStatistics[] = [];

  constructor(rows: readonly Cell[][], mark: DecimalMark) {
    this.#rows = rows;
    this.#mark = mark;
  }

  /** Whether `value` is the sum of the rows from `startIndex` on, allowing for amounts that were rounded to cents. */
  equalsSum(column: number, value: number, startIndex: number): boolean {
    const { prefixSums } = this.#getStatistics(column);
    const rowCount = this.#rows.length - startIndex;
    const sum = prefixSums.at(-1)! - prefixSums[startIndex]!;
    const tolerance = rowCount > 1 ? Math.min(0.005 * (rowCount + 1), Math.abs(value) / 1000, 0.5) : 0;
    return Math.abs(sum - value) <= tolerance + Math.abs(value) * 1e-12 + 1e-7;
  }

  /** Whether `value` is at least as large as all values of the column together, whatever their signs. */
  reachesSum(column: number, value: number): boolean {
    const { absoluteSum, valueCount } = this.#getStatistics(column);
    return valueCount >= MIN_VALUE_COUNT && Math.abs(value) >= absoluteSum * 0.999;
  }

  hasMixedSigns(column: number): boolean {
    const { absoluteSum, prefixSums } = this.#getStatistics(column);
    return Math.abs(prefixSums.at(-1)!) < absoluteSum;
  }

  #getStatistics(column: number): ColumnStatistics {
    const statistics = (this.#columns[column] ??= { prefixSums: [0], absoluteSum: 0, valueCount: 0 });
    for (let index = statistics.prefixSums.length - 1; index < this.#rows.length; index++) {
      const value = getCellAmount(this.#rows[index]![column], this.#mark) ?? 0;
      statistics.prefixSums.push(statistics.prefixSums[index]! + value);
      statistics.absoluteSum += Math.abs(value);
      if (value !== 0) statistics.valueCount++;
    }
    return statistics;
  }
}
