import { isDecimal, lazyRequire, setField } from '@yardmaster/formats';
import { getErrorMessage } from '@yardmaster/protocol';
import type { Ajv, ErrorObject, SchemaValidateFunction, ValidateFunction } from 'ajv';
import { ProfileError } from '../library.ts';
import { remainder } from '../values/arithmetic.ts';
import { describeValue, ExpressionError, joinFieldPath } from '../values/errors.ts';
import { type Fields, isFields, getMember } from '../values/types.ts';
import { findDuplicate } from './unique-items.ts';

const draft7 = lazyRequire<typeof import('ajv')>('ajv');
const draft2019 = lazyRequire<typeof import('ajv/dist/2019.js')>('ajv/dist/2019.js');
const draft2020 = lazyRequire<typeof import('ajv/dist/2020.js')>('ajv/dist/2020.js');
const ajvFormats = lazyRequire<typeof import('ajv-formats')>('ajv-formats');

/** Compiles `schema` into a function that throws an `ExpressionError` for an invalid record. */
export function compileSchema(schema: Fields): (record: unknown) => void {
  const validate = createValidator(schema);
  return (record) => {
    if (!validate(convertDecimalsToDoubles(record))) throw toExpressionError(validate.errors!.at(-1)!, record);
  };
}

function createValidator(schema: Fields): ValidateFunction {
  if (schema.$async) throw new ProfileError('the schema is not valid: $async is not a keyword of JSON Schema');
  const draft = typeof schema.$schema === 'string' ? schema.$schema : '';
  const Validator = draft.includes('draft-07')
    ? draft7().Ajv
    : draft.includes('2019-09')
      ? draft2019().Ajv2019
      : draft2020().Ajv2020;
  // Unknown keywords are still rejected: a misspelled one would let every record pass.
  const ajv: Ajv = new Validator({
    ownProperties: true,
    strictTypes: false,
    strictTuples: false,
    logger: false,
    code: { process: appendErrorsInPlace },
  });
  ajvFormats().default(ajv);
  ajv.addFormat('url', createUrlCheck());
  // Ajv divides doubles, and so finds that 19.99 is no multiple of 0.01.
  ajv.removeKeyword('multipleOf').addKeyword({
    keyword: 'multipleOf',
    type: 'number',
    schemaType: 'number',
    errors: false,
    error: { message: ({ schema: unit }) => `must be a multiple of ${unit}` },
    validate: (unit: number, value: number) => remainder(value, unit) === 0,
  });
  ajv
    .removeKeyword('uniqueItems')
    .addKeyword({ keyword: 'uniqueItems', type: 'array', schemaType: 'boolean', validate: validateUniqueItems });
  try {
    return ajv.compile(schema);
  } catch (error) {
    throw new ProfileError(`the schema is not valid: ${getErrorMessage(error).replace('strict mode: ', '')}`);
  }
}

/**
 * Ajv compares all pairs of objects. This runs in linear time, and distinguishes decimals that round to the same
 * double.
 */
const validateUniqueItems: SchemaValidateFunction = (isRequired: boolean, list: unknown[]) => {
  const indexes = isRequired && list.length > 1 ? findDuplicate(exactLists.get(list) ?? list) : undefined;
  if (!indexes) return true;
  const message = `must NOT have duplicate items (items ## ${indexes.join(' and ')} are identical)`;
  validateUniqueItems.errors = [{ keyword: 'uniqueItems', message, params: {} }];
  return false;
};

/** The library's pattern for `url` backtracks quadratically over colons, and over `@` where a space follows. */
function createUrlCheck(): (text: string) => boolean {
  const { source, flags } = ajvFormats().default.get('url') as RegExp;
  const pattern = new RegExp(source.replace(String.raw`\S+(?::\S*)?@`, String.raw`\S+@`), flags);
  return (text) => !/\s/.test(text) && pattern.test(text);
}

/** Ajv copies its list of errors to add those of a `$ref` or a custom keyword, which is quadratic under `contains`. */
function appendErrorsInPlace(code: string): string {
  return code.replace(/"(?:[^"\\]|\\.)*"|vErrors\.concat\(([\w.]+)\)/g, (match, errors?: string) =>
    errors ? `(${errors}.slice().forEach((error) => vErrors.push(error)), vErrors)` : match,
  );
}

/** Maps each array copied by `convertDecimalsToDoubles` to its original. */
const exactLists = new WeakMap<unknown[], unknown[]>();

/** Ajv would treat a decimal as an object. Copies only the containers that include a decimal. */
function convertDecimalsToDoubles(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (isDecimal(value)) return Math.max(-Number.MAX_VALUE, Math.min(value.toNumber(), Number.MAX_VALUE));
  if (Array.isArray(value)) {
    let list: unknown[] | undefined;
    for (let index = 0; index < value.length; index++) {
      const converted = convertDecimalsToDoubles(value[index]);
      if (converted !== value[index]) (list ??= value.slice())[index] = converted;
    }
    if (list) exactLists.set(list, value);
    return list ?? value;
  }
  let copy: Fields | undefined;
  for (const key in value) {
    const part = (value as Fields)[key];
    const converted = convertDecimalsToDoubles(part);
    if (converted !== part) setField((copy ??= { ...value }), key, converted);
  }
  return copy ?? value;
}

function toExpressionError({ instancePath, message, params }: ErrorObject, record: unknown): ExpressionError {
  let value = record;
  let field = '';
  for (const escaped of instancePath.split('/').slice(1)) {
    const key = escaped.replaceAll('~1', '/').replaceAll('~0', '~');
    field = joinFieldPath(field, Array.isArray(value) ? `[${key}]` : key);
    value = getMember(value, key);
  }
  const detail: unknown =
    params.additionalProperty ?? params.unevaluatedProperty ?? params.allowedValues ?? params.allowedValue;
  const subject = isFields(value) ? (field ? 'it' : 'the record') : `it is ${describeValue(value)}, but`;
  const error = new ExpressionError(
    `${subject} ${message}${detail === undefined ? '' : `: ${JSON.stringify(detail)}`}`,
  );
  error.field = field;
  return error;
}
