import { expect, test } from 'vitest';
import { detectFormat } from '../detect-format.ts';

const proposeRead = (sample) => detectFormat(Buffer.from(sample), 'sample.csv');

test.each([
  ['PLZ', '89073'],
  ['Artikelnummer', '4711'],
  ['Kunde', '10017'],
  ['Cost center', '4100'],
  ['Account', '1200'],
  ['Price code', '12'],
  ['Unknown', '1.234.567'],
  ['Version', '1.10'],
  ['Article #', '4711.20'],
  ['Price', '$5.50'],
])('the column %s with %s stays text', (name, value) =>
  expect(proposeRead(`name;${name}\nBolt;${value}\n`)).toEqual({ format: 'csv' }),
);

test.each([
  ['Qty ordered', '3', 'integer'],
  ['Bestellmenge', '3', 'integer'],
  ['Item weight (g)', '3', 'integer'],
  ['Unknown', '-3', 'integer'],
  ['Unknown', '1.5', 'number'],
])('the column %s with %s has the type %s', (name, value, type) =>
  expect(proposeRead(`name;${name}\nBolt;${value}\n`).columns).toEqual({ [name]: type }),
);

test('a sample without a header gets column names, so that its first row is a record', () => {
  expect(proposeRead('2027-01-04,89073,-7.50\n')).toEqual({
    format: 'csv',
    header: ['column_1', 'column_2', 'column_3'],
    columns: { column_1: 'date', column_3: 'number' },
    decimal: '.',
  });
});
