import { formatDateTime, isUtcFormat, lazyRequire, parseDateTime } from '@yardmaster/formats';
import { OperandError } from './errors.ts';
import { asText, toText } from './types.ts';

// An `isoDateTime` is `2027-01-31`, `2027-01-31T14:05:00`, or the latter with `Z` or an offset. Without an offset it is
// a wall-clock time, and is never interpreted in the system time zone.

const luxon = lazyRequire<typeof import('luxon')>('luxon');

const OFFSET = /(?:Z|[+-]\d\d:\d\d)$/;
const FRACTION = /\.\d+/;
const TOKENS = /'[^']*'|([a-z])\1*/gi;
const KNOWN_TOKEN = /^(?:yy|yyyy|M{1,4}|dd?|E|E{3,4}|HH?|hh?|mm?|ss?|SSS|a|Z{1,3}|o|ooo|WW?|kkkk|q)$/;
const PLAIN_TOKENS = new Map<string, [start: number, end: number]>([
  ['yyyy', [0, 4]],
  ['yy', [2, 4]],
  ['MM', [5, 7]],
  ['dd', [8, 10]],
  ['HH', [11, 13]],
  ['mm', [14, 16]],
  ['ss', [17, 19]],
]);

interface Format {
  text: string;
  /** The format only rearranges the digits of an ISO date-time. */
  isNumericOnly: boolean;
  showsOffset: boolean;
  /** It ends in a literal such as `'Z'`. */
  isUtc: boolean;
}

const MAX_CACHE_SIZE = 1000;
const formatCache = new Map<string, Format>();
const validZones = new Set<string>();

/** Validates a date format. Rejects mistakes that would silently yield a wrong date, such as `yyyy-mm-dd`. */
export function asFormat(value: unknown, position: number): Format {
  const text = asText(value, position);
  let format = formatCache.get(text);
  if (format) return format;
  const tokens = (text.match(TOKENS) ?? []).filter((token) => !token.startsWith("'"));
  const hasToken = (letter: string): boolean => tokens.some((token) => token.startsWith(letter));
  const unknown = tokens.find((token) => !KNOWN_TOKEN.test(token));
  const mistake = unknown
    ? `${unknown} is not a format token; write yyyy, MM, dd, HH, mm and ss, and put other letters in single quotes`
    : hasToken('m') && !hasToken('H') && !hasToken('h') && !hasToken('s')
      ? 'mm is the minute; the month is MM'
      : hasToken('h') && !hasToken('a') && 'hh counts to 12; write HH, or add a for AM and PM';
  if (mistake) throw new OperandError(position, text, `, in which ${mistake}`);
  format = {
    text,
    isNumericOnly: !text.includes("'") && tokens.every((token) => PLAIN_TOKENS.has(token)),
    showsOffset: hasToken('Z'),
    isUtc: isUtcFormat(text),
  };
  if (formatCache.size < MAX_CACHE_SIZE) formatCache.set(text, format);
  return format;
}

export function asZone(value: unknown, position: number): string {
  const zone = asText(value, position);
  if (validZones.has(zone)) return zone;
  const { isValid, type } = luxon().Info.normalizeZone(zone);
  if (!isValid || type === 'system') {
    throw new OperandError(position, zone, ', not a time zone such as Europe/Berlin, UTC or UTC+1');
  }
  if (validZones.size < MAX_CACHE_SIZE) validZones.add(zone);
  return zone;
}

/** Parses `value`, in `format` or an auto-detected one, into an ISO date-time with a time of day. */
export function parseIsoDateTime(value: unknown, position: number, format?: Format, locale?: string): string {
  return parseDateTime(toText(value, position), { format: format?.text, locale });
}

export function hasOffset(isoDateTime: string): boolean {
  return OFFSET.test(isoDateTime);
}

/** Converts `isoDateTime` to `zone`. A value without an offset is interpreted as local time in `zone`. */
export function toZone(isoDateTime: string, zone: string): string {
  const withoutFraction = isoDateTime.replace(FRACTION, '');
  const time = luxon().DateTime.fromISO(withoutFraction, { zone });
  const text = time.toISO({ suppressMilliseconds: true })!;
  if (!hasOffset(isoDateTime)) {
    if (!text.startsWith(withoutFraction))
      throw new Error(`${withoutFraction} does not exist in ${zone}, where the clocks skip it`);
    if (time.getPossibleOffsets().length > 1) {
      throw new Error(`${withoutFraction} comes twice in ${zone}, where the clocks go back; it needs its offset`);
    }
  }
  return text.slice(0, 19) + (FRACTION.exec(isoDateTime)?.[0] ?? '') + text.slice(19);
}

export function formatIsoDateTime(isoDateTime: string, format: Format, locale?: string): string {
  if (format.isNumericOnly)
    return format.text.replace(TOKENS, (token) => isoDateTime.slice(...PLAIN_TOKENS.get(token)!));
  if (format.showsOffset && !hasOffset(isoDateTime))
    throw new Error(`${isoDateTime} has no offset to write; state its zone`);
  return formatDateTime(isoDateTime, format.text, locale);
}

/** Adds `months` and `days`, keeping the time of day. The day is clamped to the length of the target month. */
export function shiftDay(isoDateTime: string, months: number, days: number): string {
  const day = new Date(isoDateTime.slice(0, 10));
  const dayOfMonth = day.getUTCDate();
  day.setUTCMonth(day.getUTCMonth() + months + 1, 0);
  day.setUTCDate(Math.min(dayOfMonth, day.getUTCDate()) + days);
  return toIsoString(day).slice(0, 10) + isoDateTime.slice(10);
}

export function toIsoString(time: Date): string {
  const year = time.getUTCFullYear();
  if (!(year >= 0 && year <= 9999)) throw new Error('the result is outside the years 0 to 9999');
  return time.toISOString().replace('.000', '');
}
