import Big from 'big.js';
import { DataError, quoteValue } from './data-error.ts';
import { limits } from './limits.ts';

/** A number that a double cannot represent exactly. Writers print it unquoted, with `toFixed()`. */
export type Decimal = Big;
export const Decimal = Big;

export function isDecimal(value: unknown): value is Decimal {
  return value instanceof Decimal;
}

/** Parses a plain numeral such as `-12.5` into a double if that round-trips, otherwise into a `Decimal`. */
export function parseExactNumber(numeral: string): number | Decimal {
  const double = Number(numeral);
  if (numeral.length <= 15 && !/e/i.test(numeral)) return double;
  if (String(double) === numeral) return double;
  const exact = numeral.length <= limits.digits ? new Decimal(numeral) : undefined;
  if (!exact || Math.abs(exact.e) > limits.digits) {
    throw new DataError(`the number ${quoteValue(numeral)} has more than the limit of ${limits.digits} digits`);
  }
  return Number.isFinite(double) && exact.eq(double) ? double : exact;
}
