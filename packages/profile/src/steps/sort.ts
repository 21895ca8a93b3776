import { parseJson, type SourceLocation, stringifyJson } from '@yardmaster/formats';
import { z } from 'zod';
import type { EvaluationContext } from '../library.ts';
import { copyString, Sorter } from '../spill/sorter.ts';
import { compare, compareText, getComparisonError, getTextSortKey } from '../values/comparison.ts';
import { describeValue, ExpressionError, truncateText } from '../values/errors.ts';
import { type ExactNumber, isBlank, isFields, isNumber, toText } from '../values/types.ts';
import { compileTree } from './field-tree.ts';
import type { Compiled, Path, StepCompiler } from './step-compiler.ts';
import { defineStep, expression, type BufferedRecord, type RecordBuffer } from './step.ts';

const keyOptions = z.strictObject({
  by: expression.describe('The value to sort by.'),
  order: z
    .enum(['asc', 'desc'])
    .optional()
    .describe('Ascending (the default) or descending. Blanks come last in both.'),
  as: z.enum(['text']).optional().describe('Sort numerals by their characters too, as for postal codes.'),
  locale: z
    .string()
    .regex(/^[a-z]{2,3}(-[A-Z]{2})?$/, 'is not a language such as de or fr-CH')
    .optional()
    .describe(
      'Sort text with the collation of this locale, such as `de`. Default: by character code, so `Z` comes before `a`.',
    ),
});
const key = z.union([expression, keyOptions]);

type Value = ExactNumber | string | null;

interface Key {
  source: string;
  getValue: Compiled<unknown>;
  asText: boolean;
  direction: number;
  compareTexts: (left: string, right: string) => number;
}

export const sort = defineStep({
  schema: z
    .union([expression, keyOptions, z.array(key).min(1)])
    .describe('Orders the records by a key or a list of keys. Records that tie keep their order.'),
  fields: 'kept',
  deterministic: true,
  compile(config, compiler) {
    const keys = Array.isArray(config)
      ? config.map((sortKey, index) => compileKey(compiler, sortKey, [index]))
      : [compileKey(compiler, config, [])];
    return { kind: 'hold', start: (context) => new SortBuffer(keys, context) };
  },
});

function compileKey(compiler: StepCompiler, config: z.output<typeof key>, path: Path): Key {
  const { by, order, as, locale }: z.output<typeof keyOptions> = isFields(config) ? config : { by: config };
  const keyPath = isFields(config) ? [...path, 'by'] : path;
  return {
    source: truncateText(String(by)),
    getValue: compiler.varying(keyPath, () => compileTree(compiler, by, keyPath)),
    asText: as === 'text',
    direction: order === 'desc' ? -1 : 1,
    compareTexts: locale ? new Intl.Collator(locale).compare : compareText,
  };
}

class SortBuffer implements RecordBuffer {
  private readonly sorter = new Sorter<{ values: Value[]; location: SourceLocation }>((left, right) =>
    this.compareKeys(left.values, right.values),
  );
  /** For each key, the first value and the first numeric string. Later values are checked against them. */
  private readonly firstValues: unknown[] = [];
  private readonly firstNumerals: (string | undefined)[] = [];
  readonly #keys: Key[];
  readonly #context: EvaluationContext;

  constructor(keys: Key[], context: EvaluationContext) {
    this.#keys = keys;
    this.#context = context;
  }

  add(record: unknown, location: SourceLocation): undefined {
    const values = this.#keys.map((sortKey, index) =>
      this.toSortValue(sortKey, index, sortKey.getValue(record, this.#context)),
    );
    const size = values.reduce<number>((total, value) => total + (typeof value === 'string' ? value.length : 0), 0);
    this.sorter.add({ head: { values, location }, json: stringifyJson(record) }, size);
  }

  *finish(): Iterable<BufferedRecord> {
    for (const { head, json } of this.sorter.readSorted())
      yield { record: parseJson(json), place: head.location, size: json.length };
  }

  close(): void {
    this.sorter.close();
  }

  /** Validates `value` while an error can still be attributed to its record, so that `compareKeys` never throws. */
  private toSortValue({ source, asText }: Key, index: number, value: unknown): Value {
    if (isBlank(value)) return null;
    const createError = (problem: string): Error =>
      new ExpressionError(`${source} is ${describeValue(value)}, ${problem}`);
    if (typeof value === 'object' && !isNumber(value))
      throw createError('which has no order; for several keys, write a list');
    if (asText) return copyString(toText(value, 0));
    const first = (this.firstValues[index] ??= value);
    if (isNumber(first) ? !isNumber(value) : typeof first !== typeof value) {
      throw createError(`but in an earlier record it is ${describeValue(first)}; convert it with number() or text()`);
    }
    if (typeof value !== 'string') return isNumber(value) ? value : Number(value);
    const comparisonError = getComparisonError(value);
    if (comparisonError && (this.firstNumerals[index] ??= value) !== value) {
      throw createError(`and ${comparisonError}; to sort by characters, write { by: ${source}, as: text }`);
    }
    return copyString(getTextSortKey(value));
  }

  private compareKeys(left: Value[], right: Value[]): number {
    for (let index = 0; index < left.length; index++) {
      const first = left[index];
      const second = right[index];
      if (first === second) continue;
      if (first === null || second === null) return first === null ? 1 : -1;
      const { direction, compareTexts } = this.#keys[index]!;
      const order = typeof first === 'string' ? compareTexts(first, second as string) : compare(first, second);
      if (order !== 0) return order * direction;
    }
    return 0;
  }
}
