import { z } from 'zod';
import { describeValue, ExpressionError, truncateText } from '../values/errors.ts';
import { isFields, getMember } from '../values/types.ts';
import { compileSchema } from './json-schema.ts';
import type { Compiled, Path, StepCompiler } from './step-compiler.ts';
import { defineStep, expression } from './step.ts';

const ruleOptions = z.strictObject({
  test: expression.describe('The condition that every record must meet.'),
  message: z
    .string()
    .optional()
    .describe('The error message for a record that fails the test. It may contain `${...}`.'),
});
const rule = z.union([expression, ruleOptions]);
const rules = z.array(rule).min(1);

const options = z.strictObject({
  schema: z
    .record(z.string(), z.unknown())
    .optional()
    .describe('A JSON Schema: draft 2020-12, or 2019-09 or 7 if its `$schema` says so.'),
  rules: rules.optional().describe('Conditions, each an expression or `{ test, message }`. They run after the schema.'),
});

export const validate = defineStep({
  schema: z
    .union([expression, rules, options])
    .describe(
      'Fails the records that violate a rule or a JSON Schema. With `rejects` they become rejected records instead.',
    ),
  fields: 'kept',
  deterministic: true,
  stateless: true,
  compile(config, compiler) {
    const checks: Compiled<void>[] = [];
    const schema = isFields(config) ? config.schema : undefined;
    if (schema) {
      compiler.attempt(['schema'], () => checks.push(compileSchema(schema)));
      compiler.reads();
      for (const name of isFields(schema.properties) ? Object.keys(schema.properties) : []) compiler.reads(name);
    }
    if (Array.isArray(config))
      checks.push(...config.map((ruleConfig, index) => compileRule(compiler, ruleConfig, [index])));
    else if (!isFields(config)) checks.push(compileRule(compiler, config, []));
    else if (config.rules)
      checks.push(...config.rules.map((ruleConfig, index) => compileRule(compiler, ruleConfig, ['rules', index])));
    else if (!schema) compiler.problem([], 'needs a schema or rules');
    return {
      kind: 'each',
      apply(record, context) {
        for (const check of checks) check(record, context);
        return record;
      },
    };
  },
});

function compileRule(compiler: StepCompiler, config: z.output<typeof rule>, path: Path): Compiled<void> {
  const { test, message }: z.output<typeof ruleOptions> = isFields(config) ? config : { test: config };
  const referenceCount = compiler.references.length;
  const passes = compiler.condition(test, isFields(config) ? [...path, 'test'] : path);
  const referencedFields = compiler.references
    .slice(referenceCount)
    .flatMap(({ name, member: field }) => (name === 'record' && field) || []);
  const formatMessage: Compiled<string> =
    message === undefined
      ? (record) => {
          const values = [...new Set(referencedFields)].map(
            (field) => `; ${field} is ${describeValue(getMember(record ?? {}, field))}`,
          );
          return `${truncateText(String(test))} does not hold${values.join('')}`;
        }
      : compiler.template(message, [...path, 'message']);
  return (record, context) => {
    if (!passes(record, context)) throw new ExpressionError(formatMessage(record, context));
  };
}
