import { expect, test } from 'vitest';
import { mergeEdits } from './merge.ts';

const toLines = (letters) => [...letters].map((letter) => `${letter}\n`).join('');

test.each([
  ['changes to different lines', 'abcde', 'Abcde', 'abcdE', 'AbcdE'],
  ['an insertion and a removal', 'abcde', 'aXYbcde', 'abce', 'aXYbce'],
  ['the same change made by both', 'abcde', 'aBcde', 'aBcdE', 'aBcdE'],
  ['a change in the second of two equal blocks', 'abcxabc', 'aBcxabc', 'abcxaQc', 'aBcxaQc'],
])('combines %s', (_, base, theirs, mine, merged) => {
  expect(mergeEdits(toLines(base), toLines(theirs), toLines(mine))).toBe(toLines(merged));
});

test.each([
  ['different changes of one line', 'abc', 'aBc', 'aQc'],
  ['a change of a line that the other removed', 'abcde', 'ae', 'abCde'],
  ['different insertions at one position', 'ab', 'aXb', 'aYb'],
  ['a conflict, although an equal block exists elsewhere', 'abcdexabcde', 'abCdexabcde', 'abQdexabcde'],
  ['two new texts', '', 'a', 'b'],
])('does not combine %s', (_, base, theirs, mine) => {
  expect(mergeEdits(toLines(base), toLines(theirs), toLines(mine))).toBeUndefined();
});
