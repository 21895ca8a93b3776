import { expect, test } from 'vitest';
import { readSegment, writeSegment } from './edi.test-support.ts';

test.each([
  ['date', '270104:101', '2027-01-04'],
  ['date', '990715:101', '1999-07-15'],
  ['date', '20270104:102', '2027-01-04'],
  ['date', '040127:2', '2027-01-04'],
  ['date', '010427:3', '2027-01-04'],
  ['date', '10111012:4', '1012-11-10'],
  ['date', '202701040000:203', '2027-01-04'],
  ['datetime', '20270104:102', '2027-01-04T00:00:00'],
  ['datetime', '2701040815:201', '2027-01-04T08:15:00'],
  ['datetime', '201101120815:202', '2020-11-01T12:08:15'],
  ['datetime', '201101120815:203', '2011-01-12T08:15:00'],
  ['datetime', '20270104081500:204', '2027-01-04T08:15:00'],
  ['datetime', '20270104081559:204', '2027-01-04T08:15:59'],
  ['datetime', '202701040815?+0530:205', '2027-01-04T08:15:00+05:30'],
  ['datetime', '202701040815?+01:303', '2027-01-04T08:15:00+01:00'],
  ['datetime', '20270104081530-05:304', '2027-01-04T08:15:30-05:00'],
])('the %s %s is %s, in reading and in writing', async (type, text, value) => {
  const [segment, qualifier] = [`DTM+137:${text}`, text.split(':')[1]];
  const literal = `DTM+137:{value:${type}}:${qualifier}`;
  expect(await readSegment(literal, segment)).toEqual({ value });
  expect(await readSegment(`DTM+137:{value:${type}}`, segment)).toEqual({ value });
  expect(await writeSegment(literal, { value })).toBe(segment);
  expect(await writeSegment(`DTM+137:{value:${type}}:{qualifier}`, { value, qualifier })).toBe(segment);
});

test.each([
  ['DTM+137:{value:datetime}', 'DTM+137:202701040815UTC:303', '2027-01-04T08:15:00Z'],
  ['DTM+137:{value:datetime}', 'DTM+137:20270104081530', '2027-01-04T08:15:30'],
  ['DTM+137:{value:date}', 'DTM+137:199910060000:102', '1999-10-06'],
  ['DTM*002*{value:date}', 'DTM*002*270104', '2027-01-04'],
  ['DTM*002*{value:date}', 'DTM*002*20270104', '2027-01-04'],
  ['DTP*472**{value:date}', 'DTP*472*DB*01042027', '2027-01-04'],
  ['DTP*435*DT*{value:datetime}', 'DTP*435*DT*202701040815', '2027-01-04T08:15:00'],
  ['HI*BH:11::{value:date}', 'HI*BH:11:TT:010427', '2027-01-04'],
])('%s reads %s', async (template, segment, value) => {
  expect(await readSegment(template, segment)).toEqual({ value });
});

test.each([
  ['date', '20270104:101', 'is not a date written YYMMDD'],
  ['date', '270104', 'is not a date written CCYYMMDD'],
  ['date', '20270229:102', '"20270229" is not a date'],
  ['date', '202701040815:203', 'has a time of day; give the field the type datetime'],
  ['date', '20110112:709', 'the format qualifier "709" is not that of a single date'],
  ['datetime', '202701040815:102', 'is not a date written CCYYMMDD'],
  ['datetime', '202701040815:303', 'is not a date written CCYYMMDDHHMMZZZ'],
  ['datetime', '202701040815CST:303', 'is not a date written'],
  ['datetime', '202701042515:203', 'is not a date written'],
])('the %s %s is refused', async (type, text, reason) => {
  await expect(readSegment(`DTM+137:{value:${type}}`, `DTM+137:${text}`)).rejects.toThrow(reason);
});

test.each([
  ['102', '2027-01-04T08:15:00', 'has a time of day'],
  ['203', '2027-01-04T08:15:30', 'has seconds'],
  ['203', '2027-01-04T08:15:00Z', 'has a UTC offset'],
  ['204', '2027-01-04T08:15:30.5', 'has a fraction'],
  ['303', '2027-01-04T08:15:00', 'has no UTC offset'],
  ['303', '2027-01-04T08:15:00+05:30', 'has minutes in its UTC offset'],
  ['101', '1955-01-04', 'has a year outside 1961 to 2060'],
  ['718', '2027-01-04', 'the format qualifier "718"'],
])('format %s refuses to write %s', async (qualifier, value, reason) => {
  await expect(writeSegment(`DTM+137:{value:datetime}:${qualifier}`, { value })).rejects.toThrow(reason);
});

test('an instant in UTC is written with the offset +00', async () => {
  const value = new Date('2027-01-04T08:15:00Z');
  expect(await writeSegment('DTM+137:{value:datetime}:303', { value })).toBe('DTM+137:202701040815?+00:303');
});

test('an X12 date has six digits before version 4010, unless its qualifier says otherwise', async () => {
  const fields = { value: '2027-01-04' };
  expect(await writeSegment('DTM*002*{value:date}', fields)).toBe('DTM*002*20270104');
  expect(await writeSegment('DTM*002*{value:date}', fields, { version: '003040' })).toBe('DTM*002*270104');
  expect(await writeSegment('DMG*D8*{value:date}', fields, { version: '003040' })).toBe('DMG*D8*20270104');
  expect(await writeSegment('DTP*472*D6*{value:date}', fields)).toBe('DTP*472*D6*270104');
});
