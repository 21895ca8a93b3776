import { stringifyJson } from '@yardmaster/formats';
import { type Fields, isFields } from '../values/types.ts';
import { compileTree } from './field-tree.ts';
import { defineStep, tree } from './step.ts';

export const vars = defineStep({
  schema: tree.describe(
    'Sets variables, written as in `map`. Later steps, the responses and every later job of the chain see them as `vars`.',
  ),
  fields: 'kept',
  deterministic: true,
  setsVars: true,
  compile(node, compiler) {
    if (!isFields(node) || Object.keys(node).some((key) => key.startsWith('$'))) {
      compiler.problem([], 'write the variables to set, as in { order: record.id }');
    }
    const compute = compileTree(compiler, node, []);
    // A variable that the step also reads, such as a sum, is an accumulator over all records, so it is not sampled.
    const accumulators = new Set(compiler.references.filter(({ name }) => name === 'vars').map(({ member }) => member));
    return {
      kind: 'each',
      apply(record, context) {
        const scope = context.scope!;
        const assigned = compute(record, context) as Fields;
        scope.vars = { ...scope.vars, ...assigned };
        let samples = (scope.varSamples ??= new Map()).get(compute);
        if (!samples) scope.varSamples.set(compute, (samples = new Map()));
        for (const name in assigned) if (!accumulators.has(name)) addSample(samples, name, assigned[name]);
        return record;
      },
    };
  },
});

function addSample(samples: Map<string, unknown[]>, name: string, value: unknown): void {
  if (value == null || value === '') return;
  const values = samples.get(name);
  if (!values) samples.set(name, [value]);
  else if (values.length === 1 && value !== values[0] && stringifyJson(value) !== stringifyJson(values[0]))
    values.push(value);
}
