import { expect, test } from 'vitest';
import { createTestLibrary, parseTestSpec } from '../conversion/conversion.test-support.ts';
import { runTests } from './run-tests.ts';

const profile = 'steps: [{ map: { id: record.id, half: record.n / 2 } }]\nrejects: { profile: bad, max: 1 }';

async function getTestOutcome(test) {
  for await (const result of runTests(
    parseTestSpec(`${profile}\ntests:\n  - ${test}`),
    createTestLibrary(),
    import.meta.dirname,
  )) {
    return result.failure ?? 'passed';
  }
}

test.each([
  ['{ input: { id: 007, n: 3 }, output: { half: 1.50, id: 007 } }', /^passed$/],
  [`{ input: '{"id":7,"n":3}', output: '{"id":7,"half":1.5}' }`, /^passed$/],
  ['{ input: { id: "7", n: 3 }, output: { half: 1.5, id: 7 } }', /^the output differs/],
  [`{ input: { id: 7, n: 3 }, output: '{"id":7,"half":1.5} ' }`, /^the output differs/],
  ['{ input: [{ id: 7 }], output: [] }', /^expected 0 rejected records, but there were 1\n/],
  ['{ input: [{ id: 7 }], output: [], rejected: 1 }', /^passed$/],
  ['{ input: [{}, {}], error: rejects.max }', /^passed$/],
  ['{ input: [{}, {}], error: other }', /^expected an error with "other", but it was: /],
  ['{ input: [], error: other }', /there was none$/],
  ['{ input: [], output: [], acknowledgement: UCI }', /^expected an acknowledgement with "UCI", but got none$/],
  ['{ inputFile: none.json, output: [] }', /none.json/],
])('%s', async (source, outcome) => expect(await getTestOutcome(source)).toMatch(outcome));
