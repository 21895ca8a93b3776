import { DataError, quoteValue } from '../data-error.ts';
import { parseExactNumber, type Decimal } from '../decimal.ts';
import { splitCurrency } from './currencies.ts';

export type DecimalMark = '.' | ',';

const powersOfTen = Array.from({ length: 16 }, (_, power) => 10 ** power);

/** Sign, integer part with its groups, fraction and exponent, for each decimal mark. Lakh grouping is included. */
const numberPatterns = {
  '.': /^([-+]?)(\d*|[1-9]\d{0,2}([,' ])(?:\d{3}\3)*\d{3}|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d*))?(e[-+]?\d+)?$/i,
  ',': /^([-+]?)(\d*|[1-9]\d{0,2}([.' ])(?:\d{3}\3)*\d{3})(?:,(\d*))?(e[-+]?\d+)?$/i,
};

/**
 * Parses formatted numbers: `1,234.50`, `1.234,50`, `1 234,5`, `12-`, `(12)`, `12 €`. One instance serves one input,
 * and throws if the decimal mark changes within it.
 */
export class NumberReader {
  #detectedMark: DecimalMark | undefined;
  /** The currency of each column that has shown one. */
  readonly #currencies: string[] = [];
  readonly #explicitMark?: DecimalMark;
  readonly #defaultMark?: DecimalMark;
  readonly #hint;

  /**
   * Without `explicitMark`, the ambiguous `1.234` is parsed only if there is a `defaultMark`. `hint` ends error
   * messages.
   */
  constructor(explicitMark?: DecimalMark, defaultMark?: DecimalMark, hint = 'set read.decimal to "." or ","') {
    this.#explicitMark = explicitMark;
    this.#defaultMark = defaultMark;
    this.#hint = hint;
  }

  /** The mark by which `1.234` is read, if there is one. */
  get mark(): DecimalMark | undefined {
    return this.#explicitMark ?? this.#defaultMark;
  }

  /** The decimal mark and the currencies detected so far, for `SplitPoint.state`. */
  get state(): string {
    return `${this.#detectedMark ?? ''}${this.#currencies.join()}`;
  }

  /** With the index of a `column`, a second currency in that column is an error. */
  number(text: string, column?: number): number | Decimal {
    return this.#parseShort(text) ?? this.#parseFormatted(text, 'a number', column);
  }

  integer(text: string, column?: number): number | Decimal {
    const value = this.#parseShort(text) ?? this.#parseFormatted(assertNotRounded(text), 'an integer', column);
    if (isInteger(value)) return value;
    throw new DataError(`${quoteValue(text)} is not an integer`);
  }

  /** The fast path, without regular expressions. Up to 15 digits divided by a power of ten round as `Number` does. */
  #parseShort(text: string): number | undefined {
    const length = text.length;
    if (length > 15) return undefined;
    let start = 0;
    let digits = 0;
    let markOffset = -1;
    let mark: DecimalMark | undefined;
    // Each character is read once, since a read from a slice of the input is the main cost.
    for (let offset = 0; offset < length; offset++) {
      const code = text.charCodeAt(offset);
      if (code >= 48 && code <= 57) digits = digits * 10 + (code - 48);
      else if (code === 45 && offset === 0) start = 1;
      else if (markOffset !== -1 || (code !== 46 && code !== 44)) return undefined;
      else {
        markOffset = offset;
        mark = code === 46 ? '.' : ',';
      }
    }
    if (markOffset !== -1) {
      const decimalCount = length - markOffset - 1;
      if (decimalCount === 0 || mark !== (this.#explicitMark ?? this.#detectedMark)) return undefined;
      if (decimalCount === 3 && mark !== (this.#explicitMark ?? this.#defaultMark)) return undefined;
      digits /= powersOfTen[decimalCount]!;
    } else if (length === start) return undefined;
    return start === 1 ? 0 - digits : digits;
  }

  #parseFormatted(text: string, kind: string, column: number | undefined): number | Decimal {
    const { amount: normalized, currency } = normalizeAmount(text);
    const withPoint = this.#explicitMark === ',' ? undefined : normalizeNumeral(normalized, '.');
    const withComma = this.#explicitMark === '.' ? undefined : normalizeNumeral(normalized, ',');
    const candidate = withPoint ?? withComma;
    if (candidate === undefined) {
      const markSuffix =
        this.#explicitMark && /[.,]/.test(text) ? ` with the decimal mark "${this.#explicitMark}"` : '';
      throw new DataError(`${quoteValue(text)} is not ${kind}${markSuffix}`);
    }
    if (currency && column !== undefined && (this.#currencies[column] ??= currency) !== currency) {
      throw new DataError(
        `${quoteValue(text)} is not in the currency ${this.#currencies[column]} of earlier values; ` +
          'read the column as text, and convert it with number() in a step',
      );
    }
    if (this.#explicitMark || withPoint === withComma) return parseExactNumber(candidate);

    let mark: DecimalMark = withPoint === undefined ? ',' : '.';
    if (withPoint !== undefined && withComma !== undefined) {
      if (!this.#defaultMark || !normalized.includes(this.#defaultMark)) {
        throw new DataError(`${quoteValue(text)} could be ${withPoint} or ${withComma}; ${this.#hint}`);
      }
      mark = this.#defaultMark;
    }
    const value = parseExactNumber(mark === '.' ? withPoint! : withComma!);
    if (kind === 'an integer' && !isInteger(value)) return value;
    if ((this.#detectedMark ??= mark) !== mark) {
      throw new DataError(
        `${quoteValue(text)} does not have the decimal mark "${this.#detectedMark}" of earlier values; ${this.#hint}`,
      );
    }
    return value;
  }
}

/** Removes the currency, and normalizes signs, spaces and apostrophes for `normalizeNumeral`. */
function normalizeAmount(text: string): { amount: string; currency?: string } {
  const { amount, currency } = splitCurrency(
    text
      .trim()
      .replace(/[\u00a0\u202f\u2009]/g, ' ')
      .replaceAll('’', "'")
      .replace('−', '-'),
  );
  return { amount: amount.replace(/^\((.*)\)$|^(.*)-$/, '-$1$2'), currency };
}

/** The approximate value of `text`, or undefined if it is no number. For heuristics; records use `NumberReader`. */
export function parseAmount(text: string, mark: DecimalMark): number | undefined {
  if (text.length > 40 || !/\d/.test(text)) return undefined;
  if (/^-?\d+$/.test(text)) return Number(text);
  const digits = normalizeNumeral(normalizeAmount(text).amount, mark);
  return digits === undefined ? undefined : Number(digits);
}

/** The mark of the first of `values` that is a number with one mark only. If none is, a point or comma groups digits. */
export function inferDecimalMark(values: Iterable<unknown>): DecimalMark {
  let fallback: DecimalMark = '.';
  for (const value of values) {
    if (typeof value !== 'string' || !/\d[.,]\d/.test(value)) continue;
    const [withPoint, withComma] = [parseAmount(value, '.'), parseAmount(value, ',')];
    if ((withPoint === undefined) !== (withComma === undefined)) return withPoint === undefined ? ',' : '.';
    if (withPoint !== undefined && value.includes('.')) fallback = ',';
  }
  return fallback;
}

/** Returns `text`, unless it is a number of 12 or more digits whose last ones Excel has dropped: `4,01235E+12`. */
export function assertNotRounded(text: string): string {
  const [, fraction = '', exponent] = /^\s*[1-9](?:[.,](\d+))?E\+(\d\d)\s*$/i.exec(text) ?? [];
  if (!(Number(exponent) >= 11 && Number(exponent) > fraction.length)) return text;
  throw new DataError(
    `${quoteValue(text)} has lost its last digits, as when Excel saves a long number; export the column as text, ` +
      'or accept the value with the type text (number for a quantity) in read.columns',
  );
}

function isInteger(value: number | Decimal): boolean {
  return typeof value === 'number' ? Number.isInteger(value) : value.round(0).eq(value);
}

function normalizeNumeral(text: string, mark: DecimalMark): string | undefined {
  const [, sign, integerPart, , fraction, exponent] = numberPatterns[mark].exec(text) ?? [];
  if (!integerPart && !fraction) return undefined;
  return `${sign === '-' ? '-' : ''}${integerPart!.replace(/\D/g, '') || '0'}${fraction ? `.${fraction}` : ''}${exponent ?? ''}`;
}

/** Parses one number exactly. Without `decimal`, the mark is a point and `1,234` throws an error with `hint`. */
export function parseNumber(text: string, decimal?: DecimalMark, hint = 'state the decimal mark'): number | Decimal {
  return new NumberReader(decimal, '.', hint).number(text);
}
