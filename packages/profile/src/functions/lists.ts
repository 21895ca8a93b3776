import { add, divide } from '../values/arithmetic.ts';
import { compare, equals, getIdentityKey } from '../values/comparison.ts';
import { OperandError } from '../values/errors.ts';
import { asFields, asInteger, asList, asNumber, type ExactNumber, toList, toText } from '../values/types.ts';
import type { Builtin, BuiltinImplementation } from './builtin.ts';

type Callback = (...operands: unknown[]) => unknown;

function mapValues(list: unknown, compute: unknown): unknown[] {
  return compute === undefined ? asList(list, 0) : asList(list, 0).map(compute as Callback);
}

function sum(list: unknown, compute: unknown): ExactNumber {
  const position = compute === undefined ? 0 : 1;
  return mapValues(list, compute).reduce<ExactNumber>(
    (total, value, index) => add(total, asNumber(value, position, index)),
    0,
  );
}

/** Runs `comparison`. Its operand errors refer to list items, so they must not be attributed to call arguments. */
function withItemErrors<Result>(comparison: () => Result): Result {
  try {
    return comparison();
  } catch (error) {
    throw error instanceof OperandError ? new Error(`a value ${error.problem}`) : error;
  }
}

/** The minimum (`direction` -1) or maximum (1) of `values`; undefined if it is empty. */
export function findExtremum(values: unknown[], direction: -1 | 1): unknown {
  // The first value is compared with itself, so that a single-item list is type-checked too.
  return withItemErrors(() =>
    values.reduce((best, value) => (compare(value, best) === direction ? value : best), values[0]),
  );
}

function groupBy(list: unknown, compute: unknown): { key: unknown; records: unknown[] }[] {
  const groups = new Map<string, { key: unknown; records: unknown[] }>();
  const items = asList(list, 0);
  for (const [index, key] of mapValues(items, compute).entries()) {
    if (key === undefined) throw new OperandError(1, key, '; add ?? null if it is optional', index);
    const identity = getIdentityKey(key);
    if (!groups.has(identity)) groups.set(identity, { key, records: [] });
    groups.get(identity)!.records.push(items[index]);
  }
  return [...groups.values()];
}

function sortBy(list: unknown, compute: unknown): unknown[] {
  const items = asList(list, 0);
  const keys = mapValues(items, compute);
  return withItemErrors(() => [...items.keys()].sort((a, b) => compare(keys[a], keys[b]))).map((index) => items[index]);
}

function sort(list: unknown, comparator: unknown): unknown[] {
  if (comparator === undefined) return sortBy(list, undefined);
  return asList(list, 0).toSorted((a, b) => compare(asNumber((comparator as Callback)(a, b), 1), 0));
}

function findIndex(subject: unknown, searchValue: unknown, fromEnd: boolean): number {
  if (typeof subject === 'string')
    return fromEnd ? subject.lastIndexOf(toText(searchValue, 1)) : subject.indexOf(toText(searchValue, 1));
  const list = asList(subject, 0);
  const matches = (item: unknown): boolean => equals(item, searchValue);
  return withItemErrors(() => (fromEnd ? list.findLastIndex(matches) : list.findIndex(matches)));
}

const asSequence = (value: unknown): string | unknown[] => (typeof value === 'string' ? value : asList(value, 0));

export const listHelpers: Builtin[] = [
  {
    signature: 'list(value)',
    description: 'A list of none, one or many: empty for what is missing or `null`, and a list as it is.',
    run: toList,
  },
  {
    signature: 'sum(list, compute?)',
    description: 'The exact total, as in `sum(record.lines, line => line.price * line.qty)`.',
    run: sum,
  },
  {
    signature: 'average(list, compute?)',
    description: 'The mean. Missing for an empty list.',
    run: (list, compute) =>
      asList(list, 0).length > 0 ? divide(sum(list, compute), asList(list, 0).length) : undefined,
  },
  {
    signature: 'min(list, compute?)',
    description: 'The smallest number, text or date. Missing for an empty list.',
    run: (list, compute) => findExtremum(mapValues(list, compute), -1),
  },
  {
    signature: 'max(list, compute?)',
    description: 'The largest number, text or date. Missing for an empty list.',
    run: (list, compute) => findExtremum(mapValues(list, compute), 1),
  },
  {
    signature: 'unique(list, compute?)',
    description: 'The first item for each value.',
    run: (list, compute) => groupBy(list, compute).map(({ records }) => records[0]),
  },
  {
    signature: 'groupBy(list, compute)',
    description: 'A list of `{ key, records }`, in the order in which the keys first appear.',
    run: groupBy,
  },
  { signature: 'sortBy(list, compute)', description: 'The items in ascending order of a value.', run: sortBy },
  {
    signature: 'omit(object, ...names)',
    description: 'The object without these fields.',
    run: (object, ...names) =>
      Object.fromEntries(Object.entries(asFields(object, 0)).filter(([name]) => !names.includes(name))),
  },
];

