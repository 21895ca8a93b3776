import { hasTimeOfDay, parseDateTime } from '@yardmaster/formats';
import type { EvaluationContext } from '../library.ts';
import { multiply, round } from '../values/arithmetic.ts';
import {
  asFormat,
  asZone,
  hasOffset,
  toZone,
  toIsoString,
  parseIsoDateTime,
  shiftDay,
  formatIsoDateTime,
} from '../values/calendar.ts';
import { OperandError } from '../values/errors.ts';
import { asInteger, asNumber, asText, getElementText, isBlank, toText } from '../values/types.ts';
import { type Builtin, skipBlank } from './builtin.ts';

const DAY_MS = 86_400_000;

const asLocale = (locale: unknown): string | undefined => (locale == null ? undefined : asText(locale, 3));

/** Format argument for an input field, to which `read.dateOrder` applies. */
export const INPUT_DATE_FORMAT = Symbol('as the input');

function parseDateOperand({ scope }: EvaluationContext, value: unknown, format: unknown, locale: unknown): string {
  if (format === INPUT_DATE_FORMAT) return parseDateTime(toText(value, 0), { order: scope?.shape?.dateOrder });
  return parseIsoDateTime(value, 0, format == null ? undefined : asFormat(format, 1), asLocale(locale));
}

/** Returns `isoDateTime` unchanged if it has no offset, since it then denotes no instant. */
function convertToZone(isoDateTime: string, zone: unknown): string {
  if (zone == null) return isoDateTime;
  const name = asZone(zone, 2);
  return hasOffset(isoDateTime) ? toZone(isoDateTime, name) : isoDateTime;
}

function shiftDate(value: unknown, months: number, days: number): string {
  const isoDateTime = shiftDay(parseIsoDateTime(value, 0), months, days);
  return hasTimeOfDay(toText(value, 0)) ? isoDateTime : isoDateTime.slice(0, 10);
}

function getEpochDay(operand: unknown, position: number): number {
  const value = getElementText(operand);
  if (isBlank(value)) throw new OperandError(position, value, ', not a date');
  return Date.parse(parseIsoDateTime(value, position).slice(0, 10)) / DAY_MS;
}

export const dateHelpers: Builtin[] = [
  {
    signature: 'date(value, format?, zone?, locale?): text',
    description:
      'The day, as `2027-01-31`. Common formats need no `format`, unless day and month could be swapped. With `zone`, a time that has an offset gives the day in that zone.',
    run: skipBlank(function (value, format, zone, locale) {
      const isoDateTime = parseDateOperand(this, value, format, locale);
      const converted = convertToZone(isoDateTime, zone);
      const isShifted =
        converted !== isoDateTime && hasTimeOfDay(toText(value, 0), typeof format === 'string' ? format : undefined);
      return (isShifted ? converted : isoDateTime).slice(0, 10);
    }),
  },
  {
    signature: 'dateTime(value, format?, zone?, locale?): text',
    description:
      'The time, as `2027-01-31T14:05:00`. With `zone`, a time without an offset is interpreted in that zone, and one with an offset is converted to it.',
    run: skipBlank(function (value, format, zone, locale) {
      const isoDateTime = parseDateOperand(this, value, format, locale);
      return zone == null ? isoDateTime : toZone(isoDateTime, asZone(zone, 2));
    }),
  },
  {
    signature: 'formatDate(value, format, zone?, locale?): text',
    description: 'A date or time in a format such as `dd.MM.yyyy HH:mm`, in the time zone `zone` if that is given.',
    run: skipBlank((value, pattern, zone, locale) => {
      const format = asFormat(pattern, 1);
      let isoDateTime = parseIsoDateTime(value, 0);
      // A date without a time is the same day in every zone, even if it has an offset.
      if (zone != null && !hasTimeOfDay(toText(value, 0))) isoDateTime = isoDateTime.slice(0, 19);
      const needsOffset = format.showsOffset || format.isUtc;
      const zonedDateTime =
        needsOffset && zone != null ? toZone(isoDateTime, asZone(zone, 2)) : convertToZone(isoDateTime, zone);
      return formatIsoDateTime(zonedDateTime, format, asLocale(locale));
    }),
  },
  {
    signature: 'addDays(value, days): text',
    description: 'A later day, or an earlier one for a negative number. A time and its offset stay as they are.',
    run: skipBlank((value, days) => shiftDate(value, 0, asInteger(days, 1))),
  },
  {
    signature: 'addMonths(value, months): text',
    description: 'The same day in another month, or the last day if that month is shorter.',
    run: skipBlank((value, months) => shiftDate(value, asInteger(months, 1), 0)),
  },
  {
    signature: 'daysBetween(from, to)',
    description: 'The number of calendar days, negative if `to` is earlier.',
    run: (from, to) => -getEpochDay(from, 0) + getEpochDay(to, 1),
  },
  {
    signature: 'now(zone?): text',
    description: 'The current time, in UTC or in `zone`. It differs between the attempts of a job.',
    isVolatile: true,
    run: (zone) => (zone == null ? new Date().toISOString() : toZone(new Date().toISOString(), asZone(zone, 0))),
  },
  {
    signature: 'fromUnixTime(seconds): text',
    description: 'The time in UTC, from seconds since 1970.',
    run: skipBlank((seconds) => {
      const milliseconds = round(multiply(asNumber(seconds, 0), 1000), 0, 'floor');
      return toIsoString(new Date(typeof milliseconds === 'number' ? milliseconds : NaN));
    }),
  },
  {
    signature: 'unixTime(value)',
    description: 'Integer seconds since 1970, from a time that has an offset.',
    run: skipBlank((value) => {
      const isoDateTime = parseIsoDateTime(value, 0);
      if (!hasOffset(isoDateTime))
        throw new OperandError(0, value, ', which has no offset; state its zone with dateTime()');
      return Math.floor(Date.parse(isoDateTime) / 1000);
    }),
  },
];
