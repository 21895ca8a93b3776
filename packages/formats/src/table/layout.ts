import { closest } from 'fastest-levenshtein';
import { DataError, quoteValue } from '../data-error.ts';
import type { ReadContext } from '../format.ts';
import { normalizeName } from './header-row.ts';
import type { ColumnOption, TableReadOptions } from './options.ts';

/** One field of the records, and the column that fills it. */
export interface Field {
  key: string;
  column: number;
  type?: ColumnOption;
}

/** Names the columns so that no value is lost. One with neither a heading nor values gets no name. */
export function assignColumnNames(
  headings: readonly string[],
  hasValues: (column: number) => boolean,
): (string | undefined)[] {
  const counts = new Map<string, number>();
  for (const heading of headings) counts.set(heading, (counts.get(heading) ?? 0) + 1);
  const usedNames = new Set(headings);
  const numbered = new Map<string, number>();
  return headings.map((heading, column) => {
    if (heading === '' ? !hasValues(column) : counts.get(heading) === 1) return heading || undefined;
    const stem = heading || 'column';
    let number = heading ? (numbered.get(stem) ?? 0) : column;
    while (usedNames.has(`${stem}_${++number}`));
    numbered.set(stem, number);
    usedNames.add(`${stem}_${number}`);
    return `${stem}_${number}`;
  });
}

/** Maps each column to the profile's name for it, or else the input's. Throws if a required column is missing. */
export function matchFields(
  names: readonly (string | undefined)[],
  named: ReadContext['fields'],
  types: TableReadOptions['columns'] = {},
): Field[] {
  const normalizedNames = names.map((name) => name && normalizeName(name));
  const findColumn = (key: string, required: boolean): number => {
    const exact = names.indexOf(key);
    if (exact !== -1) return exact;
    const normalizedKey = normalizeName(key);
    const column = normalizedNames.indexOf(normalizedKey);
    if (column !== normalizedNames.lastIndexOf(normalizedKey)) {
      const both = `${quoteValue(names[column]!)} and ${quoteValue(names[normalizedNames.lastIndexOf(normalizedKey)]!)}`;
      throw new DataError(`${quoteValue(key)} matches the columns ${both}; spell it as one of them`);
    }
    if (column !== -1) return column;
    if (normalizedNames.includes(`${normalizedKey}_1`) && normalizedNames.includes(`${normalizedKey}_2`)) {
      throw new DataError(
        `several columns are named ${quoteValue(key)}; use ${quoteValue(`${key}_1`)} or ${quoteValue(`${key}_2`)}`,
      );
    }
    if (required) throw createMissingColumnError(key, names);
    return -1;
  };

  const keys = names.map(() => new Set<string>());
  for (const key of named.required) keys[findColumn(key, true)]!.add(key);
  for (const key of named.optional) keys[findColumn(key, false)]?.add(key);
  const typeByColumn = new Map<number, ColumnOption>();
  for (const [key, type] of Object.entries(types)) {
    const column = findColumn(key, !named.optional.some((name) => normalizeName(name) === normalizeName(key)));
    typeByColumn.set(column, type);
    if (keys[column]?.size === 0) keys[column].add(key);
  }
  return names.flatMap((name, column) => {
    if (name !== undefined && keys[column]!.size === 0 && !named.exhaustive) keys[column]!.add(name);
    return [...keys[column]!].map((key) => ({ key, column, type: typeByColumn.get(column) }));
  });
}

function createMissingColumnError(key: string, names: readonly (string | undefined)[]): DataError {
  const present = names.filter((name) => name !== undefined);
  const normalizedNames = present.map((name) => normalizeName(name).slice(0, 100));
  const closestName = present[normalizedNames.indexOf(closest(normalizeName(key), normalizedNames))]!;
  const listed = present.slice(0, 20).map(quoteValue).join(', ') + (present.length > 20 ? ', …' : '');
  return new DataError(
    `there is no column ${quoteValue(key)}; did you mean ${quoteValue(closestName)}? The header has ${listed}`,
  );
}
