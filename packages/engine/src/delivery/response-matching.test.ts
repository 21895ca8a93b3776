import { expect, test } from 'vitest';
import { parseTestSpec } from '../conversion/conversion.test-support.ts';
import { matchResponses } from './response-matching.ts';
import { renameSwitches } from './switch-ids.ts';

const file = (directory: string, options = {}) => ({ type: 'file', directory, ...options });
const [a, b, c] = ['a', 'b', 'c'].map((directory) => file(directory));
const createSpec = (responses) => parseTestSpec(JSON.stringify({ responses }));
const NEW = undefined;

test.each([
  ['a removal', [a, b, c], [b, c], [1, 2]],
  ['a reordering', [a, b, c], [c, a, b], [2, 0, 1]],
  ['an insertion', [a, b], [c, a, b], [NEW, 0, 1]],
  ['a removal and an appended response', [a, b], [b, c], [1, NEW]],
  ['a corrected address', [a, b, c], [a, file('x'), c], [0, 1, 2]],
  ['two corrected addresses', [a, b], [file('x'), file('y')], [0, 1]],
  ['a moved response with other options', [a, b], [b, file('a', { name: 'n' })], [1, 0]],
  ['a corrected address behind an insertion', [file('out/acme')], [c, file('new/acme')], [NEW, 0]],
  ['an id that is added', [a, b], [file('b', { id: 'x' }), a], [1, 0]],
  ['an id whose response is moved and re-pointed', [file('a', { id: 'x' }), b], [b, file('c', { id: 'x' })], [1, 0]],
  ['a replacement with another id', [file('a', { id: 'x' })], [file('b', { id: 'y' })], [NEW]],
  ['a replacement of another type', [a], [{ type: 'profile', profile: 'a' }], [NEW]],
  [
    'two responses with one target',
    [file('a', { name: 'x' }), file('a', { name: 'y' })],
    [file('a', { name: 'y', when: 'true' })],
    [1],
  ],
])('responses are matched across %s', (_, before, after, expected) => {
  const previous = createSpec(before).responses.map((spec) => ({ spec }));
  expect(matchResponses(previous, createSpec(after).responses)).toEqual(expected);
});

test.each([0, 1])('of two responses that could have been removed, the preferred one at %i remains', (preferred) => {
  const previous = createSpec([a, b]).responses.map((spec, index) => ({ spec, isPreferred: index === preferred }));
  expect(matchResponses(previous, createSpec([c]).responses)).toEqual([preferred]);
});

test.each([
  ['swap with their responses', ['file', 'file_3'], [c, b, a], ['file_3', 'file']],
  ['take an id that is added', ['file_2'], [a, file('b', { id: 'erp' }), c], ['erp']],
  ['are kept for a removed response', ['file'], [b, c], ['file@2']],
  ['return with their response', ['file@1'], [a, file('old'), b, c], ['file_2']],
  ['do not pass to a new response', ['file@1'], [file('new'), a, b, c], ['file@1']],
  ['orphaned by 0.1.0 do not pass to a response that moves', ['file_4'], [file('new'), a, b, c], [undefined]],
])('switches %s', (_, offIds, next, expected) => {
  const saved = { version: 2, spec: createSpec([a, b, c]) };
  expect(renameSwitches(saved, offIds, { 1: createSpec([file('old')]) }, createSpec(next))).toEqual(expected);
});
