import { expect, test } from 'vitest';
import { csv } from '../csv/csv.ts';
import { fixed } from '../fixed/fixed.ts';
import { read, write } from '../text-formats.test-support.ts';
import { parseDate, parseDateTime } from './dates.ts';

test.each(['2027-01-04Z', '2027-01-04+01:00', '2027-01-04-11:30', ' 2027-01-04+14:00\n'])(
  'the xs:date %j is the day as written',
  (text) => expect(parseDate(text)).toBe('2027-01-04'),
);

test.each(['2027-01-04-12', '2027-01-04+15:00', '2027-02-30Z', '20270104T2500Z'])('%j is refused', (text) =>
  expect(() => parseDateTime(text)).toThrow('is not a date'),
);

test.each([
  ['2027-01-04-05:00', undefined, '2027-01-04T00:00:00-05:00'],
  ['20270729T120005Z', undefined, '2027-07-29T12:00:05Z'],
  ['20270729T1200+0200', undefined, '2027-07-29T12:00:00+02:00'],
  ['2027-07-29T12:00:00Z', "yyyy-MM-dd'T'HH:mm:ss'Z'", '2027-07-29T12:00:00Z'],
  ['2027-07-29T12:00:00.000Z', "yyyy-MM-dd'T'HH:mm:ss'.000Z'", '2027-07-29T12:00:00Z'],
  ['29 Jul 2027 12:00 GMT', "dd MMM yyyy HH:mm 'GMT'", '2027-07-29T12:00:00Z'],
  ['29.07.2027 12:00 MEZ', "dd.MM.yyyy HH:mm 'MEZ'", '2027-07-29T12:00:00'],
  ['2027-07-29T12:00:00Z', "yyyy-MM-dd'T'HH:mm:ssZ", '2027-07-29T12:00:00Z'],
  ['2027-07-29T12:00:00Z', "yyyy-MM-dd'T'HH:mm:ssZZ", '2027-07-29T12:00:00Z'],
  ['202707291200Z', 'yyyyMMddHHmmZZZ', '2027-07-29T12:00:00Z'],
  ['29.07.2027 12:00 UTC', 'dd.MM.yyyy HH:mm ZZ', '2027-07-29T12:00:00Z'],
  ['2027-07-29T12:00:00+02:00', "yyyy-MM-dd'T'HH:mm:ssZZ", '2027-07-29T12:00:00+02:00'],
])('%s in the format %s keeps its offset', (text, format, expected) => {
  expect(parseDateTime(text, { format })).toBe(expected);
});

test('typed columns read offsets', async () => {
  const columns = { day: 'date', time: { type: 'datetime', format: "yyyyMMdd'T'HHmm'Z'" } };
  expect(await read(csv, 'day,time\n2027-01-04+01:00,20270729T1200Z\n', { columns })).toEqual([
    { day: '2027-01-04', time: '2027-07-29T12:00:00Z' },
  ]);
});

test('a fixed-width field with a literal Z is written in UTC', async () => {
  const fields = { time: { width: 13, type: 'datetime', format: "yyyyMMddHHmm'Z'" } };
  expect(await write(fixed, [{ time: '2027-07-29T01:00:00+02:00' }], { fields })).toBe('202707282300Z\n');
});
