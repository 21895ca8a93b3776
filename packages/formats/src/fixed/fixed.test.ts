import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Decimal } from '../decimal.ts';
import {
  chunkSizes,
  fuzz,
  read,
  readAll,
  createSeededParameters,
  write,
  writeBytes,
} from '../text-formats.test-support.ts';
import { fixed } from './fixed.ts';

const fields = { id: 4, name: 6, amount: { width: 6, decimals: 2 } };
const types = {
  header: { prefix: 'H', fields: { day: { width: 6, type: 'date', format: 'yyMMdd' } } },
  line: { prefix: 'L', fields: { count: { start: 4, width: 3, type: 'integer' } } },
  note: { prefix: 'LN', fields: { text: 5 } },
};
const typed = [
  { type: 'header', day: '2027-01-31' },
  { type: 'line', count: 12 },
  { type: 'note', text: 'Grüße' },
];

test('fields lose their padding, text keeps its zeros, and decimals are implied', async () => {
  expect(await read(fixed, '0070Bolt\0\x00001250\r\n\n0071  Nut -00005\r0072            \n\x1a', { fields })).toEqual([
    { id: '0070', name: 'Bolt', amount: 12.5 },
    { id: '0071', name: 'Nut', amount: -0.05 },
    { id: '0072', name: '', amount: null },
  ]);
});

test('several types of record are distinguished by their longest prefix, with or without line breaks', async () => {
  const options = { types, recordLength: 7 };
  expect(await write(fixed, typed, { ...options, lineEnding: 'none' })).toBe('H270131L  012 LNGrüße');
  for (const input of ['H270131L  012 LNGrüße', 'H270131\r\nL  012\r\nLNGrüße\r\n']) {
    const { records, places } = await readAll(fixed, input, options, { sizes: [1] });
    expect([records, places]).toEqual([typed, ['line 1', 'line 2', 'line 3']]);
  }
  await expect(read(fixed, 'X123456\n', options)).rejects.toThrow('line 1: "X123456" starts with none of the prefixes');
});

test.each([
  [{ decimals: 2, sign: 'overpunch' }, -12.51, '0125J'],
  [{ decimals: 2, sign: 'overpunch' }, 12.5, '0125{'],
  [{ decimals: 1, sign: 'trailing' }, -12.5, '0125-'],
  [{ type: 'number', pad: ' ' }, -1.5, ' -1.5'],
  [{ align: 'right', pad: '*' }, 'ab', '***ab'],
  [{ width: 8, type: 'date' }, '2027-01-31', '20270131'],
  [{ width: 1, type: 'boolean' }, true, 'Y'],
  [{ width: 20, decimals: 2 }, new Decimal('123456789012345678.91'), '12345678901234567891'],
])('%j formats %s as %j', async (field, value, text) => {
  const options = { fields: { value: { width: 5, ...field } } };
  expect(await write(fixed, [{ value }], options)).toBe(`${text}\n`);
  expect(await read(fixed, text, options)).toEqual([{ value }]);
});

test('a line may lack its last spaces, but not digits, and a cut-off input is refused', async () => {
  expect(await read(fixed, '0070Bo\n', { fields })).toEqual([{ id: '0070', name: 'Bo', amount: null }]);
  await expect(read(fixed, '0070Bolt  0012\n', { fields })).rejects.toThrow(
    'line 1, field "amount": the record has 14 of 16',
  );
  await expect(readAll(fixed, '0070Bo', { fields })).rejects.toThrow('seems cut off');
  expect(await read(fixed, '0070Bo', { fields, shortLines: 'pad' })).toHaveLength(1);
  await expect(read(fixed, '0070Bo\n', { fields, shortLines: 'refuse' })).rejects.toThrow('6 of 16');
});

test('text beyond the last field and a bad value reject their line only', async () => {
  const { records, rejected } = await readAll(fixed, 'title\n0070Bolt  001250X\n0070Bolt  012.50\n0071\n', {
    fields,
    skipLines: 1,
  });
  expect(records).toHaveLength(1);
  expect(rejected.map(({ error }) => error.message)).toEqual([
    expect.stringContaining('line 2: "X" follows the last field'),
    'line 3, field "amount": "012.50" is not a number with 2 implied decimals',
  ]);
});

test('a line longer than recordLength does not become two records', async () => {
  const options = { fields: { code: 4 }, recordLength: 4 };
  await expect(readAll(fixed, 'ab\nabcde\n', options)).rejects.toThrow('line 2: "e" is left over');
  expect(await read(fixed, 'abcd  \nab\n', options)).toEqual([{ code: 'abcd' }, { code: 'ab' }]);
});

test('positions that count bytes are noticed, and can be read', async () => {
  const options = { fields: { city: 5, code: 2 } };
  await expect(read(fixed, 'KölnDE\n', options)).rejects.toThrow('set read.widths to bytes');
  expect(await read(fixed, 'KölnDE\n', { ...options, widths: 'bytes' })).toEqual([{ city: 'Köln', code: 'DE' }]);
});

test.each([
  [{ name: 'Washers' }, 'output record 1: field "name": "Washers" is too long for a width of 6'],
  [{ amount: 10_000 }, 'too long'],
  [{ amount: 0.125 }, 'more than 2 decimals'],
  [{ name: 'a\nb' }, 'line break'],
  [{ name: undefined }, 'the record lacks it'],
])('%j cannot be written', async (change, reason) => {
  await expect(write(fixed, [{ id: '1', name: 'a', amount: 1, ...change }], { fields })).rejects.toThrow(reason);
});

test.each([
  [{}, 'either "fields" or "types"'],
  [{ fields: { a: 4, b: { start: 3, width: 1 } } }, 'first free position is 5'],
  [{ fields: { a: 4 }, recordLength: 3 }, 'beyond "recordLength"'],
])('the options %j are refused', (options, reason) => {
  expect(fixed.readOptions.safeParse(options).error.issues[0].message).toContain(reason);
});

test('what is written is read back, in any chunks', () => {
  const name = fc.string({ unit: fc.constantFrom('a', '0', 'é', '€', '😀'), maxLength: 3 });
  const amount = fc.integer({ min: -99_999, max: 999_999 }).map((cents) => cents / 100);
  const records = fc.array(fc.record({ name, amount }), { minLength: 1 });
  const layouts = fc.record({
    widths: fc.constantFrom('characters', 'bytes'),
    lineEnding: fc.constantFrom('lf', 'crlf', 'none'),
  });
  const property = fc.asyncProperty(records, layouts, chunkSizes, async (list, { widths, lineEnding }, sizes) => {
    const options = { fields: { name: 12, amount: fields.amount }, recordLength: 18, widths };
    expect(await read(fixed, await writeBytes(fixed, list, { ...options, lineEnding }), options, { sizes })).toEqual(
      list,
    );
  });
  return fc.assert(property, createSeededParameters(150));
});

test('corrupted input throws only DataError', async () => {
  await fuzz(fixed, 'H270131\r\nL  012\nLNGrüße\n', { types });
  await fuzz(fixed, 'H270131L  012 LNabcde', { types, recordLength: 7, widths: 'bytes' });
});
