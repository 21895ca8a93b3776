import { expect, test } from 'vitest';
import { evaluate } from '../steps.test-support.ts';

const UTC_FORMAT = `"yyyy-MM-dd'T'HH:mm:ss'Z'"`;

test.each([
  [`dateTime('2027-07-29T12:00:00Z', ${UTC_FORMAT}, 'Europe/Berlin')`, '2027-07-29T14:00:00+02:00'],
  [`dateTime('2027-07-29T12:00:00Z', "yyyy-MM-dd'T'HH:mm:ssZZ", 'Europe/Berlin')`, '2027-07-29T14:00:00+02:00'],
  [`date('2027-07-29T23:00:00Z', ${UTC_FORMAT}, 'Europe/Berlin')`, '2027-07-30'],
  ["date('20270729T230000Z', null, 'Europe/Berlin')", '2027-07-30'],
  [`formatDate('2027-07-29T14:00:00+02:00', ${UTC_FORMAT})`, '2027-07-29T12:00:00Z'],
  [`formatDate('2027-07-29T14:00:00', ${UTC_FORMAT}, 'Europe/Berlin')`, '2027-07-29T12:00:00Z'],
  [`formatDate('2027-07-29T14:00:00', ${UTC_FORMAT})`, '2027-07-29T14:00:00Z'],
  ["date('2027-01-04+01:00')", '2027-01-04'],
  ["date('2027-01-04+01:00', null, 'UTC')", '2027-01-04'],
  ["date('2027-01-04Z', 'yyyy-MM-ddZZ', 'America/New_York')", '2027-01-04'],
  ["formatDate('2027-01-04Z', 'dd.MM.yyyy', 'America/New_York')", '04.01.2027'],
  ["dateTime('2027-01-04+01:00')", '2027-01-04T00:00:00+01:00'],
  ["addDays('2027-01-04+01:00', 30)", '2027-02-03'],
  ["addDays('20270104T101500Z', 1)", '2027-01-05T10:15:00Z'],
  ["daysBetween('2027-01-04+14:00', { '@id': '1', '#text': '2027-01-06Z' })", 2],
])('%s is %s', (source, expected) => expect(evaluate(source)).toBe(JSON.stringify(expected)));
