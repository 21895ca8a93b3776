import { expect, test } from 'vitest';
import { computeTrend } from './trend.ts';

const sawtooth = (index) => 100 + (index % 7) * 15;

test.each([
  ['a leak under a sawtooth', (index) => sawtooth(index) + index, true],
  ['a sawtooth', sawtooth, false],
  ['a warm-up', (index) => Math.min(index, 30) * 5, false],
  ['one step', (index) => (index > 70 ? 160 : 100), false],
])('%s', (_, figure, rises) => {
  expect(
    computeTrend(
      Array.from({ length: 90 }, (_none, index) => figure(index)),
      20,
    ).rises,
  ).toBe(rises);
});
