import { DataError } from '../data-error.ts';
import { padTwoDigits } from '../values/dates.ts';
import { applyDigitMask, parseDigitMask, type DigitMask } from './digit-masks.ts';

/** The interpretation that a number format gives a number, if it changes the cell's meaning. */
export type Display =
  | { kind: 'date' | 'datetime' | 'time' | 'date-or-time' | 'duration'; fraction?: boolean }
  | { kind: 'digits'; mask: DigitMask };

const DAY_MS = 86_400_000;
/** The serial numbers of 1970-01-01. */
const unixEpoch = { 1900: 25_569, 1904: 24_107 };
const FIRST_MARCH_1900 = 61;
/** The serial numbers of 9999-12-31. */
const LAST_DAY = { 1900: 2_958_465, 1904: 2_957_003 };

export type DateSystem = keyof typeof unixEpoch;

/** The formats that a workbook need not define. Those from 27 on belong to East Asian and Thai locales. */
const builtIn = new Map<number, Display>(
  (
    [
      [{ kind: 'date' }, [14, 15, 16, 17, 27, 28, 29, 30, 31, 36, 50, 51, 54, 57, 58, 71, 72, 73, 74, 81]],
      [{ kind: 'datetime' }, [22, 77]],
      [{ kind: 'time' }, [18, 19, 20, 21, 32, 33, 45, 75, 76, 78]],
      // These are dates in some locales and times in others, and a workbook does not name its locale.
      [{ kind: 'date-or-time' }, [34, 35, 52, 53, 55, 56]],
      [{ kind: 'time', fraction: true }, [47, 80]],
      [{ kind: 'duration' }, [46, 79]],
    ] satisfies [Display, number[]][]
  ).flatMap(([display, ids]) => ids.map((id): [number, Display] => [id, display])),
);

export function parseDisplay(id: number, code: string | undefined): Display | undefined {
  if (code === undefined) return builtIn.get(id);
  const mask = parseDigitMask(code.slice(0, 255));
  if (mask) return { kind: 'digits', mask };
  // A format is at most 255 characters long. Literal text, padding, colours and locales hold no tokens.
  const tokens = code
    .slice(0, 255)
    .replace(/"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general|am\/pm/gi, '')
    .split(';')[0]!;
  const fraction = /s\]?\.0/i.test(tokens);
  if (tokens.includes('[')) return { kind: 'duration', fraction };
  const hasTime = /[hs]/i.test(tokens);
  if (/[dy]|mmm/i.test(tokens) || (!hasTime && /m/i.test(tokens)))
    return { kind: hasTime ? 'datetime' : 'date', fraction };
  return hasTime ? { kind: 'time', fraction } : undefined;
}

/** A number as its format shows it: ISO text for dates and times, and digits with their leading zeros. */
export function formatSerial(serial: number, display: Display, system: DateSystem): string | number {
  if (display.kind === 'digits') return applyDigitMask(serial, display.mask);
  if (display.kind === 'date-or-time') {
    return formatSerial(serial, { kind: serial < 1 ? 'time' : Number.isInteger(serial) ? 'date' : 'datetime' }, system);
  }
  const step = display.fraction || display.kind === 'date' ? 1 : 1000;
  const elapsed = Math.round((serial * DAY_MS) / step) * step;
  if (display.kind === 'duration') return (elapsed < 0 ? '-' : '') + formatTime(Math.abs(elapsed));
  if (display.kind === 'time' && elapsed >= 0) return formatTime(elapsed % DAY_MS);

  let day = Math.floor(elapsed / DAY_MS);
  // The 1900 system counts a 29 February 1900, which did not exist.
  const exists = system === 1900 ? day >= 1 && day !== 60 : day >= 0;
  if (system === 1900 && day < 60) day++;
  const date = new Date((day - unixEpoch[system]) * DAY_MS);
  if (!exists || !(date.getUTCFullYear() <= 9999)) throw new DataError(`${serial} is formatted as a date, but is none`);
  const iso = `${date.getUTCFullYear()}-${padTwoDigits(date.getUTCMonth() + 1)}-${padTwoDigits(date.getUTCDate())}`;
  return display.kind === 'date' ? iso : `${iso}T${formatTime(elapsed % DAY_MS)}`;
}

/** The stored value of a cell, if its format hides a part of it: the time of a date, the date of a time, or a number. */
export function getHiddenValue(serial: number, display: Display, system: DateSystem): string | number | undefined {
  if (display.kind === 'digits') return serial;
  const hidesTime = display.kind === 'date' && !Number.isInteger(serial);
  const hidesDate = display.kind === 'time' && serial >= FIRST_MARCH_1900 && serial < LAST_DAY[system];
  return hidesTime || hidesDate
    ? formatSerial(serial, { kind: 'datetime', fraction: display.fraction }, system)
    : undefined;
}

/** The serial number of an ISO date and time without a zone, in the 1900 system. */
export function toSerial(iso: string): number {
  const serial = Date.parse(`${iso}Z`) / DAY_MS + unixEpoch[1900];
  if (serial >= FIRST_MARCH_1900) return serial;
  throw new DataError(`${iso} has a zone or lies before March 1900, which a date cell cannot hold`);
}

function formatTime(milliseconds: number): string {
  const seconds = Math.floor(milliseconds / 1000);
  const fraction = milliseconds % 1000 ? `.${String(milliseconds % 1000).padStart(3, '0')}` : '';
  return `${padTwoDigits(Math.floor(seconds / 3600))}:${padTwoDigits(Math.floor(seconds / 60) % 60)}:${padTwoDigits(seconds % 60)}${fraction}`;
}
