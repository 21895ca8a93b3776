import { DataError } from '../data-error.ts';
import { Decimal, isDecimal } from '../decimal.ts';

/**
 * Formats a string, number, decimal, boolean or date, never with an exponent. For any other value, throws an error that
 * names `field`.
 */
export function formatScalar(value: unknown, field: string): string {
  if (typeof value === 'string') return value;
  if (typeof value === 'number' && Number.isFinite(value)) {
    const size = Math.abs(value);
    return size < 1e21 && (size >= 1e-6 || size === 0) ? String(value) : new Decimal(value).toFixed();
  }
  if (typeof value === 'boolean' || typeof value === 'bigint') return String(value);
  if (isDecimal(value)) return value.toFixed();
  if (value instanceof Date && !Number.isNaN(value.getTime())) return value.toISOString();
  throw createUnwritableError(value, field);
}

export function createUnwritableError(value: unknown, field: string): DataError {
  const description =
    value == null || typeof value === 'number' ? String(value) : `of the type ${value.constructor.name}`;
  return new DataError(`${field ? `"${field}"` : 'the record'} is ${description}, which cannot be written`);
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  // The last test admits objects from a script's own realm.
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Sets an own property. Plain assignment to the key `__proto__` would set the prototype. */
export function setField(object: Record<string, unknown>, key: string, value: unknown): void {
  if (key === '__proto__')
    Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
  else object[key] = value;
}
