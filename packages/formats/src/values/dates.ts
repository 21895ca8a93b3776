import { DataError, quoteValue } from '../data-error.ts';
import { lazyRequire } from '../lazy-require.ts';

const loadLuxon = lazyRequire<typeof import('luxon')>('luxon');

export type DateOrder = 'dmy' | 'mdy';

export interface DateParseOptions {
  /** Luxon's tokens, such as `dd.MM.yy`. Without it the common formats are accepted. */
  format?: string;
  /** The language of month names in `format`. Default: English. */
  locale?: string;
  /** Which comes first in `03/04/2027`. */
  order?: DateOrder;
  /** The hint in the error message for an ambiguous date. */
  hint?: string;
}

const months = 'january february march april may june july august september october november december'.split(' ');
const yearFirst = /^(\d{4})(?:([-/.])(\d\d?)\2(\d\d?)|(\d\d)(\d\d))(?!\d)/;
const yearLast = /^(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4})(?!\d)/;
const monthNamed =
  /^(?:[a-z]+day,? |[a-z]{3}, )?(?:(\d\d?)(?:st|nd|rd|th|\.)?[ -]([a-z]{3,9})\.?|([a-z]{3,9})\.? (\d\d?)(?:st|nd|rd|th)?),?[ -](\d{4})(?!\d)/i;
const timeOfDay =
  /^(?:T|,? +)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?\s?([ap]m)? ?(?:(Z|UTC|GMT)|([-+](?:0\d|1[0-4]))(?::?([0-5]\d))?)?$/i;
const basicTime = /^T(\d\d)(\d\d)(\d\d)?(?!\d)/i;
/** An `xs:date` with an offset. */
const dateWithOffset = /^\d{4}-\d\d-\d\d(?:Z|[-+]\d\d:\d\d)$/;
const utcDesignator = /(?<![a-z])(?:Z|UTC|GMT)(?![a-z])/i;
const isoDate = /^\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])$/;

/** A date as `2027-01-31`. A time other than midnight is an error, since it would be lost. */
export function parseDate(text: string, parseOptions: DateParseOptions = {}): string {
  if (parseOptions.format) return parseWithFormat(text, parseOptions, 'date').toISODate()!;
  if (isoDate.test(text)) return text;
  const iso = parseCommonFormats(text, parseOptions, 'date');
  if (/^T00:00:00(?!\.\d*[1-9])/.test(iso.slice(10))) return iso.slice(0, 10);
  throw new DataError(`${quoteValue(text)} has a time of day; read it as a datetime`);
}

/** A date and time as `2027-01-31T14:05:00`, with the fraction and offset only if the text has them. */
export function parseDateTime(text: string, parseOptions: DateParseOptions = {}): string {
  if (!parseOptions.format) return parseCommonFormats(text, parseOptions, 'date and time');
  const includeOffset = /[Zz]/.test(stripLiterals(parseOptions.format)) || isUtcFormat(parseOptions.format);
  return parseWithFormat(text, parseOptions, 'date and time').toISO({ suppressMilliseconds: true, includeOffset })!;
}

/** Writes the ISO text `iso` in `format`. A format that ends in a literal `'Z'` gets the time in UTC. */
export function formatDateTime(iso: string, format: string, locale = 'en-US'): string {
  return loadLuxon()
    .DateTime.fromISO(iso, { zone: 'utc', setZone: !isUtcFormat(format) })
    .toFormat(format, { locale });
}

/** Whether the valid date `text` has a time of day. An offset alone, as in `2027-01-31+01:00`, is none. */
export function hasTimeOfDay(text: string, format?: string): boolean {
  if (format) return /[HhTtFf]/.test(stripLiterals(format));
  return /:|\dT\d/i.test(text) && !dateWithOffset.test(text.trim());
}

/** Whether `format` has a time of day, and marks it as UTC with a final literal `'Z'`, `'UTC'` or `'GMT'`. */
export function isUtcFormat(format: string): boolean {
  return /(?<![a-z])(?:Z|UTC|GMT)\)?'$/i.test(format) && /^[^Zz]*[Hh][^Zz]*$/.test(stripLiterals(format));
}

/** Returns the day and month order of `text` if it is unambiguous, as in `31/01/2027`. */
export function detectDateOrder(text: string): DateOrder | undefined {
  const [, first, , second] = yearLast.exec(text.trim()) ?? [];
  if (Number(first) > 12 && Number(second) <= 12) return 'dmy';
  return Number(second) > 12 && Number(first) <= 12 ? 'mdy' : undefined;
}

function stripLiterals(format: string): string {
  return format.replace(/'[^']*'/g, '');
}

const formatParsers = new Map<string, ReturnType<typeof import('luxon').DateTime.buildFormatParser>>();

