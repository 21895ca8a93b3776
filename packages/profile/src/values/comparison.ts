import { hash } from 'node:crypto';
import { Decimal } from '@yardmaster/formats';
import { describeValue, OperandError } from './errors.ts';
import { type ExactNumber, isBlank, isFields, isNumber } from './types.ts';

const MAX_IDENTITY_KEY_LENGTH = 200;
const NUMERAL = /^\s*[+-]?[.,]?\d[\d.,]*\s*$/;
const LOCAL_DATE = /^\s*\d\d?([./-])\d\d?\1\d{2,4}(?:\s|$)/;
const INSTANT = /^\d{4}-\d\d-\d\dT\d\d:\d\d(?::\d\d(?:\.\d{1,3}(\d*))?)?(?:Z|[+-]\d\d:\d\d)$/;

function compareNumbers(left: ExactNumber, right: ExactNumber): number {
  if (typeof left !== 'number' || typeof right !== 'number') return new Decimal(left).cmp(right);
  return left < right ? -1 : Number(left > right);
}

export function compareText(left: string, right: string): number {
  return left < right ? -1 : Number(left > right);
}

/** Returns why `text` cannot be ordered lexically, if it is a numeric string or a localized date. */
export function getComparisonError(text: string): string | undefined {
  if (LOCAL_DATE.test(text)) return 'dates in this format have no order as text; convert them with date()';
  if (!NUMERAL.test(text)) return undefined;
  return 'as text "10" comes before "9"; give them a type under read.columns, or convert them with number()';
}

/** The lexical sort key of `text`: an instant is normalized to UTC; other text is unchanged. */
export function getTextSortKey(text: string): string {
  const instant = text.length > 16 && text[10] === 'T' ? INSTANT.exec(text) : null;
  const time = instant ? Date.parse(text) : NaN;
  if (Number.isNaN(time)) return text;
  return new Date(time).toISOString().slice(0, -1) + (instant![1] ?? '').padEnd(6, '0');
}

function createMismatchError(left: unknown, right: unknown): OperandError {
  // Attribute the error to the operand that most likely needs conversion, which is rarely the number.
  const rankAsCause = (value: unknown): number =>
    isBlank(value) ? 3 : isNumber(value) || typeof value === 'boolean' ? 0 : typeof value === 'string' ? 1 : 2;
  const position = rankAsCause(right) > rankAsCause(left) ? 1 : 0;
  const [value, other] = position === 0 ? [left, right] : [right, left];
  return new OperandError(
    position,
    value,
    `, which cannot be compared with ${describeValue(other)}${getConversionHint(value, other)}`,
  );
}

function getConversionHint(value: unknown, other: unknown): string {
  if (value == null) return '; provide a default with ??';
  if (isFields(value) && '#text' in value) return '; text() returns the text of an element with attributes';
  if (typeof value !== 'string') return '';
  if (typeof other === 'string') return '; test for that first with isBlank()';
  const converter = typeof other === 'boolean' ? 'boolean' : 'number';
  return `; give it a type under read.columns, or convert it with ${converter}()`;
}

/** Throws for operands of different types, since `"1" === 1` being false is never intended. */
export function equals(left: unknown, right: unknown): boolean {
  if (typeof left === 'string' && typeof right === 'string') return left === right;
  if (isNumber(left) && isNumber(right)) return compareNumbers(left, right) === 0;
  if (left == null || right == null || (typeof left === 'boolean' && typeof right === 'boolean')) return left === right;
  throw createMismatchError(left, right);
}

/** -1, 0 or 1. */
export function compare(left: unknown, right: unknown): number {
  if (isNumber(left) && isNumber(right)) return compareNumbers(left, right);
  if (typeof left !== 'string' || typeof right !== 'string' || isBlank(left) || isBlank(right)) {
    throw createMismatchError(left, right);
  }
  const localDate = LOCAL_DATE.test(left) ? left : LOCAL_DATE.test(right) && right;
  const comparisonError = localDate
    ? getComparisonError(localDate)
    : getComparisonError(left) && getComparisonError(right);
  if (comparisonError)
    throw new OperandError(0, left, `, and is compared with ${describeValue(right)}: ${comparisonError}`);
  // Compared with a plain date, a time is not normalized: converting it to UTC could change its day.
  const areInstants = INSTANT.test(left) && INSTANT.test(right);
  return areInstants ? compareText(getTextSortKey(left), getTextSortKey(right)) : compareText(left, right);
}

/**
 * A `Map` key for value equality. Long keys are hashed, since V8 puts all very long strings of one length into one
 * bucket.
 */
export function getIdentityKey(value: unknown): string {
  const identity = serializeCanonically(value);
  return identity.length > MAX_IDENTITY_KEY_LENGTH ? `#${hash('sha256', identity, 'base64')}` : identity;
}

/** Returns the same string exactly for equal values: 1 differs from "1", and field order is ignored. */
function serializeCanonically(value: unknown): string {
  if (isNumber(value)) return value.toString();
  if (Array.isArray(value)) return `[${value.map(serializeCanonically).join()}]`;
  if (!isFields(value)) return JSON.stringify(value ?? null);
  const fields = Object.keys(value).sort();
  return `{${fields.map((name) => `${JSON.stringify(name)}:${serializeCanonically(value[name])}`).join()}}`;
}
