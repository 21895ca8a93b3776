import type { Decimal } from '../decimal.ts';

/**
 * A spreadsheet shows 15 digits. Further digits of a formula result are floating-point error: 3 * 1.1 =
 * 3.3000000000000003. A constant may be a pasted result or may need all its digits, so it is rounded only if that
 * leaves 13 or fewer.
 */
export function removeRoundingError(number: number, isFormulaResult: boolean): number {
  if (Number.isInteger(number)) return number;
  const digits = number.toExponential(14);
  return isFormulaResult || digits.includes('00e') ? Number(digits) : number;
}

/** Text such as `0.07000000000000001` is the double 0.07 printed with 16 or 17 digits. Other long numbers stay exact. */
export function removeTextRoundingError(value: Decimal): number | Decimal {
  const double = value.toNumber();
  const digitCount = value.c.length;
  const isPrintedDouble = digitCount <= 17 && Number.isFinite(double) && value.eq(double.toPrecision(digitCount));
  return isPrintedDouble && !Number.isInteger(double) && double.toExponential(14).includes('00e') ? double : value;
}
