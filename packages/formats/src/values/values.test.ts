import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Decimal } from '../decimal.ts';
import { createSeededParameters } from '../text-formats.test-support.ts';
import { parseDate, parseDateTime } from './dates.ts';
import { NumberReader, parseNumber } from './numbers.ts';

test.each([
  ['1,234.50', 1234.5],
  ['1.234,50', 1234.5],
  ['1\u00a0234,5', 1234.5],
  ["1'234.5", 1234.5],
  ['12,34,567', 1234567],
  ['1.234.567', 1234567],
  ['0,125', 0.125],
  [' +.5 ', 0.5],
  ['12-', -12],
  ['(12.5)', -12.5],
  ['−3', -3],
  ['1.5E+3', 1500],
  ['0.12345678901234567891', new Decimal('0.12345678901234567891')],
])('%j is the number %s', (text, value) => expect(parseNumber(text)).toEqual(value));

test.each(['', '-', '.', '1,234', '1,23,4', '12 34', '0x10', '1e', 'Infinity', '--1', '(-1)', '5 kg'])(
  '%j is refused as a number',
  (text) => expect(() => parseNumber(text)).toThrow(/is not a number|could be/),
);

test('a format that lacks the month is refused', () => {
  expect(() => parseDate('31.03.2027', { format: 'dd.mm.yyyy' })).toThrow('mm is minutes');
});

test('an explicit decimal mark is not overridden', () => {
  expect(() => parseNumber('1.5', ',')).toThrow('with the decimal mark ","');
  expect(() => new NumberReader().integer('1,5')).toThrow('"1,5" is not an integer');
});

test('short numerals give the same double as Number does', () => {
  const property = fc.property(
    fc.integer({ min: -9999999, max: 9999999 }),
    fc.stringMatching(/^\d{1,7}$/),
    (whole, fraction) => {
      expect(parseNumber(`${whole}.${fraction}`, '.')).toBe(Number(`${whole}.${fraction}`));
    },
  );
  return fc.assert(property, createSeededParameters(1000));
});

test.each([
  '2027-01-31',
  '2027/1/31',
  '20270131',
  '31.1.2027',
  '1/31/2027',
  '31-Jan-2027',
  'Sunday, January 31st, 2027',
  '2027-01-31 00:00',
])('%j is the last of January', (text) => expect(parseDate(text)).toBe('2027-01-31'));

test.each([
  ['2027-02-29', 'is not a date'],
  ['2027-09-31', 'is not a date'],
  ['31.01.27', 'state its format'],
  ['03/04/2027', 'the day or the month first'],
  ['2027-01-31 14:00', 'has a time of day'],
  ['2027-01-31 or so', 'is not a date'],
])('%j is refused as a date', (text, message) => expect(() => parseDate(text)).toThrow(message));

test.each([
  ['2028-02-29 14:05', {}, '2028-02-29T14:05:00'],
  ['2027-01-31T14:05:06.123456+0100', {}, '2027-01-31T14:05:06.123456+01:00'],
  ['3/4/2027 12:30 AM', { order: 'mdy' }, '2027-03-04T00:30:00'],
  ['3. März 27 +02:00', { format: 'd. MMMM yy ZZ', locale: 'de' }, '2027-03-03T00:00:00+02:00'],
])('%j keeps its time and offset', (text, spelling, iso) => expect(parseDateTime(text, spelling)).toBe(iso));
