import { Decimal, parseExactNumber, limits } from '@yardmaster/formats';
import { OperandError } from './errors.ts';
import { asInteger, asNumber, type ExactNumber } from './types.ts';

// Decimals of up to 15 digits and the doubles nearest to them correspond one to one. So operands are scaled to
// integers below 1e15, which doubles hold exactly, and one correctly rounded division scales the result back.
// Whatever does not fit goes to big.js. Adding 0 turns -0 into 0.
const MAX_SCALED_INTEGER = 1e15;
const MAX_DECIMAL_PLACES = 10;
const POWERS_OF_TEN = Float64Array.from({ length: 2 * MAX_DECIMAL_PLACES + 1 }, (_, exponent) =>
  Number(`1e${exponent}`),
);

const QUOTIENT_PLACES = 20;
const QUOTIENT_DIGITS = 15;
/** A separate constructor, because big.js reads the division precision from the constructor. */
const Quotient = Decimal();

/** The number of decimal places, or -1 if the scaled value would not be exact. */
function countDecimalPlaces(value: number): number {
  for (let places = 0; places <= MAX_DECIMAL_PLACES; places++) {
    const scaled = scale(value, places);
    if (!(Math.abs(scaled) < MAX_SCALED_INTEGER)) break;
    if (scaled / POWERS_OF_TEN[places]! === value) return places;
  }
  return -1;
}

function scale(value: number, places: number): number {
  return Math.round(value * POWERS_OF_TEN[places]!);
}

/** The number of decimal places that scales both operands to exact integers, or -1. */
function getCommonScale(left: number, right: number): number {
  const leftPlaces = countDecimalPlaces(left);
  const rightPlaces = countDecimalPlaces(right);
  if (leftPlaces < 0 || rightPlaces < 0) return -1;
  const places = Math.max(leftPlaces, rightPlaces);
  return Math.abs(scale(left, places)) + Math.abs(scale(right, places)) < MAX_SCALED_INTEGER ? places : -1;
}

function toDecimal(value: unknown, position: number): Decimal {
  return new Decimal(asNumber(value, position));
}

export function fromDecimal(value: Decimal): ExactNumber {
  return value.c[0] === 0 ? 0 : parseExactNumber(value.toString());
}

export function add(left: unknown, right: unknown): ExactNumber {
  if (typeof left === 'number' && typeof right === 'number') {
    const sum = left + right;
    if (Number.isSafeInteger(left) && Number.isSafeInteger(right) && Number.isSafeInteger(sum)) return sum;
    const places = getCommonScale(left, right);
    if (places >= 0) return (scale(left, places) + scale(right, places)) / POWERS_OF_TEN[places]!;
  }
  return fromDecimal(toDecimal(left, 0).plus(toDecimal(right, 1)));
}

export function negate(value: unknown): ExactNumber {
  const number = asNumber(value, 0);
  return typeof number === 'number' ? 0 - number : number.neg();
}

export function subtract(left: unknown, right: unknown): ExactNumber {
  return add(asNumber(left, 0), negate(asNumber(right, 1)));
}

/** The exact product, or NaN if double arithmetic cannot guarantee it. */
function multiplyDoubles(left: number, right: number): number {
  const integerProduct = left * right;
  if (Number.isInteger(left) && Number.isInteger(right) && Number.isSafeInteger(integerProduct))
    return integerProduct + 0;
  const leftPlaces = countDecimalPlaces(left);
  const rightPlaces = countDecimalPlaces(right);
  if (leftPlaces < 0 || rightPlaces < 0) return NaN;
  const product = scale(left, leftPlaces) * scale(right, rightPlaces);
  return Math.abs(product) < MAX_SCALED_INTEGER ? product / POWERS_OF_TEN[leftPlaces + rightPlaces]! + 0 : NaN;
}

export function multiply(left: unknown, right: unknown): ExactNumber {
  if (typeof left === 'number' && typeof right === 'number') {
    const product = multiplyDoubles(left, right);
    if (!Number.isNaN(product)) return product;
  }
  return fromDecimal(toDecimal(left, 0).times(toDecimal(right, 1)));
}