export const listFunctions: Builtin[] = [
  { signature: 'Array.isArray(value)', description: 'Whether it is a list.', run: Array.isArray },
  {
    signature: 'Boolean(value)',
    description: 'False for what is missing, `null`, `false`, 0 or empty text, as in `filter(Boolean)`.',
    run: Boolean,
  },
  {
    signature: 'Object.keys(object)',
    description: 'The names of its fields.',
    run: (object) => Object.keys(asFields(object, 0)),
  },
  {
    signature: 'Object.values(object)',
    description: 'Their values.',
    run: (object) => Object.values(asFields(object, 0)),
  },
  {
    signature: 'Object.entries(object)',
    description: 'Its fields as a list of `[name, value]`.',
    run: (object) => Object.entries(asFields(object, 0)),
  },
  {
    signature: 'Object.fromEntries(list)',
    description: 'An object from a list of `[name, value]`.',
    run: (list) =>
      Object.fromEntries(
        asList(list, 0).map((entry, index) => {
          if (!Array.isArray(entry)) throw new OperandError(0, entry, ', not a list of a name and a value', index);
          return [toText(entry[0], 0, index), entry[1]];
        }),
      ),
  },
];

/** Wraps an `Array.prototype` method with a receiver check. Its callback is compiled with all checks. */
function wrapArrayMethod(signature: string, description: string): Builtin {
  const method = Reflect.get(Array.prototype, signature.slice(0, signature.indexOf('('))) as Callback;
  return { signature, description, run: (list, ...operands) => method.apply(asList(list, 0), operands) };
}

const reverse: BuiltinImplementation = (list) => asList(list, 0).toReversed();

export const listMethods: Builtin[] = [
  wrapArrayMethod('map(compute)', 'One value for each item.'),
  wrapArrayMethod('flatMap(compute)', 'The concatenated lists that `compute` returns for the items.'),
  wrapArrayMethod('filter(test)', 'The items that pass.'),
  wrapArrayMethod('find(test)', 'The first item that passes; missing if none does.'),
  wrapArrayMethod('findLast(test)', 'The last item that passes.'),
  wrapArrayMethod('findIndex(test)', 'The index of the first item that passes, or -1.'),
  wrapArrayMethod('some(test)', 'Whether any item passes.'),
  wrapArrayMethod('every(test)', 'Whether all items pass.'),
  wrapArrayMethod('reduce(compute, start?)', 'One value from all items, with exact arithmetic.'),
  { signature: 'flat()', description: 'The items of the inner lists.', run: (list) => asList(list, 0).flat() },
  { signature: 'sort(compare?)', description: 'A sorted copy. Numbers are sorted as numbers.', run: sort },
  { signature: 'toSorted(compare?)', description: 'As `sort`.', run: sort },
  { signature: 'reverse()', description: 'A copy in reverse order.', run: reverse },
  { signature: 'toReversed()', description: 'As `reverse`.', run: reverse },
  {
    signature: 'join(separator?): text',
    description: 'The items as one text. An item that is `null` or missing fails.',
    run: (list, separator = ',') =>
      asList(list, 0)
        .map((item, index) => toText(item, 0, index))
        .join(toText(separator, 1)),
  },
  {
    signature: 'slice(start?, end?): text',
    description: 'A part of a text or a list. Negative indexes count from the end.',
    run: (subject, ...bounds) =>
      asSequence(subject).slice(...bounds.map((bound, index) => asInteger(bound, index + 1))),
  },
  {
    signature: 'at(position)',
    description: 'One character or item. -1 is the last.',
    run: (subject, position) => asSequence(subject).at(asInteger(position, 1)),
  },
  {
    signature: 'concat(...values): text',
    description: 'A text or a list with the arguments appended.',
    run: (subject, ...values) =>
      typeof subject === 'string'
        ? subject.concat(...values.map((value, index) => toText(value, index + 1)))
        : asList(subject, 0).concat(...values),
  },
  {
    signature: 'includes(value)',
    description: 'Whether a text contains this substring, or a list this value.',
    run: (subject, searchValue) => findIndex(subject, searchValue, false) >= 0,
  },
  {
    signature: 'indexOf(value)',
    description: 'The index of the first occurrence in a text or a list, or -1.',
    run: (subject, searchValue) => findIndex(subject, searchValue, false),
  },
  {
    signature: 'lastIndexOf(value)',
    description: 'The index of the last occurrence, or -1.',
    run: (subject, searchValue) => findIndex(subject, searchValue, true),
  },
];
