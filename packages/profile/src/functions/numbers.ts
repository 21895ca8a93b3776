import { Decimal, NumberReader, parseNumber } from '@yardmaster/formats';
import type { EvaluationContext } from '../library.ts';
import {
  absolute,
  add,
  divide,
  multiply,
  negate,
  power,
  remainder,
  round,
  ROUNDING_MODES,
  squareRoot,
  subtract,
} from '../values/arithmetic.ts';
import { compare } from '../values/comparison.ts';
import { OperandError } from '../values/errors.ts';
import {
  asChoice,
  asInteger,
  asNumber,
  asText,
  getElementText,
  type ExactNumber,
  isNumber,
  toText,
} from '../values/types.ts';
import { type Builtin, type BuiltinImplementation, skipBlank } from './builtin.ts';
import { findExtremum } from './lists.ts';

const MAX_DECIMAL_PLACES = 100;
const DECIMAL_MARK_HINT = "state the decimal mark, as in number(value, ',')";

/** Decimal mark argument for derived text, to which the input's decimal mark does not apply. */
export const UNKNOWN_MARK = Symbol('unknown mark');

function readNumber(this: EvaluationContext, value: unknown, mark?: unknown, position = 0): ExactNumber {
  if (isNumber(value)) return value;
  const text = asText(getElementText(value), position);
  const inputReader = this.scope?.shape?.numbers;
  if (mark === UNKNOWN_MARK)
    return new NumberReader(
      undefined,
      !inputReader || inputReader.mark === '.' ? '.' : undefined,
      DECIMAL_MARK_HINT,
    ).number(text);
  if (mark != null) return parseNumber(text, asChoice(mark, 1, ['.', ',']));
  if (!this.scope) return parseNumber(text, undefined, DECIMAL_MARK_HINT);
  return (inputReader ?? (this.numbers ??= new NumberReader(undefined, '.', DECIMAL_MARK_HINT))).number(text);
}

const toNumber = skipBlank(function (value, mark) {
  return readNumber.call(this, value, mark);
});

function asDecimalPlaces(value: unknown, minimum: number): number {
  const places = asInteger(value, 1);
  if (places < minimum || places > MAX_DECIMAL_PLACES)
    throw new OperandError(1, value, `, not from ${minimum} to ${MAX_DECIMAL_PLACES}`);
  return places;
}

function roundTo(value: unknown, places: unknown = 0, mode: unknown = 'half-up'): ExactNumber {
  const name = asChoice(typeof mode === 'number' ? ROUNDING_MODES[mode] : mode, 2, ROUNDING_MODES);
  return round(asNumber(value, 0), asDecimalPlaces(places, -MAX_DECIMAL_PLACES), name);
}

function formatFixed(value: unknown, places: number): string {
  const rounded = round(asNumber(value, 0), places, 'half-up');
  if (typeof rounded !== 'number') return new Decimal(rounded).toFixed(places);
  const [whole, fraction = ''] = toText(rounded, 0).split('.');
  return places === 0 ? whole! : `${whole}.${fraction.padEnd(places, '0')}`;
}

function formatNumber(value: unknown, places: unknown, mark: unknown = '.', separator: unknown = ''): string {
  const [whole, fraction] = formatFixed(value, asDecimalPlaces(places, 0)).split('.');
  const groupSeparator = asText(separator, 3);
  const grouped = groupSeparator === '' ? whole! : whole!.replace(/\B(?=(?:\d{3})+$)/g, () => groupSeparator);
  return fraction === undefined ? grouped : grouped + asText(mark, 2) + fraction;
}

export const numberHelpers: Builtin[] = [
  {
    signature: 'number(value, mark?)',
    description:
      "The exact number in text such as `1,234.50` or `12-`. The decimal mark is `mark` (`'.'` or `','`), or else that of the input. A blank gives `null`.",
    run: toNumber,
  },
  {
    signature: 'decimal(value, mark?)',
    description: 'As `number`, for use with methods such as `times` and `round`. In a script it gives a big.js number.',
    run: toNumber,
  },
  {
    signature: 'round(value, places?, mode?)',
    description:
      'Rounds to `places` (default 0). `mode` is `half-up` (default; a half goes away from zero), `half-even`, `down`, `up`, `floor` or `ceiling`.',
    run: roundTo,
  },
  {
    signature: 'formatNumber(value, places, mark?, separator?): text',
    description:
      "Text with exactly `places` decimals, rounded half up. `formatNumber(1234.5, 2, ',', '.')` is `1.234,50`; the mark `''` implies the decimals.",
    run: skipBlank(formatNumber),
  },
];

