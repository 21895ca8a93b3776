import { DataError, quoteValue } from '../data-error.ts';
import { parseExactNumber } from '../decimal.ts';
import { createCellReader, type ReadCell } from '../table/cells.ts';
import { formatDateTime, parseDate, parseDateTime } from '../values/dates.ts';
import { formatImpliedDecimal, toNumeral } from '../values/implied-decimals.ts';
import type { NumberReader } from '../values/numbers.ts';
import { formatScalar } from '../values/writable.ts';
import type { Field } from './layout.ts';

/** The last digit of a signed COBOL number: 0 to 9 with a plus, then 0 to 9 with a minus. */
const overpunched = '{ABCDEFGHI}JKLMNOPQR';

/** Returns the converter for a field's unpadded text in one input, or undefined for an untyped field. */
export function createFieldReader(
  { type, format, decimals, sign }: Field,
  numbers: NumberReader,
): ReadCell | undefined {
  if (!type) return undefined;
  const convert: ReadCell =
    decimals === undefined
      ? createCellReader({ type, format }, numbers)
      : (text) => parseImpliedDecimal(text as string, decimals);
  if (sign === 'overpunch') return (text) => convert(decodeOverpunch(text as string));
  if (type !== 'date' && type !== 'datetime') return convert;
  return (text) => (/^0+$/.test(text as string) ? null : convert(text));
}

/** Keeps zeros: a number ignores them, and in text they are indistinguishable from data. */
export function stripPadding(line: string, from: number, to: number, { pad, align }: Field): string {
  if (to > line.length) to = line.length;
  if (pad !== ' ' && pad !== '0') {
    if (align === 'right') while (from < to && line[from] === pad) from++;
    else while (from < to && line[to - 1] === pad) to--;
  }
  while (from < to && isPadding(line.charCodeAt(to - 1))) to--;
  while (from < to && isPadding(line.charCodeAt(from))) from++;
  return line.slice(from, to);
}

/** Mainframes fill with NUL as well as with spaces. */
function isPadding(code: number): boolean {
  return code === 32 || code === 0;
}

function parseImpliedDecimal(text: string, decimals: number): unknown {
  if (text === '') return null;
  const [, before, digits, after] = /^([-+]?) *(\d+)([-+]?)$/.exec(text) ?? [];
  if (!digits || (before && after))
    throw new DataError(`${quoteValue(text)} is not a number with ${decimals} implied decimals`);
  const negative = before === '-' || after === '-';
  // Both operands are exact, so the quotient is the double nearest to the numeral.
  if (digits.length <= 15 && decimals <= 15) return (negative ? 0 - Number(digits) : Number(digits)) / 10 ** decimals;
  return parseExactNumber(`${negative ? '-' : ''}${digits}e-${decimals}`);
}

function decodeOverpunch(text: string): string {
  const index = text === '' ? -1 : overpunched.indexOf(text.at(-1)!);
  return index < 0 ? text : `${index >= 10 ? '-' : ''}${text.slice(0, -1)}${index % 10}`;
}

/** Formats `value` for `field`. Only a number is padded here, since zeros follow its sign. */
export function formatField(field: Field, value: unknown, decimal: string): string {
  if (field.numeric) return formatNumber(field, value, decimal);
  const text = formatScalar(value, 'the value');
  if (field.type === 'boolean' && typeof value === 'boolean' && field.width < 5) return value ? 'Y' : 'N';
  if (field.type !== 'date' && field.type !== 'datetime') return text;
  const iso = field.type === 'date' ? parseDate(text) : parseDateTime(text);
  if (!field.format) return field.type === 'date' && field.width < 10 ? iso.replaceAll('-', '') : iso;
  return formatDateTime(iso, field.format);
}

function formatNumber({ type, decimals, sign, pad, width }: Field, value: unknown, decimal: string): string {
  const decimalCount = decimals ?? (type === 'integer' ? 0 : undefined);
  const numeral =
    decimalCount === undefined ? toNumeral(value).replace('.', decimal) : formatImpliedDecimal(value, decimalCount);
  const minus = numeral.startsWith('-') ? '-' : '';
  let digits = numeral.slice(minus.length);
  if (sign === 'overpunch') digits = digits.slice(0, -1) + overpunched[Number(digits.at(-1)) + (minus ? 10 : 0)];
  else if (sign === 'trailing') digits += minus || ' ';
  else return minus + (pad === '0' ? digits.padStart(width - minus.length, pad) : digits);
  return digits;
}
