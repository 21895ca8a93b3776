import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeColumn } from './columns.ts';
import { pack, packMessage, unpack } from './packing.ts';

const leaf = fc.oneof(
  fc.constantFrom(null, undefined, true, 0, 'same', 2 ** 40),
  fc.string({ unit: 'grapheme' }),
  fc.uint8Array().map((bytes) => Buffer.from(bytes)),
);
const key = fc.constantFrom('a', 'b', 'c', 'constructor', 'toString', '__proto__', '7');
const anyValue = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 3 }, leaf, fc.array(tie('value')), fc.dictionary(key, tie('value'), { maxKeys: 3 })),
})).value;
const job = fc.record(
  {
    id: fc.nat(),
    status: fc.constant('succeeded'),
    output: fc.uint8Array().map((bytes) => Buffer.from(bytes)),
    children: fc.array(fc.record({ step: fc.constant('1'), report: fc.record({ at: fc.nat(), detail: leaf }) })),
  },
  { noNullPrototype: true },
);

test.each([
  ['uniform jobs', job],
  ['mostly uniform jobs', fc.oneof({ arbitrary: job, weight: 9 }, { arbitrary: anyValue, weight: 1 })],
  ['arbitrary values', anyValue],
])('a batch of %s round-trips like plain msgpack, preserving key order', async (_, row) => {
  await fc.assert(
    fc.property(fc.array(row, { maxLength: 12, size: 'max' }), (jobs) => {
      const [actual, expected] = [packMessage, pack].map((packer) => unpack(Buffer.from(packer({ type: 'x', jobs }))));
      expect(JSON.stringify(actual, (_key, value) => (value === undefined ? '(undefined)' : value))).toBe(
        JSON.stringify(expected, (_key, value) => (value === undefined ? '(undefined)' : value)),
      );
    }),
    { seed: 8, numRuns: 200 },
  );
});

test('a value shared by all jobs is packed once', () => {
  const jobs = Array.from({ length: 100 }, (_, index) => ({ n: index, profile: 'a-profile-with-a-long-name' }));
  expect(packMessage({ jobs }).length).toBeLessThan(200);
});

test.each([
  ['lengths beyond its bytes', ['bytes', [1e9], Buffer.alloc(1)]],
  ['lists that overlap', ['lists', [2, -2, 2], ['any', [1, 2]]]],
  ['no field that determines the row count', ['objects', ['a'], [1]]],
  ['a key that would set the prototype', ['objects', ['__proto__'], [['any', [{}]]]]],
  ['too many keys', ['objects', Array.from({ length: 33 }, (_, index) => `k${index}`), [['any', [1]]]]],
])('a column with %s is rejected', (_, column) => {
  expect(() => decodeColumn(column)).toThrow();
});
