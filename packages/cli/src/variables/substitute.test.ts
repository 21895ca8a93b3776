import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { escapeVariables, substituteVariables } from './substitute.ts';

const fill = (source, variables) => substituteVariables(source, new Map(Object.entries(variables)));

test('no value changes the structure around it', async () => {
  const source = `a: \${env.x} # note\nb: { c: '\${env.x}', d: [ "<\${env.x}>" ] }\ne: is \${ env.x }.\nf: |\n  (\${env.x})\n  end\ng: last\n`;
  const unit = fc.constantFrom(...'a1 :#-\'"\\\n{}[],&*!|>%@`$ü.~'.split(''), 'null', '$&', '---');
  await fc.assert(
    fc.property(fc.string({ unit }), (x) => {
      const filled = fill(source, { x }).source;
      const expected = { a: x, b: { c: x, d: [`<${x}>`] }, e: `is ${x}.`, f: `(${x})\nend\n`, g: 'last' };
      expect(parse(filled, { schema: 'failsafe' })).toEqual(expected);
      expect(filled).toContain('# note');
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('a value that stands alone may be a number, a boolean or a list', () => {
  const { source } = fill("{ port: '${env.port}', on: '${env.on}', to: '${env.to}' }", {
    port: '22',
    on: 'false',
    to: ['a', 'b c'],
  });
  expect(parse(source)).toEqual({ port: 22, on: false, to: ['a', 'b c'] });
});

test('other templates, comments and an escaped placeholder stay', () => {
  const { source, problems } = fill('# ${env.a}\nb: ${record.id}\nc: |\n  `$${env.c}`\n', {});
  expect([source, problems]).toEqual(['# ${env.a}\nb: ${record.id}\nc: |\n  `${env.c}`\n', []]);
});

test('each variable that cannot be substituted is reported with its location', () => {
  expect(fill('a: x${env.hots}\nb: |\n  ${env.list}\n', { host: 'h', list: [] }).problems).toEqual([
    '1:5: the variable "hots" has no value; did you mean "host"?',
    '3:3: the variable "list" is a list, which cannot be part of a text',
  ]);
});

test('an exported source keeps the text of what looks like a variable', () => {
  const stored =
    'a: ${env.x} # ${env.x}\nb: \'$${ env.x }\'\nc: |\n  return `${env.x}${\n  env.x}`;\nd: "\\x24{env.x}"\n';
  const { source, problems } = fill(escapeVariables(stored), { x: 'filled' });
  expect([parse(source), problems]).toEqual([parse(stored), []]);
  expect(source).toContain(' # ${env.x}\n');
});
