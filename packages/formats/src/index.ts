export * from './data-error.ts';
export * from './decimal.ts';
export * from './format.ts';
export * from './formats.ts';
export { redactText, registerSecrets } from './redaction.ts';
export { limits } from './limits.ts';
export { loadIconv, isKnownCharset } from './text/charsets.ts';
export { Decoder } from './text/decoding.ts';
export {
  formatDateTime,
  hasTimeOfDay,
  isUtcFormat,
  parseDate,
  parseDateTime,
  type DateParseOptions,
} from './values/dates.ts';
export { NumberReader, parseNumber, type DecimalMark } from './values/numbers.ts';
export { stringifyJson } from './json/output.ts';
export { parseJson } from './json/parse.ts';
export { assertValueCount } from './json/value-count.ts';
export { lazyRequire } from './lazy-require.ts';
export { parseBoolean } from './table/cells.ts';
export { isPlainObject, formatScalar, setField } from './values/writable.ts';
export { detectFormat, type ProposedRead } from './detect-format.ts';
export { XmlDecoder } from './xml/decoding.ts';
export { getMaxControlNumber, isCounterName, wrapControlNumber } from './edi/control-numbers.ts';
export { getMixedText } from './xml/layout.ts';
