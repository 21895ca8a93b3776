import { DataError, quoteValue } from '../data-error.ts';
import { parseDate, parseDateTime } from '../values/dates.ts';

/** Two-digit years stand for the hundred years that end with this one, as they do in a date pattern's `yy`. */
const MAX_SHORT_YEAR = 2060;

/** The codes of EDIFACT's data element 2379 and of X12's 1250 that name one day or one instant. */
const patterns = {
  2: 'DDMMYY',
  3: 'MMDDYY',
  4: 'DDMMCCYY',
  5: 'DDMMCCYYHHMM',
  101: 'YYMMDD',
  102: 'CCYYMMDD',
  201: 'YYMMDDHHMM',
  202: 'YYMMDDHHMMSS',
  203: 'CCYYMMDDHHMM',
  204: 'CCYYMMDDHHMMSS',
  205: 'CCYYMMDDHHMMZHHMM',
  301: 'YYMMDDHHMMZZZ',
  302: 'YYMMDDHHMMSSZZZ',
  303: 'CCYYMMDDHHMMZZZ',
  304: 'CCYYMMDDHHMMSSZZZ',
  D6: 'YYMMDD',
  D8: 'CCYYMMDD',
  DB: 'MMDDCCYY',
  DT: 'CCYYMMDDHHMM',
  RTS: 'CCYYMMDDHHMMSS',
  TR: 'DDMMYYHHMM',
  TT: 'MMDDYY',
};

type Range = [start: number, end: number];

const isoRanges: Record<string, Range[]> = {
  CCYY: [[0, 4]],
  YY: [[2, 4]],
  MM: [[5, 7]],
  DD: [[8, 10]],
  HHMM: [
    [11, 13],
    [14, 16],
  ],
  SS: [[17, 19]],
  ZZZ: [[19, 22]],
  ZHHMM: [
    [19, 22],
    [23, 25],
  ],
};

interface DateFormat {
  pattern: string;
  expression: RegExp;
  hasCentury: boolean;
  /** Each index is that of the part's first digit, or -1. The year's is that of YY. */
  yearIndex: number;
  monthIndex: number;
  dayIndex: number;
  timeIndex: number;
  secondsIndex: number;
  offsetIndex: number;
  /** The parts of `2027-01-31T09:15:00+01:00` that make up a value, in order. */
  isoRanges: Range[];
}

function compileDateFormat(pattern: string): DateFormat {
  const [digits = '', offset] = pattern.split('Z');
  const timeIndex = digits.indexOf('HH');
  const digitsExpression = digits
    .replace('HHMM', '(?:[01]\\d|2[0-3])[0-5]\\d')
    .replace('SS', '[0-5]\\d')
    .replace(/[CYMD]/g, '\\d');
  // Some senders pad a day with the time 0000.
  const suffix = offset === undefined ? (timeIndex < 0 ? '(?:0000)?' : '') : '(?:[-+]\\d\\d(?:\\d\\d)?|Z|UTC|GMT)';
  return {
    pattern,
    expression: new RegExp(`^${digitsExpression}${suffix}$`),
    hasCentury: digits.includes('CC'),
    yearIndex: digits.indexOf('YY'),
    monthIndex: digits.indexOf('MM'),
    dayIndex: digits.indexOf('DD'),
    timeIndex,
    secondsIndex: digits.indexOf('SS'),
    offsetIndex: pattern.indexOf('Z'),
    isoRanges: pattern.match(/CCYY|Z?HHMM|ZZZ|../g)!.flatMap((token) => isoRanges[token]!),
  };
}

const formats = new Map(Object.entries(patterns).map(([code, pattern]) => [code, compileDateFormat(pattern)]));

export function getDateFormat(qualifier: string): DateFormat {
  const format = formats.get(qualifier);
  if (format) return format;
  throw new DataError(
    `the format qualifier ${quoteValue(qualifier)} is not that of a single date, such as 102, 203 or D8; give the field the type text`,
  );
}

/** Returns `2027-01-31`, or `2027-01-31T09:15:00` if `format` has a time, with a UTC offset if it has one. */
export function parseEdiDate(text: string, format: DateFormat): string {
  if (format.expression.test(text)) {
    const { yearIndex, timeIndex, secondsIndex, offsetIndex } = format;
    const year = format.hasCentury
      ? text.slice(yearIndex - 2, yearIndex + 2)
      : addCentury(getDigitPair(text, yearIndex));
    try {
      const day = parseDate(`${year}-${getDigitPair(text, format.monthIndex)}-${getDigitPair(text, format.dayIndex)}`);
      if (timeIndex < 0) return day;
      const seconds = secondsIndex < 0 ? '00' : getDigitPair(text, secondsIndex);
      const iso = `${day}T${getDigitPair(text, timeIndex)}:${getDigitPair(text, timeIndex + 2)}:${seconds}`;
      return offsetIndex < 0 ? iso : parseDateTime(iso + text.slice(offsetIndex));
    } catch (error) {
      if (!(error instanceof DataError)) throw error;
    }
  }
  throw new DataError(`${quoteValue(text)} is not a date written ${format.pattern}`);
}

function getDigitPair(text: string, index: number): string {
  return text.slice(index, index + 2);
}

function addCentury(shortYear: string): string {
  return (Number(shortYear) <= MAX_SHORT_YEAR % 100 ? '20' : '19') + shortYear;
}

/** Throws if `format` cannot hold all of `iso`, which is a result of `parseDateTime`. */
export function formatEdiDateTime(iso: string, format: DateFormat): string {
  const { pattern } = format;
  const [, fraction = '', zone = ''] = iso.length > 19 ? /^(\.\d+)?(.*)$/.exec(iso.slice(19))! : [];
  const offset = zone === 'Z' ? '+00:00' : zone;
  const year = Number(iso.slice(0, 4));
  const createError = (part: string, hint: string): DataError =>
    new DataError(`${quoteValue(iso)} has ${part}, which ${pattern} cannot hold; ${hint}`);

  if (format.timeIndex < 0 && !iso.startsWith('00:00:00', 11)) {
    throw createError('a time of day', 'remove it, or use a format qualifier such as 203');
  }
  if (format.secondsIndex < 0 && !iso.startsWith('00', 17)) {
    throw createError('seconds', 'remove them, or use a format qualifier such as 204');
  }
  if (Number(fraction) > 0) throw createError('a fraction of a second', 'remove it');
  if (!format.hasCentury && (year > MAX_SHORT_YEAR || year <= MAX_SHORT_YEAR - 100)) {
    throw createError(`a year outside ${MAX_SHORT_YEAR - 99} to ${MAX_SHORT_YEAR}`, 'use a format with the century');
  }
  if (format.offsetIndex >= 0) {
    if (!offset) throw new DataError(`${quoteValue(iso)} has no UTC offset, which ${pattern} needs; add one`);
    if (pattern.endsWith('ZZZ') && !offset.endsWith(':00')) {
      throw createError('minutes in its UTC offset', 'convert it to UTC, or use the format qualifier 205');
    }
  } else if (offset && format.timeIndex >= 0) {
    throw createError('a UTC offset', 'remove it, or use a format qualifier such as 303');
  }

  const source = `${iso.slice(0, 19)}${offset}`;
  let text = '';
  for (const [start, end] of format.isoRanges) text += source.slice(start, end);
  return text;
}
