// Validates the JSON of task results and messages. Numbers keep their full precision.
import { isDecimal, isPlainObject, parseJson, stringifyJson } from '@yardmaster/formats';
import { getErrorMessage, RequestError, type FormField, type Json } from '@yardmaster/protocol';
import { z } from 'zod';
import { formatSuggestion } from '../definitions/issues.ts';
import { toPlainValue } from './plain-values.ts';

function parseBody(text: string): unknown {
  try {
    return text.trim() === '' ? {} : parseJson(text);
  } catch (error) {
    throw new RequestError(400, `the body is not JSON: ${getErrorMessage(error)}`);
  }
}

function validateNumber({ type, min, max }: FormField, value: unknown): string | undefined {
  if (typeof value !== 'number' && !isDecimal(value)) return 'must be a number';
  const compare = (bound: number): number => (isDecimal(value) ? value.cmp(bound) : value - bound);
  if (type === 'integer' && !(isDecimal(value) ? value.eq(value.round()) : Number.isInteger(value)))
    return 'must be a whole number';
  if (min !== undefined && compare(min) < 0) return `must be at least ${min}`;
  return max !== undefined && compare(max) > 0 ? `must be at most ${max}` : undefined;
}

function validateField(field: FormField, value: unknown): string | undefined {
  const { type, options = [], min = 0, max = Infinity } = field;
  switch (type) {
    case 'boolean':
      return typeof value === 'boolean' ? undefined : 'must be true or false';
    case 'choice':
      return options.includes(value as string)
        ? undefined
        : `must be one of ${options.map((option) => `"${option}"`).join(', ')}`;
    case 'date':
      return z.iso.date().safeParse(value).success ? undefined : 'must be a date such as 2027-01-31';
    case 'text':
      if (typeof value !== 'string') return 'must be text';
      if (value.length < min) return `must have at least ${min} characters`;
      return value.length > max ? `must have at most ${max} characters` : undefined;
    default:
      return validateNumber(field, value);
  }
}

function validateForm(form: Record<string, FormField>, submitted: unknown): unknown {
  if (!isPlainObject(submitted)) throw new RequestError(422, "the result must be an object with the form's fields");
  const names = Object.keys(form);
  const errors = Object.keys(submitted)
    .filter((name) => !names.includes(name))
    .slice(0, 5)
    .map((name) => `the form has no field "${name.slice(0, 64)}"${formatSuggestion(name.slice(0, 64), names)}`);
  const result = Object.entries(form).map(([name, field]) => {
    const value = Object.hasOwn(submitted, name) ? submitted[name] : null;
    const isBlank = value === null || (typeof value === 'string' && value.trim() === '');
    const error = isBlank ? !field.optional && 'is missing' : validateField(field, value);
    if (error) errors.push(`"${name}" ${error}`);
    return [name, isBlank ? null : value];
  });
  if (errors.length > 0) throw new RequestError(422, errors.join('; '));
  return Object.fromEntries(result);
}

/** Throws a `RequestError` if `text` is not JSON or does not match `form`. Blank optional fields become `null`. */
export function validateJsonBody(text: string, form?: Record<string, FormField>): Uint8Array {
  const value = parseBody(text);
  return Buffer.from(stringifyJson(form ? validateForm(form, value) : value));
}

/** Parses `json` for display. A number that a double cannot represent becomes a string. */
export function toDisplayJson(json: Uint8Array): Json {
  return toPlainValue(parseJson(new TextDecoder().decode(json)));
}