/** Methods such as `times` are always arithmetic, so a numeric string argument is safe to convert. */
function createNumberMethod(operate: (left: ExactNumber, right: ExactNumber) => unknown): BuiltinImplementation {
  return function (left, right, mark) {
    return operate(asNumber(left, 0), readNumber.call(this, right, mark, 1));
  };
}

export const numberMethods: Builtin[] = [
  { signature: 'plus(number)', description: 'As `+`.', run: createNumberMethod(add) },
  { signature: 'minus(number)', description: 'As `-`.', run: createNumberMethod(subtract) },
  { signature: 'times(number)', description: 'As `*`.', run: createNumberMethod(multiply) },
  { signature: 'div(number)', description: 'As `/`.', run: createNumberMethod(divide) },
  { signature: 'mod(number)', description: 'As `%`.', run: createNumberMethod(remainder) },
  { signature: 'pow(number)', description: 'As `**`.', run: createNumberMethod(power) },
  { signature: 'eq(number)', description: 'As `===`.', run: createNumberMethod((a, b) => compare(a, b) === 0) },
  { signature: 'lt(number)', description: 'As `<`.', run: createNumberMethod((a, b) => compare(a, b) < 0) },
  { signature: 'lte(number)', description: 'As `<=`.', run: createNumberMethod((a, b) => compare(a, b) <= 0) },
  { signature: 'gt(number)', description: 'As `>`.', run: createNumberMethod((a, b) => compare(a, b) > 0) },
  { signature: 'gte(number)', description: 'As `>=`.', run: createNumberMethod((a, b) => compare(a, b) >= 0) },
  { signature: 'abs()', description: 'The absolute value.', run: absolute },
  { signature: 'neg()', description: 'The negated number.', run: negate },
  { signature: 'round(places?, mode?)', description: 'As the helper `round`.', run: roundTo },
  {
    signature: 'toNumber()',
    description: 'The number itself, with all its digits.',
    run: (value) => asNumber(value, 0),
  },
  {
    signature: 'toFixed(places?): text',
    description: 'Text with exactly `places` decimals, rounded half up: `1.005` gives `1.01`.',
    run: (value, places = 0) => formatFixed(value, asDecimalPlaces(places, 0)),
  },
];

const whole =
  (mode: 'floor' | 'ceiling' | 'down'): BuiltinImplementation =>
  (value) =>
    round(asNumber(value, 0), 0, mode);
const asNumbers = (values: unknown[]): ExactNumber[] => values.map((value, position) => asNumber(value, position));

export const numberFunctions: Builtin[] = [
  { signature: 'Number(value, mark?)', description: 'As `number`.', run: toNumber },
  { signature: 'parseFloat(value, mark?)', description: 'As `number`.', run: toNumber },
  {
    signature: 'parseInt(value, radix?)',
    description: 'As `number`, without the fraction. The radix can only be 10.',
    run: skipBlank(function (value, radix = 10) {
      if (radix !== 10) throw new OperandError(1, radix, ', not 10');
      return round(readNumber.call(this, value, UNKNOWN_MARK), 0, 'down');
    }),
  },
  {
    signature: 'Math.round(value)',
    description: 'As in JavaScript, where -2.5 gives -2. For amounts, use `round`.',
    run: (value) => round(add(value, 0.5), 0, 'floor'),
  },
  { signature: 'Math.floor(value)', description: 'The number rounded down to an integer.', run: whole('floor') },
  { signature: 'Math.ceil(value)', description: 'The number rounded up to an integer.', run: whole('ceiling') },
  { signature: 'Math.trunc(value)', description: 'The number without its fraction.', run: whole('down') },
  { signature: 'Math.abs(value)', description: 'The absolute value.', run: absolute },
  { signature: 'Math.sign(value)', description: '-1, 0 or 1.', run: (value) => compare(asNumber(value, 0), 0) },
  { signature: 'Math.pow(base, exponent)', description: 'As `**`.', run: power },
  { signature: 'Math.sqrt(value)', description: 'The square root, rounded as a quotient is.', run: squareRoot },
  {
    signature: 'Math.min(...values)',
    description: 'The smallest number.',
    run: (...values) => findExtremum(asNumbers(values), -1),
  },
  {
    signature: 'Math.max(...values)',
    description: 'The largest number.',
    run: (...values) => findExtremum(asNumbers(values), 1),
  },
];
