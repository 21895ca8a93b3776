import { isDecimal, quoteValue, redactText } from '@yardmaster/formats';
import { getErrorMessage } from '@yardmaster/protocol';
import { ProfileError } from '../library.ts';

const MAX_DISPLAY_LENGTH = 60;

export function describeValue(value: unknown): string {
  if (value === undefined) return 'missing';
  if (value === null || typeof value === 'boolean') return String(value);
  if (typeof value === 'string') {
    return value.trim() === '' ? 'blank' : `the text ${quoteValue(value)}`;
  }
  if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
  if (typeof value === 'number' || isDecimal(value)) return `the number ${truncateText(value.toString())}`;
  if (Array.isArray(value)) return value.length === 0 ? 'an empty list' : 'a list';
  if (typeof value !== 'object') return `a ${typeof value}`;
  const kind = Object.prototype.toString.call(value).slice('[object '.length, -1);
  return kind === 'Object' ? 'an object' : `a JavaScript ${kind}`;
}

export function truncateText(text: string): string {
  return text.length > MAX_DISPLAY_LENGTH ? redactText(text, MAX_DISPLAY_LENGTH) : text;
}

/** An invalid operand at `position`. `attributeError` maps the position to the operand's source text. */
export class OperandError extends Error {
  readonly problem: string;
  readonly position: number;
  readonly element?: number;

  constructor(position: number, value: unknown, messageSuffix: string, element?: number) {
    const problem = `is ${describeValue(value)}${messageSuffix}`;
    super(`argument ${position + 1} ${problem}`);
    this.position = position;
    this.element = element;
    this.problem = problem;
  }
}

/** An evaluation error whose message already names the failing subexpression. */
export class ExpressionError extends Error {
  /** The field of the result that was being computed, such as `lines[2].total`. */
  field = '';
}

/** The source text of an operator or call and of its operands. */
export interface CallSite {
  source: string;
  operands: string[];
}

export function attributeError(error: unknown, site: CallSite): Error {
  if (error instanceof ExpressionError || error instanceof ProfileError) return error;
  if (!(error instanceof OperandError)) return new ExpressionError(`${site.source}: ${getErrorMessage(error)}`);
  const operand = site.operands[error.position] ?? `an argument of ${site.source}`;
  const subject = error.element === undefined ? operand : `item ${error.element + 1} of ${operand}`;
  return new ExpressionError(`${subject} ${error.problem}`);
}

/** Prepends `field` to the field path of an `ExpressionError` as it propagates out of a nested value. */
export function prependFieldPath(error: unknown, field: string): unknown {
  if (error instanceof ExpressionError) error.field = joinFieldPath(field, error.field);
  return error;
}

export function joinFieldPath(outer: string, inner: string): string {
  return outer === '' || inner === '' || inner.startsWith('[') ? outer + inner : `${outer}.${inner}`;
}
