import { Decimal, parseExactNumber, isDecimal, isPlainObject, limits, setField } from '@yardmaster/formats';
import { fromDecimal } from '../values/arithmetic.ts';
import { describeValue, ExpressionError, prependFieldPath } from '../values/errors.ts';
import type { Fields } from '../values/types.ts';

// Scripts and modules are plain JavaScript. They receive deep copies, because records share objects with each other,
// with constants and with code tables. Their results are validated.

/**
 * A big.js number that throws on implicit conversion. Otherwise `value + 1` would concatenate and `value * 2` would
 * round.
 */
export const ScriptDecimal = Decimal();
ScriptDecimal.PE = limits.digits;
ScriptDecimal.NE = -limits.digits;
Object.assign(ScriptDecimal, {
  prototype: Object.create(Decimal.prototype, {
    [Symbol.toPrimitive]: {
      value(this: Decimal, hint: string): string {
        if (hint === 'string') return this.toFixed();
        throw new TypeError(
          `${this.toFixed()} is a decimal, which JavaScript's operators would get wrong; use its methods, such as plus, times, gt and toFixed`,
        );
      },
    },
  }) as object,
});

export function toScriptValue(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(toScriptValue);
  if (isDecimal(value)) return new ScriptDecimal(value);
  const copy: Fields = {};
  for (const key in value) setField(copy, key, toScriptValue((value as Fields)[key]));
  return copy;
}

/** Converts a script's `value` to a record value. Throws an `ExpressionError` with the path of an invalid field. */
export function fromScriptValue(value: unknown, depth = 0): unknown {
  if (value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value)) return value;
  if (typeof value === 'bigint') return parseExactNumber(String(value));
  if (isDecimal(value)) return fromDecimal(value);
  if (value instanceof Date && !Number.isNaN(value.getTime())) return value.toISOString();
  if (!Array.isArray(value) && !isPlainObject(value)) {
    const problem =
      value === undefined
        ? 'undefined; use null, or delete the field'
        : `${describeValue(value)}, which a record cannot contain`;
    throw new ExpressionError(`the value is ${problem}`);
  }
  if (depth >= limits.nesting)
    throw new Error(`the value contains itself, or is nested more than ${limits.nesting} deep`);
  const copyMember = (part: unknown, field: string | number): unknown => {
    try {
      return fromScriptValue(part, depth + 1);
    } catch (error) {
      throw prependFieldPath(error, typeof field === 'number' ? `[${field}]` : field);
    }
  };
  if (Array.isArray(value)) return Array.from(value, copyMember);
  const copy: Fields = {};
  for (const key of Object.keys(value)) setField(copy, key, copyMember(value[key], key));
  return copy;
}
