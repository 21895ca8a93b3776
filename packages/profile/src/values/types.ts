import { type Decimal, getMixedText, isDecimal, formatScalar } from '@yardmaster/formats';
import { ExpressionError, OperandError, prependFieldPath } from './errors.ts';

/** A double represents the decimal that it prints as. `Decimal` is used only for values that no double prints as. */
export type ExactNumber = number | Decimal;
export type Fields = Record<string, unknown>;

export function isNumber(value: unknown): value is ExactNumber {
  return typeof value === 'number' || isDecimal(value);
}

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !isDecimal(value);
}

export function isBlank(value: unknown): boolean {
  return typeof value === 'string' ? value.trim() === '' : isNil(value);
}

/** Whether it is missing, `null`, or an XML element that is `xsi:nil` and has other attributes. */
function isNil(value: unknown): boolean {
  return value == null || (typeof value === 'object' && (value as Fields)['#text'] === null);
}

/** The text of an XML element that has attributes or mixed content. Any other value is returned unchanged. */
export function getElementText(value: unknown): unknown {
  if (!isFields(value)) return value;
  const mixedText = getMixedText(value);
  if (mixedText !== undefined) return mixedText;
  if (Object.hasOwn(value, '#text')) return value['#text'];
  const keys = Object.keys(value);
  return keys.length > 0 && keys.every((key) => key.startsWith('@')) ? '' : value;
}

function getConversionHint(value: unknown, fallback: string): string {
  if (value == null) return `; provide a default, as in (… ?? ${fallback})`;
  return isFields(value) && '#text' in value ? '; text() returns the text of an element with attributes' : '';
}

export function asNumber(value: unknown, position: number, element?: number): ExactNumber {
  if (isNumber(value)) return value;
  const hint =
    typeof value === 'string'
      ? '; give it a type under read.columns, or convert it with number()'
      : getConversionHint(value, '0') + (value === null ? ', since read.columns and number() make a blank null' : '');
  throw new OperandError(position, value, `, not a number${hint}`, element);
}

export function asInteger(value: unknown, position: number): number {
  const number = asNumber(value, position);
  if (typeof number === 'number' && Number.isSafeInteger(number)) return number;
  throw new OperandError(position, value, ', not a whole number');
}

export function asList(value: unknown, position: number): unknown[] {
  if (Array.isArray(value)) return value;
  throw new OperandError(position, value, ', not a list; list() makes a list of none, one or many');
}

export function asFields(value: unknown, position: number): Fields {
  if (isFields(value)) return value;
  throw new OperandError(position, value, ', not an object with fields');
}

/** Requires a string, without conversion, for methods such as `trim`. */
export function asText(value: unknown, position: number): string {
  if (typeof value === 'string') return value;
  const hint = isNumber(value) ? '; convert it with text()' : getConversionHint(value, "''");
  throw new OperandError(position, value, `, not text${hint}`);
}

/** Converts a string, number or boolean to a string. Never yields `null`, `undefined`, `[object Object]` or `1e-7`. */
export function toText(value: unknown, position: number, element?: number): string {
  if (typeof value === 'string') return value;
  if (typeof value === 'boolean' || isNumber(value)) return formatScalar(value, '');
  const hint = Array.isArray(value) ? '; pick an item, or use join()' : getConversionHint(value, "''");
  throw new OperandError(position, value, `, which cannot go into text${hint}`, element);
}

export function toList(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  return value == null ? [] : [value];
}

export function asChoice<Choice extends string>(value: unknown, position: number, choices: readonly Choice[]): Choice {
  const choice = choices.find((candidate) => candidate === value);
  if (choice !== undefined) return choice;
  throw new OperandError(position, value, `, not one of ${choices.map((name) => `'${name}'`).join(', ')}`);
}

/** Reads an own property or item of `value`, so `record[key]` never yields `constructor`. */
export function getMember(value: unknown, key: unknown): unknown {
  if (typeof key === 'number' && key < 0 && !isFields(value)) {
    throw new OperandError(1, key, ', and positions start at 0; at(-1) returns the last item');
  }
  const name = typeof key === 'number' && Array.isArray(value) ? key : toText(key, 1);
  return !isDecimal(value) && Object.hasOwn(value as object, name) ? (value as Fields)[name] : undefined;
}

const FALSE_LIKE_TEXT = /^\s*(?:false|-?0+(?:[.,]0+)?)\s*$/i;

/** JavaScript truthiness, except that strings such as "false" and "0" throw instead of counting as true. */
export function isTruthy(value: unknown): boolean {
  if (typeof value === 'boolean') return value;
  if (typeof value === 'string' && FALSE_LIKE_TEXT.test(value)) {
    throw new OperandError(0, value, ', which would count as true; compare it with ===, or use boolean() or isBlank()');
  }
  return isDecimal(value) ? !value.eq(0) : Boolean(value) && !isNil(value);
}

/** Evaluates a top-level condition. Throws for a missing value or an empty list, which usually indicate a mistake. */
export function asCondition(value: unknown): boolean {
  if (value === undefined) throw new OperandError(0, value, '; add ?? false if it is optional');
  if (Array.isArray(value) && value.length === 0) {
    throw new OperandError(0, value, ', which would count as true; test its length, or use some()');
  }
  return isTruthy(value);
}

/** Checks a value read directly from the input, whose members are already validated. */
export function requireDefined(value: unknown): unknown {
  if (value === undefined) throw new OperandError(0, value, '; add ?? null if it is optional');
  return value;
}

/** Checks recursively that a record can store the computed `value`. */
export function requireRecordValue(value: unknown): unknown {
  if (typeof value === 'object' && value !== null && !(value instanceof RegExp)) {
    if (!isDecimal(value)) validateMembers(value);
    return value;
  }
  if (value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value)) return value;
  requireDefined(value);
  throw new OperandError(0, value, ', which a record cannot contain');
}

function validateMembers(value: object): void {
  let key: string | number = 0;
  try {
    if (Array.isArray(value)) for (key = 0; key < value.length; key++) requireRecordValue(value[key]);
    else for (key in value) requireRecordValue((value as Fields)[key]);
  } catch (error) {
    const cause = error instanceof OperandError ? new ExpressionError(`the value ${error.problem}`) : error;
    throw prependFieldPath(cause, typeof key === 'number' ? `[${key}]` : key);
  }
}
