import { Decimal, parseExactNumber, isDecimal } from '@yardmaster/formats';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { add, divide, multiply, remainder, round, ROUNDING_MODES, subtract } from './arithmetic.ts';
import { compare } from './comparison.ts';

const RUNS = { seed: 20270131, numRuns: 4000 };

/** Mostly near the edges of the fast path: 15 digits, 10 places and 2^53. */
const numeral = fc
  .tuple(
    fc.oneof(
      fc.bigInt(-99_999n, 99_999n),
      fc.bigInt(-(10n ** 8n), 10n ** 8n),
      fc.bigInt(-(10n ** 16n), 10n ** 16n),
      fc.bigInt(2n ** 53n - 5n, 2n ** 53n + 5n),
      fc.bigInt(-(10n ** 25n), 10n ** 25n),
    ),
    fc.oneof(fc.constant(0), fc.integer({ min: 0, max: 4 }), fc.integer({ min: -6, max: 14 })),
  )
  .map(([digits, places]) => new Decimal(`${digits}e${-places}`).toFixed());

function expectSame(result, expected) {
  expect(new Decimal(result).toFixed()).toBe(expected.plus(0).toFixed());
  expect(Object.is(result, -0)).toBe(false);
  expect(isDecimal(result)).toBe(isDecimal(parseExactNumber(expected.toFixed())));
}

test.each([
  ['plus', add],
  ['minus', subtract],
  ['times', multiply],
  ['mod', remainder],
])('%s agrees with big.js', async (method, operate) => {
  await fc.assert(
    fc.property(numeral, numeral, (left, right) => {
      fc.pre(method !== 'mod' || right !== '0');
      expectSame(operate(parseExactNumber(left), parseExactNumber(right)), new Decimal(left)[method](right));
    }),
    RUNS,
  );
});

test('dividing a product returns the factor', async () => {
  await fc.assert(
    fc.property(numeral, numeral, (left, right) => {
      fc.pre(right !== '0');
      expectSame(
        divide(parseExactNumber(new Decimal(left).times(right).toFixed()), parseExactNumber(right)),
        new Decimal(left),
      );
    }),
    RUNS,
  );
});

test('any quotient is right to 20 places and to 15 digits', async () => {
  await fc.assert(
    fc.property(numeral, numeral, (left, right) => {
      fc.pre(right !== '0');
      const error = new Decimal(divide(parseExactNumber(left), parseExactNumber(right))).times(right).minus(left).abs();
      expect(error.lte(new Decimal(right).abs().times('0.5e-20'))).toBe(true);
      expect(error.lte(new Decimal(left).abs().times('0.5e-14'))).toBe(true);
    }),
    { ...RUNS, numRuns: 1000 },
  );
});

test('rounding and comparing agree with big.js', async () => {
  await fc.assert(
    fc.property(numeral, numeral, fc.integer({ min: -2, max: 5 }), fc.nat(3), (left, right, places, mode) => {
      expectSame(round(parseExactNumber(left), places, ROUNDING_MODES[mode]), new Decimal(left).round(places, mode));
      expect(compare(parseExactNumber(left), parseExactNumber(right))).toBe(new Decimal(left).cmp(right));
    }),
    RUNS,
  );
});
