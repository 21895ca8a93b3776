import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { describeFunctions } from './index.ts';
import { getStepErrors } from './steps.test-support.ts';

const readDocsPage = (name) => readFileSync(new URL(`../../../docs/profiles/${name}`, import.meta.url), 'utf8');

test.each(['expressions.md', 'steps.md'])('the steps in %s are valid', (name) => {
  const steps = [...readDocsPage(name).matchAll(/```yaml\n(.*?)```/gs)].flatMap(([, yaml]) => parse(yaml).steps);
  expect(steps.length).toBeGreaterThan(1);
  // The engine adds these steps, so this package cannot check them.
  const builtinSteps = steps.filter((step) => !('http' in step || 'call' in step));
  expect(builtinSteps.flatMap(getStepErrors)).toEqual([]);
});

test('docs/profiles/expressions.md matches the description of every function', () => {
  const rows = readDocsPage('expressions.md').replace(/ +/g, ' ');
  const missing = describeFunctions().filter(
    (entry) => !rows.includes(`| \`${entry.signature}\` | ${entry.description} |`),
  );
  expect(missing).toEqual([]);
});
