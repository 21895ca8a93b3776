import { expect, test } from 'vitest';
import { fixed } from '../fixed/fixed.ts';
import { read } from '../text-formats.test-support.ts';
import { csv } from './csv.ts';

const readValues = async (cells, type, name = 'value') =>
  (
    await read(csv, `${name};note\n${cells.map((cell) => `${cell};x\n`).join('')}`, {
      columns: type && { [name]: type },
    })
  ).map((record) => record[name]);

test('a formula that only protects text gives that text', async () => {
  expect(await readValues(['="000417"', '"=""007"""', '=""', '="a"&"b"', '=1+2'])).toEqual([
    '000417',
    '007',
    '',
    '="a"&"b"',
    '=1+2',
  ]);
  expect(await readValues(['="12"'], 'integer')).toEqual([12]);
  expect(await read(csv, 'a\n="7"', { quote: false })).toEqual([{ a: '="7"' }]);
});

test.each([
  ['-1.400,00 €', -1400],
  ['85,20\u00a0€', 85.2],
  ['€ -5', -5],
  ['-$1,400.50', -1400.5],
  ['($12.50)', -12.5],
  ['$ (12.50)', -12.5],
  ['12,50- EUR', -12.5],
  ['12,50 €-', -12.5],
  ["CHF 1'200.50", 1200.5],
  ['R$ 3,5', 3.5],
  ['12 zł', 12],
])('%j is the amount %d', async (cell, expected) => expect(await readValues([cell], 'number')).toEqual([expected]));

test.each(['€', '$5 €', '5 KGS', '5€5', '-$-5', '$5k'])('%j is no amount', (cell) =>
  expect(readValues([cell], 'number')).rejects.toThrow('is not a number'),
);

test('a column has one currency', async () => {
  expect(await readValues(['5 €', '6', '7 EUR'], 'number')).toEqual([5, 6, 7]);
  await expect(readValues(['5 €', '$6'], 'number')).rejects.toThrow(
    'line 3, column "value": "$6" is not in the currency EUR',
  );
  expect(await read(csv, 'a,b\n€5,$6', { columns: { a: 'number', b: 'number' } })).toEqual([{ a: 5, b: 6 }]);
});

test.each([
  ['4,01235E+12', 'integer', 'value'],
  ['4E+12', 'integer', 'value'],
  ['4.01235E+12', 'number', 'EAN'],
  ['1.23457E+17', undefined, 'Tracking no.'],
])('%s is refused as a rounded identifier (type %s, column %s)', (cell, type, name) =>
  expect(readValues([cell], type, name)).rejects.toThrow(`column "${name}": "${cell}" has lost its last digits`),
);

test('scientific notation is read where it is no identifier, or has all digits', async () => {
  expect(await readValues(['1.5E+3', '4.012345678901E+12'], 'integer')).toEqual([1500, 4012345678901]);
  expect(await readValues(['4.5E+12'], 'number')).toEqual([4.5e12]);
  expect(await readValues(['4.5E+12'])).toEqual(['4.5E+12']);
  expect(await readValues(['4.5E+12'], 'text', 'ean')).toEqual(['4.5E+12']);
});

test.each(['Nut\x1a', '"Nut"\x1a', 'Nut\x1a\r\n', 'Nut\r\n\x1a\x1a\x1a'])(
  'the Ctrl-Z in %j is dropped',
  async (end) => {
    for (const sizes of [[1], [Infinity]]) {
      expect(await read(csv, `id,name\r\n7,a\x1ab\r\n8,${end}`, {}, { sizes })).toEqual([
        { id: '7', name: 'a\x1ab' },
        { id: '8', name: 'Nut' },
      ]);
    }
  },
);

test('a fixed-width file may end with Ctrl-Z too', async () => {
  expect(await read(fixed, 'Bolt\r\nNuts\x1a', { fields: { name: { width: 4 } } })).toEqual([
    { name: 'Bolt' },
    { name: 'Nuts' },
  ]);
});
