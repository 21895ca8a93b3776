import { describeValue, ExpressionError } from '../values/errors.ts';
import { isFields } from '../values/types.ts';
import { compileItems, compileMerge, compileTree } from './field-tree.ts';
import { defineStep, DROP, expression, tree } from './step.ts';

export const filter = defineStep({
  schema: expression.describe("Keeps the records for which a condition holds, as in `record.status !== 'cancelled'`."),
  fields: 'kept',
  deterministic: true,
  stateless: true,
  compile(source, compiler) {
    const test = compiler.condition(source, []);
    return { kind: 'each', apply: (record, context) => (test(record, context) ? record : DROP) };
  },
});

export const map = defineStep({
  schema: tree.describe(
    'Replaces each record with a tree of expressions, or with one expression. In the tree, `$const` is a constant, ' +
      '`$each` (with `$as`) maps a list, `$if` leaves a field out, and `$value` and `$values` give one value or several.',
  ),
  fields: 'replaced',
  deterministic: true,
  stateless: true,
  compile: (node, compiler) => ({ kind: 'each', apply: compileTree(compiler, node, []) }),
});

export const set = defineStep({
  schema: tree.describe('Adds or replaces fields, written as in `map`, and keeps the others, also in nested objects.'),
  fields: 'kept',
  deterministic: true,
  stateless: true,
  compile: (fields, compiler) => ({ kind: 'each', apply: compileMerge(compiler, fields) }),
});

export const split = defineStep({
  schema: tree.describe(
    'Replaces each record with none, one or many: the items of an expression, or those of a tree with `$each`.',
  ),
  fields: 'replaced',
  deterministic: true,
  stateless: true,
  splits: true,
  compile: (node, compiler) => ({ kind: 'split', apply: compileItems(compiler, node) }),
});

/** Copies `record` and adds the fetched `result`: as the field `into`, or else merged at the top level. */
export function mergeFields(record: unknown, result: unknown, into: string | undefined): unknown {
  if (!isFields(record)) throw new ExpressionError('the record has no named fields to add to');
  if (into !== undefined) return { ...record, [into]: result };
  if (result === null || isFields(result)) return { ...record, ...result };
  throw new ExpressionError(
    `the result is ${describeValue(result)}, which has no fields to add; name a field in "into"`,
  );
}