function parseWithFormat(
  text: string,
  { format, locale = 'en-US' }: DateParseOptions,
  kind: string,
): import('luxon').DateTime {
  const { DateTime } = loadLuxon();
  const key = `${locale} ${format}`;
  let parser = formatParsers.get(key);
  if (!parser) {
    // Luxon fills in what a format leaves out, so `dd.mm.yyyy` would put every date in January.
    const tokens = stripLiterals(format!);
    if (!/[DfF]/.test(tokens) && !(/[yk]/.test(tokens) && /[MLoW]/.test(tokens))) {
      throw new DataError(`the format ${quoteValue(format!)} lacks the year (yyyy) or the month (MM; mm is minutes)`);
    }
    if (formatParsers.size >= 1000) formatParsers.clear();
    formatParsers.set(key, (parser = DateTime.buildFormatParser(format!, { locale })));
  }
  const options = { locale, zone: 'utc', setZone: true };
  let value = DateTime.fromFormatParser(text.trim(), parser, options);
  // Luxon's offset tokens read only digits.
  if (!value.isValid && stripLiterals(format!).includes('Z')) {
    value = DateTime.fromFormatParser(text.trim().replace(utcDesignator, '+00'), parser, options);
  }
  if (!value.isValid) throw new DataError(`${quoteValue(text)} is not a ${kind} in the format ${quoteValue(format!)}`);
  return value;
}

function parseCommonFormats(text: string, parseOptions: DateParseOptions, kind: string): string {
  const trimmed = text.trim();
  const day = parseCalendarDay(trimmed, parseOptions);
  if (!day)
    throw new DataError(`${quoteValue(text)} is not a ${kind} in a known format; state its format, such as dd.MM.yy`);
  const [length, year, month, date] = day;
  const rest = trimmed.slice(length);
  const time = rest === '' ? '00:00:00' : parseTimeOfDay(dateWithOffset.test(trimmed) ? `T00:00${rest}` : rest);
  const daysInMonth =
    month === 2
      ? year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0)
        ? 29
        : 28
      : 30 + ((month + (month >> 3)) & 1);
  if (!time || month < 1 || month > 12 || date < 1 || date > daysInMonth) {
    const order = parseOptions.order && yearLast.test(trimmed) ? ` in the order ${parseOptions.order}` : '';
    throw new DataError(`${quoteValue(text)} is not a ${kind}${order}`);
  }
  return `${String(year).padStart(4, '0')}-${padTwoDigits(month)}-${padTwoDigits(date)}T${time}`;
}

type CalendarDay = [length: number, year: number, month: number, day: number];

function parseCalendarDay(text: string, parseOptions: DateParseOptions): CalendarDay | undefined {
  let parts = yearFirst.exec(text);
  if (parts) return [parts[0].length, Number(parts[1]), Number(parts[3] ?? parts[5]), Number(parts[4] ?? parts[6])];
  if ((parts = yearLast.exec(text))) {
    const [first, second] = [Number(parts[1]), Number(parts[3])];
    // Dates separated by points always have the day first.
    const order =
      parseOptions.order ?? (parts[2] === '.' || first > 12 || first === second ? 'dmy' : detectDateOrder(text));
    if (!order) {
      const hint = parseOptions.hint ?? 'state its format, dd/MM/yyyy or MM/dd/yyyy';
      throw new DataError(`${quoteValue(text)} could have the day or the month first; ${hint}`);
    }
    return [parts[0].length, Number(parts[4]), order === 'dmy' ? second : first, order === 'dmy' ? first : second];
  }
  if (!(parts = monthNamed.exec(text))) return undefined;
  const name = (parts[2] ?? parts[3]!).toLowerCase();
  const month = months.findIndex((candidate) => candidate.startsWith(name)) + 1;
  return month ? [parts[0].length, Number(parts[5]), month, Number(parts[1] ?? parts[4])] : undefined;
}

function toExtendedTime(_match: string, hours: string, minutes: string, seconds?: string): string {
  return `T${hours}:${minutes}${seconds ? `:${seconds}` : ''}`;
}

function parseTimeOfDay(text: string): string | undefined {
  const parts = timeOfDay.exec(text) ?? timeOfDay.exec(text.replace(basicTime, toExtendedTime));
  if (!parts) return undefined;
  const [, hours, minutes, seconds = '00', fraction, meridiem, utc, offsetHours, offsetMinutes = '00'] = parts;
  if (Number(hours) > (meridiem ? 12 : 23) || Number(minutes) > 59 || Number(seconds) > 59) return undefined;
  const hour = meridiem ? (Number(hours) % 12) + (meridiem.toLowerCase() === 'pm' ? 12 : 0) : Number(hours);
  const offset = utc ? 'Z' : offsetHours ? `${offsetHours}:${offsetMinutes}` : '';
  return `${padTwoDigits(hour)}:${minutes}:${seconds}${fraction ? `.${fraction}` : ''}${offset}`;
}

export function padTwoDigits(value: number): string {
  return value < 10 ? `0${value}` : String(value);
}
