import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { NumberMap } from './number-map.ts';

test('behaves like a Map', async () => {
  const key = fc.oneof(fc.nat(200), fc.constantFrom(2 ** 32, 2 ** 52 + 1));
  await fc.assert(
    fc.property(fc.array(fc.tuple(key, fc.boolean()), { maxLength: 400, size: 'max' }), (steps) => {
      const [actual, expected] = [new NumberMap(), new Map()];
      for (const [index, [number, isInsert]] of steps.entries()) {
        if (isInsert) for (const map of [actual, expected]) map.set(number, { at: index });
        else expect(actual.delete(number)).toBe(expected.delete(number));
        expect([actual.size, actual.get(number)]).toEqual([expected.size, expected.get(number)]);
      }
      expect(new Map(actual)).toEqual(expected);
    }),
    { seed: 8, numRuns: 30 },
  );
});

test('iterates ascending keys in order, and skips a key deleted during iteration', () => {
  const map = new NumberMap();
  for (const key of [3, 63, 64, 65, 900, 901]) map.set(key, {});
  const visited = [];
  for (const key of map.keys()) {
    visited.push(key);
    map.delete(key);
    map.delete(key === 63 ? 64 : 901);
  }
  expect([visited, map.size]).toEqual([[3, 63, 65, 900], 0]);
});