function asDivisor(value: unknown): Decimal {
  const divisor = toDecimal(value, 1);
  if (divisor.eq(0)) throw new OperandError(1, 0, ', and nothing can be divided by zero');
  return divisor;
}

/** Rounds at 20 places, or later where that would lose the dividend's places or leave few significant digits. */
export function divide(left: unknown, right: unknown): ExactNumber {
  if (typeof left === 'number' && typeof right === 'number' && right !== 0) {
    const places = getCommonScale(left, right);
    const quotient = places < 0 ? NaN : scale(left, places) / scale(right, places);
    if (multiplyDoubles(quotient, right) === left) return quotient + 0;
  }
  const dividend = toDecimal(left, 0);
  const divisor = asDivisor(right);
  const dividendPlaces = dividend.c.length - 1 - dividend.e;
  Quotient.DP = Math.max(QUOTIENT_PLACES, dividendPlaces + divisor.e, QUOTIENT_DIGITS + divisor.e - dividend.e);
  return fromDecimal(new Quotient(dividend).div(divisor));
}

export function remainder(left: unknown, right: unknown): ExactNumber {
  if (typeof left === 'number' && typeof right === 'number' && right !== 0) {
    const places = getCommonScale(left, right);
    if (places >= 0) return (scale(left, places) % scale(right, places)) / POWERS_OF_TEN[places]! + 0;
  }
  return fromDecimal(toDecimal(left, 0).mod(asDivisor(right)));
}

export function power(base: unknown, exponent: unknown): ExactNumber {
  const decimal = toDecimal(base, 0);
  const times = asInteger(exponent, 1);
  const digits = Math.abs(times) * Math.max(decimal.c.length, Math.abs(decimal.e));
  if (digits > 2 * limits.digits) throw new Error(`the result could have more than ${limits.digits} digits`);
  const product = fromDecimal(decimal.pow(Math.abs(times)));
  if (times >= 0) return product;
  if (product === 0) throw new OperandError(0, 0, ', and nothing can be divided by zero');
  return divide(1, product);
}

export function squareRoot(value: unknown): ExactNumber {
  const square = toDecimal(value, 0);
  if (square.lt(0)) throw new OperandError(0, value, ', which has no square root');
  Quotient.DP = Math.max(QUOTIENT_PLACES, QUOTIENT_DIGITS - Math.floor(square.e / 2));
  return fromDecimal(new Quotient(square).sqrt());
}

export function absolute(value: unknown): ExactNumber {
  const number = asNumber(value, 0);
  return typeof number === 'number' ? Math.abs(number) : number.abs();
}

/** The indexes of the first four equal big.js's rounding mode constants. */
export const ROUNDING_MODES = ['down', 'half-up', 'half-even', 'up', 'floor', 'ceiling'] as const;
export type RoundingMode = (typeof ROUNDING_MODES)[number];

export function round(value: ExactNumber, places: number, mode: RoundingMode): ExactNumber {
  const negative = typeof value === 'number' ? value < 0 : value.lt(0);
  if (mode === 'floor') return round(value, places, negative ? 'up' : 'down');
  if (mode === 'ceiling') return round(value, places, negative ? 'down' : 'up');
  const currentPlaces = typeof value === 'number' && places >= 0 ? countDecimalPlaces(value) : -1;
  if (currentPlaces < 0) {
    return fromDecimal(new Decimal(value).round(places, ROUNDING_MODES.indexOf(mode) as 0 | 1 | 2 | 3));
  }
  if (currentPlaces <= places) return value;
  const scaled = Math.abs(scale(value as number, currentPlaces));
  const unit = POWERS_OF_TEN[currentPlaces - places]!;
  const dropped = scaled % unit;
  const kept = (scaled - dropped) / unit;
  const tieRoundsUp = mode === 'half-up' || kept % 2 === 1;
  const roundsUp = mode === 'up' || (mode !== 'down' && (2 * dropped > unit || (2 * dropped === unit && tieRoundsUp)));
  const magnitude = (roundsUp ? kept + 1 : kept) / POWERS_OF_TEN[places]!;
  return negative ? 0 - magnitude : magnitude;
}
