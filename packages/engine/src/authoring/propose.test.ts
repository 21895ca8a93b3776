import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { convert } from '../conversion/conversion.test-support.ts';
import { proposeProfile } from './propose.ts';

const table = 'Order ID;Unit price;Buyer\'s "name";ORDER_ID\n007;1,50;Quai;x\n';

test.each([
  ['a.csv', table, [{ orderId: '007', unitPrice: 1.5, buyerSName: 'Quai', orderId2: 'x' }]],
  ['a.csv.gz', gzipSync('sku,qty\n007,2\n'), [{ sku: '007', qty: 2 }]],
  [
    'a.jsonl',
    '{"a":{"b":1},"c":[1]}\n{"a":null}\n',
    [
      { a: { b: 1 }, c: [1] },
      { a: { b: null }, c: [] },
    ],
  ],
  [
    'a.xml',
    '<Order id="01"><Zip>01067</Zip><Line>a</Line><Line>b</Line></Order>',
    { id: '01', zip: '01067', line: ['a', 'b'] },
  ],
  ['a.log', 'started\nstopped\n', ['started', 'stopped']],
])('the proposal for %s converts its sample and loses no field', async (name, sample, output) => {
  const { source } = await proposeProfile(Buffer.from(sample), name);
  const { text, error } = await convert(source, Buffer.from(sample));
  expect(error ?? JSON.parse(text)).toEqual(output);
});

test('lists each field with its expression, and names the profile after the file', async () => {
  const { source, format, fields } = await proposeProfile(Buffer.from(table), 'Aufträge (Mai).csv');
  expect([source.split('\n')[0], format]).toEqual(['name: auftrage-mai', 'csv']);
  expect(fields[1]).toEqual({ name: 'Unit price', expression: "record['Unit price']", example: 1.5 });
});

test.each([
  ['sku,due\nA,03/04/2027\n', 'read.dateOrder', 'sku'],
  ["UNB+UNOC:3+A+B+270131:0915+7++++++1'UNH+1+ORDERS:D:96A:UN'UNT+2+1'UNZ+1+7'", 'read.test', 'type'],
])('names the option that %j needs, and still lists its fields', async (sample, option, field) => {
  const { source, fields } = await proposeProfile(Buffer.from(sample));
  expect(source).toMatch(new RegExp(`# As it stands, this fails: .*${option}`));
  expect(fields[0].name).toBe(field);
});

test.each(['', '{"a":', '\x1f\x8b'])('rejects the sample %j', async (sample) => {
  await expect(proposeProfile(Buffer.from(sample, 'latin1'), 'a.json')).rejects.toMatchObject({ status: 422 });
});
