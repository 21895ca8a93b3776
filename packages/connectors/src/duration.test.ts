import { expect, test } from 'vitest';
import { duration } from './duration.ts';

test('a duration becomes milliseconds', () => {
  const texts = ['0s', '500ms', '1.5s', '10m', '2h', '30d'];
  expect(texts.map((text) => duration.parse(text))).toEqual([0, 500, 1500, 600_000, 7_200_000, 2_592_000_000]);
});

test.each([5, '5', '-5s', '5M', '1h30m', ''])('%j is rejected with a hint', (value) => {
  expect(duration.safeParse(value).error?.issues[0].message).toContain('with its unit');
});
