import { Decimal } from '@yardmaster/formats';
import { add, divide, fromDecimal, multiply, negate, subtract } from './arithmetic.ts';
import { asNumber, type ExactNumber } from './types.ts';

/**
 * A non-terminating quotient, kept exact within one formula. Rounding it immediately would make `10 / 3 * 3` less than
 * 10, and `0.1 / 12 * 3` one cent too low.
 */
class Fraction {
  readonly numerator: Decimal;
  readonly denominator: Decimal;

  constructor(numerator: Decimal, denominator: Decimal) {
    this.numerator = numerator;
    this.denominator = denominator;
  }
}

type Operator = (left: unknown, right: unknown) => ExactNumber | Fraction;

function asFraction(value: unknown, position: number): Fraction {
  return value instanceof Fraction ? value : new Fraction(new Decimal(asNumber(value, position)), new Decimal(1));
}

function createFractionOperator(
  plain: Operator,
  combine: (left: Fraction, right: Fraction) => ExactNumber | Fraction,
): Operator {
  return (left, right) =>
    left instanceof Fraction || right instanceof Fraction
      ? combine(asFraction(left, 0), asFraction(right, 1))
      : plain(left, right);
}

function divideExactly(left: unknown, right: unknown): ExactNumber | Fraction {
  const rounded = divide(left, right);
  if (subtract(multiply(rounded, right), left) === 0) return rounded;
  return new Fraction(asFraction(left, 0).numerator, asFraction(right, 1).numerator);
}

function addFractions(left: Fraction, right: Fraction): Fraction {
  return new Fraction(
    left.numerator.times(right.denominator).plus(right.numerator.times(left.denominator)),
    left.denominator.times(right.denominator),
  );
}

function negateNumerator({ numerator, denominator }: Fraction): Fraction {
  return new Fraction(numerator.neg(), denominator);
}

export const FRACTION_OPERATORS: Partial<Record<string, Operator>> = {
  '+': createFractionOperator(add, addFractions),
  '-': createFractionOperator(subtract, (left, right) => addFractions(left, negateNumerator(right))),
  '*': createFractionOperator(
    multiply,
    (left, right) => new Fraction(left.numerator.times(right.numerator), left.denominator.times(right.denominator)),
  ),
  '/': createFractionOperator(divideExactly, (left, right) =>
    divideExactly(
      fromDecimal(left.numerator.times(right.denominator)),
      fromDecimal(left.denominator.times(right.numerator)),
    ),
  ),
};

export function negateFraction(value: unknown): ExactNumber | Fraction {
  return value instanceof Fraction ? negateNumerator(value) : negate(value);
}

/** Rounds the result of a formula. This is its only rounding. */
export function roundFraction(value: unknown): unknown {
  return value instanceof Fraction ? divide(fromDecimal(value.numerator), fromDecimal(value.denominator)) : value;
}
