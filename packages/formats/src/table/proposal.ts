import { DataError } from '../data-error.ts';
import { splitCurrency } from '../values/currencies.ts';
import { detectDateOrder } from '../values/dates.ts';
import { NumberReader, type DecimalMark } from '../values/numbers.ts';
import { isPlainObject } from '../values/writable.ts';
import { createCellReader, getCellText, isBlank, type Cell } from './cells.ts';
import { getColumnRole } from './column-roles.ts';
import type { ColumnOption, TableReadOptions } from './options.ts';

/**
 * Infers column types from untyped sample `records`. An ambiguous date is typed, so that reading requires `dateOrder`.
 */
export function proposeColumns(
  records: readonly unknown[],
): Partial<Pick<TableReadOptions, 'columns' | 'decimal' | 'dateOrder'>> {
  const rows = records.filter(isPlainObject);
  const samples = Object.keys(rows[0] ?? {}).map((name) => ({
    name,
    cells: rows.map((row) => getCellText(row[name] as Cell).trim()).filter((cell) => !isBlank(cell)),
  }));
  const all = samples.flatMap(({ name, cells }) => (getColumnRole(name) === 'identifier' ? [] : cells));
  const decimal = all.some((cell) => /^-?[\d. ]*\d,(?:\d{1,2}|\d{4,})$/.test(cell))
    ? ','
    : all.some((cell) => /^-?[\d,]*\d\.(?:\d{1,2}|\d{4,})$/.test(cell))
      ? '.'
      : undefined;
  const types = samples.flatMap(({ name, cells }) => {
    const type = inferColumnType(name, cells, decimal);
    return type ? [[name, type] as const] : [];
  });
  const orders = new Set(
    all
      .filter((cell) => !cell.includes('.'))
      .map(detectDateOrder)
      .filter((order) => order !== undefined),
  );
  return {
    ...(types.length > 0 && { columns: Object.fromEntries(types) }),
    ...(decimal && types.some(([, type]) => type === 'number') && { decimal }),
    ...(orders.size === 1 && { dateOrder: [...orders][0] }),
  };
}

/**
 * Integers are inconclusive: after `89073`, the next file may have `01067`, whose zero a number would lose.
 * So a column needs the name of a quantity, a fraction or a negative value.
 */
function isQuantityColumn(name: string, cells: string[], decimal: DecimalMark | undefined): boolean {
  const role = getColumnRole(name);
  if (role === 'identifier' || cells.some((cell) => /^(?:0\d|\+|\(|\d{12})/.test(cell) || splitCurrency(cell).currency))
    return false;
  const fraction = decimal === ',' ? /,(?:\d\d?|\d{4,})$/ : /\.(?:\d\d?|\d{4,})$/;
  return role === 'quantity' || cells.some((cell) => fraction.test(cell) || cell.startsWith('-'));
}

function inferColumnType(name: string, cells: string[], decimal: DecimalMark | undefined): ColumnOption | undefined {
  if (cells.length === 0) return undefined;
  const matchesType = (type: ColumnOption): boolean => {
    try {
      cells.forEach(
        createCellReader(type, new NumberReader(decimal), cells.map(detectDateOrder).find(Boolean) ?? 'dmy'),
      );
      return true;
    } catch (error) {
      if (error instanceof DataError) return false;
      throw error;
    }
  };
  if (cells.every((cell) => /^(?:true|false)$/i.test(cell))) return 'boolean';
  const isQuantity = isQuantityColumn(name, cells, decimal);
  if (isQuantity && !cells.some((cell) => cell.includes(decimal ?? '.')) && matchesType('integer')) return 'integer';
  if (isQuantity && matchesType('number')) return 'number';
  return cells.some((cell) => /^\d+$/.test(cell)) ? undefined : (['date', 'datetime'] as const).find(matchesType);
}
