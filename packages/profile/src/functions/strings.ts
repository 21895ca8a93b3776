import { createHash, randomUUID } from 'node:crypto';
import { parseJson, stringifyJson, parseBoolean } from '@yardmaster/formats';
import { ExpressionError, OperandError } from '../values/errors.ts';
import { asInteger, asText, getElementText, isBlank, isNumber, toText } from '../values/types.ts';
import { type Builtin, type BuiltinImplementation, skipBlank } from './builtin.ts';

const text: BuiltinImplementation = (value) => {
  const content = getElementText(value);
  return content == null ? content : toText(content, 0);
};

function pad(value: unknown, length: unknown, fill: unknown = '0'): string {
  const unpadded = toText(value, 0);
  const size = asInteger(length, 1);
  if (unpadded.length > size) throw new OperandError(0, value, `, which is longer than ${size} characters`);
  const filler = toText(fill, 2);
  const isSigned = filler === '0' && unpadded.startsWith('-');
  return isSigned ? `-${unpadded.slice(1).padStart(size - 1, filler)}` : unpadded.padStart(size, filler);
}

export const textHelpers: Builtin[] = [
  {
    signature: 'text(value): text',
    description:
      'A number or boolean as text, or the text of an XML element, with that of the elements within its text.',
    run: text,
  },
  {
    signature: 'pad(value, length, fill?): text',
    description: "Pads on the left, with `'0'` by default, after any minus sign. A value that is too long fails.",
    run: pad,
  },
  { signature: 'isBlank(value)', description: 'Whether it is missing, `null`, empty or only spaces.', run: isBlank },
  {
    signature: 'boolean(value)',
    description: 'True or false, from text such as `true`, `yes`, `N` or `0`. A blank gives `null`.',
    run: skipBlank((value) => parseBoolean(toText(value, 0))),
  },
  {
    signature: 'sha256(value): text',
    description: 'The SHA-256 hash of the text in UTF-8, in hexadecimal.',
    run: (value) => createHash('sha256').update(toText(value, 0)).digest('hex'),
  },
  {
    signature: 'base64(value): text',
    description: 'The text in UTF-8, encoded as Base64.',
    run: (value) => Buffer.from(toText(value, 0)).toString('base64'),
  },
  {
    signature: 'uuid(): text',
    description: 'A random UUID. It differs between the attempts of a job.',
    isVolatile: true,
    run: () => randomUUID(),
  },
  {
    signature: 'fail(message)',
    description: "Fails the record with this message, as in `record.id ?? fail('the order has no id')`.",
    run(message) {
      throw new ExpressionError(toText(message, 0));
    },
  },
];

export const textFunctions: Builtin[] = [
  { signature: 'String(value): text', description: 'As `text`.', run: text },
  {
    signature: 'encodeURIComponent(value): text',
    description: 'The text, percent-encoded as a URL component.',
    run: (value) => encodeURIComponent(toText(value, 0)),
  },
  {
    signature: 'decodeURIComponent(value): text',
    description: 'The decoded text of a percent-encoded URL component.',
    run: (value) => decodeURIComponent(asText(value, 0)),
  },
  {
    signature: 'JSON.parse(text)',
    description: 'Parses JSON, keeping numbers exact.',
    run: (json) => parseJson(asText(json, 0)),
  },
  {
    signature: 'JSON.stringify(value): text',
    description: 'Serializes to JSON, keeping numbers exact.',
    run: (value) => stringifyJson(value),
  },
];

type Check = (value: unknown, position: number) => unknown;

const asPattern: Check = (value, position) => (value instanceof RegExp ? value : toText(value, position));

const asRegExp: Check = (value, position) => {
  if (value instanceof RegExp) return value;
  throw new OperandError(position, value, ', not a regular expression such as /\\d+/');
};

const asReplacement: Check = (value, position) =>
  typeof value === 'function'
    ? (...matchArguments: unknown[]) => toText(value(...matchArguments), position)
    : toText(value, position);

/** Wraps a `String.prototype` method. `checks` validate the arguments, which it would otherwise coerce silently. */
function wrapStringMethod(signature: string, description: string, ...checks: Check[]): Builtin {
  const name = signature.slice(0, signature.indexOf('('));
  const method = Reflect.get(String.prototype, name) as (this: string, ...operands: unknown[]) => unknown;
  const run: BuiltinImplementation =
    checks.length === 0
      ? (value) => method.call(asText(value, 0))
      : (value, ...operands) =>
          method.apply(
            asText(value, 0),
            operands.map((operand, index) => checks[index]!(operand, index + 1)),
          );
  return { signature, description, run };
}

export const textMethods: Builtin[] = [
  { signature: 'toUpperCase(): text', description: 'In upper case.', run: (value) => asText(value, 0).toUpperCase() },
  {
    signature: 'toLowerCase(): text',
    description: 'In lower case.',
    run: (value) => asText(value, 0).toLowerCase(),
  },
  {
    signature: 'trim(): text',
    description: 'Without leading and trailing spaces.',
    run: (value) => asText(value, 0).trim(),
  },
  wrapStringMethod('trimStart(): text', 'Without leading spaces.'),
  wrapStringMethod('trimEnd(): text', 'Without trailing spaces.'),
  wrapStringMethod('padStart(length, fill?): text', 'Padded on the left.', asInteger, toText),
  wrapStringMethod('padEnd(length, fill?): text', 'Padded on the right.', asInteger, toText),
  wrapStringMethod(
    'substring(start, end?): text',
    'The characters from index `start` up to, but excluding, `end`.',
    asInteger,
    asInteger,
  ),
  wrapStringMethod(
    'substr(start, length?): text',
    'Up to `length` characters from index `start`.',
    asInteger,
    asInteger,
  ),
  wrapStringMethod('charAt(position): text', 'One character.', asInteger),
  wrapStringMethod('repeat(count): text', 'The text repeated `count` times.', asInteger),
  wrapStringMethod('normalize(form?): text', 'In a Unicode normal form, NFC by default.', asText),
  wrapStringMethod('startsWith(text)', 'Whether it starts with `text`.', toText),
  wrapStringMethod('endsWith(text)', 'Whether it ends with `text`.', toText),
  wrapStringMethod('split(separator, limit?)', 'The parts, as a list.', asPattern, asInteger),
  wrapStringMethod('match(pattern)', 'The match and its groups as a list, or `null`.', asRegExp),
  wrapStringMethod('replace(pattern, replacement): text', 'With the first match replaced.', asPattern, asReplacement),
  wrapStringMethod('replaceAll(pattern, replacement): text', 'With every match replaced.', asPattern, asReplacement),
  {
    signature: 'localeCompare(text, locale?)',
    description: 'The order of two texts in a language, English by default.',
    run: (left, right, locale = 'en') => asText(left, 0).localeCompare(asText(right, 1), asText(locale, 2)),
  },
  {
    signature: 'test(text)',
    description: 'Whether a regular expression matches, as in `/^\\d{5}$/.test(record.zip)`.',
    run: (pattern, value) =>
      (asRegExp(pattern, 0) as RegExp).test(isNumber(value) ? toText(value, 1) : asText(value, 1)),
  },
  { signature: 'toString(): text', description: 'A number or boolean as text.', run: (value) => toText(value, 0) },
];
