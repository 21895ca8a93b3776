import { DataError, quoteValue } from '../data-error.ts';
import { parseExactNumber, type Decimal } from '../decimal.ts';
import { parseDate, parseDateTime } from '../values/dates.ts';
import { formatImpliedDecimal, toNumeral } from '../values/implied-decimals.ts';
import { NumberReader } from '../values/numbers.ts';
import { formatScalar } from '../values/writable.ts';
import { formatEdiDateTime, getDateFormat, parseEdiDate } from './date-formats.ts';

/** How an interchange writes its values. */
export interface Notation {
  /** In reading, the interchange's mark where it allows only one. */
  decimal: string | undefined;
  /** A date without a format qualifier is written, or may be read, as YYMMDD. */
  shortDates?: boolean;
}

export interface WriteNotation extends Notation {
  decimal: string;
}

/** `dateQualifier` is the code that gives the format of a date, if the segment has one. */
export interface FieldType {
  isDate?: true;
  /** `text` is not empty. */
  read(text: string, notation: Notation, dateQualifier?: string): unknown;
  write(value: unknown, notation: WriteNotation, dateQualifier?: string): string;
}

const numeral = /^-?(?:\d+[.,]?\d*|[.,]\d+)(?:E-?\d+)?$/;
/** The common case, which a double represents exactly. */
const shortNumeral = /^\d{1,8}(?:\.\d{1,6})?$/;
const integer = /^-?\d+$/;
const couldBeThousands = /^-?[1-9]\d{0,2}[.,]\d{3}$/;

/** Neither standard has thousands separators, so either mark is a decimal one, unless the sender declared the other. */
function readNumber(text: string, decimal: string | undefined): number | Decimal {
  if (decimal !== ',' && shortNumeral.test(text)) return Number(text);
  if (text.length > 100 || !numeral.test(text)) throw new DataError(`${quoteValue(text)} is not a number`);
  if (decimal && !text.includes(decimal) && couldBeThousands.test(text)) {
    throw new DataError(`${quoteValue(text)} does not have the interchange's decimal mark "${decimal}"`);
  }
  return parseExactNumber(text.replace(',', '.'));
}

/** Makes `number()` in a mapping read as a field of the type `number` does. */
export class InterchangeNumbers extends NumberReader {
  readonly #decimal: () => string | undefined;

  constructor(decimal: () => string | undefined) {
    super();
    this.#decimal = decimal;
  }

  override number(text: string): number | Decimal {
    return readNumber(text.trim(), this.#decimal());
  }
}

function createImpliedDecimalType(decimalCount: number): FieldType {
  const kind = decimalCount === 0 ? 'an integer' : `a number with ${decimalCount} implied decimals`;
  return {
    read(text) {
      if (!integer.test(text)) throw new DataError(`${quoteValue(text)} is not ${kind}`);
      return parseExactNumber(decimalCount === 0 ? text : `${text}e-${decimalCount}`);
    },
    write: (value) => formatImpliedDecimal(value, decimalCount),
  };
}

const longDate = getDateFormat('102');
const shortDate = getDateFormat('101');

const date: FieldType = {
  isDate: true,
  read(text, { shortDates }, qualifier) {
    const format = qualifier ? getDateFormat(qualifier) : shortDates && text.length === 6 ? shortDate : longDate;
    const iso = parseEdiDate(text, format);
    if (format.timeIndex < 0) return iso;
    if (iso.startsWith('00:00:00', 11)) return iso.slice(0, 10);
    throw new DataError(`${quoteValue(text)} has a time of day; give the field the type datetime`);
  },
  write(value, { shortDates }, qualifier) {
    const format = qualifier ? getDateFormat(qualifier) : shortDates ? shortDate : longDate;
    const text = formatScalar(value, 'the value');
    const day = parseDate(text);
    if (format === longDate) return day.slice(0, 4) + day.slice(5, 7) + day.slice(8);
    return formatEdiDateTime(format.offsetIndex >= 0 ? parseDateTime(text) : `${day}T00:00:00`, format);
  },
};

const dateTime: FieldType = {
  isDate: true,
  read(text, _notation, qualifier) {
    // Without a qualifier, only the century distinguishes CCYYMMDDHHMM from YYMMDDHHMMSS.
    if (!qualifier && !/^(?:19|20)/.test(text)) {
      throw new DataError(`${quoteValue(text)} is not a date and time written CCYYMMDDHHMM`);
    }
    const format = getDateFormat(qualifier || (text.length === 14 ? '204' : '203'));
    return parseEdiDate(text, format) + (format.timeIndex < 0 ? 'T00:00:00' : '');
  },
  write: (value, _notation, qualifier) =>
    formatEdiDateTime(parseDateTime(formatScalar(value, 'the value')), getDateFormat(qualifier || '203')),
};

export const fieldTypes: ReadonlyMap<string, FieldType> = new Map<string, FieldType>([
  [
    'text',
    {
      read: (text) => text,
      write(value, { decimal }) {
        const text = formatScalar(value, 'the value');
        return typeof value === 'string' || value instanceof Date ? text : text.replace('.', decimal);
      },
    },
  ],
  [
    'number',
    {
      read: (text, { decimal }) => readNumber(text, decimal),
      write: (value, { decimal }) => toNumeral(value).replace('.', decimal),
    },
  ],
  ['integer', createImpliedDecimalType(0)],
  ...[1, 2, 3, 4, 5, 6].map((decimalCount) => [`n${decimalCount}`, createImpliedDecimalType(decimalCount)] as const),
  ['date', date],
  ['datetime', dateTime],
]);
