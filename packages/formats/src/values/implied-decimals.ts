import { DataError, quoteValue } from '../data-error.ts';
import { formatScalar } from './writable.ts';

/** A number, or text that is a plain numeral, as a numeral with a point. */
export function toNumeral(value: unknown): string {
  const text = formatScalar(value, 'the value');
  if (/^-?\d+(\.\d+)?$/.test(text)) return text;
  throw new DataError(`${quoteValue(text)} is not a number`);
}

/** Formats `value` with `decimalCount` implied decimals: 12.5 with two is `1250`. Throws instead of rounding. */
export function formatImpliedDecimal(value: unknown, decimalCount: number): string {
  const numeral = toNumeral(value);
  const [integerPart, fraction = ''] = numeral.split('.');
  if (/[1-9]/.test(fraction.slice(decimalCount))) {
    throw new DataError(`${numeral} has more than ${decimalCount} decimals; round it in the mapping`);
  }
  return (integerPart + fraction.slice(0, decimalCount).padEnd(decimalCount, '0')).replace(/^(-?)0+(?=\d)/, '$1');
}
