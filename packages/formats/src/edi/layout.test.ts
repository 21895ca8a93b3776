import { expect, test } from 'vitest';
import { Decimal } from '../decimal.ts';
import { edifact } from '../edifact/edifact.ts';
import { fuzz, read, write } from '../text-formats.test-support.ts';
import { createInterchange, createMessage } from './edi.test-support.ts';

const ORDERS = [
  'BGM+220+{number}',
  'DTM+137:{ordered:date}:102',
  'DTM+2:{deliver?:datetime}:203',
  { buyer: ['NAD+BY+{gln}', 'RFF+VA:{vat?}'] },
  { 'shipTo?': ['NAD+DP+{gln}'] },
  { 'lines[]': ['LIN+{position:integer}', 'QTY+21:{quantity:number}', { 'notes[]': ['FTX+AAI+++{text}'] }] },
  'UNS+S',
];
const head = ['BGM+220+007', 'DTM+137:20270131:102', 'NAD+BY+401'];
const options = { messages: { ORDERS } };

async function readFields(body, extra = {}, envelope = {}) {
  const [record] = await read(edifact, createInterchange([createMessage(body)], envelope), { ...options, ...extra });
  const { type: _, control: _control, interchange: _interchange, segments: _segments, ...fields } = record;
  return fields;
}

test('a layout names values, picks by qualifier and makes lists of groups', async () => {
  const body = [
    'BGM+220+007',
    'DTM+2:202702030800:203',
    'DTM+137:20270131:102',
    'NAD+DP+402',
    'NAD+BY+401',
    'RFF+VA:DE1',
  ];
  const lines = ['LIN+1', 'QTY+21:2', 'FTX+AAI+++a', 'FTX+AAI+++b', 'LIN+2', 'QTY+21:0.5', 'UNS+S'];
  expect(await readFields([...body, ...lines])).toEqual({
    number: '007',
    ordered: '2027-01-31',
    deliver: '2027-02-03T08:00:00',
    buyer: { gln: '401', vat: 'DE1' },
    shipTo: { gln: '402' },
    lines: [
      { position: 1, quantity: 2, notes: [{ text: 'a' }, { text: 'b' }] },
      { position: 2, quantity: 0.5, notes: [] },
    ],
  });
});

test('what is optional and absent is null, or an empty list', async () => {
  expect(await readFields(head)).toMatchObject({ deliver: null, buyer: { vat: null }, shipTo: null, lines: [] });
});

test('numbers are exact and follow the decimal mark', async () => {
  const quantity = async (text, una) =>
    (await readFields([...head, 'LIN+1', `QTY+21:${text}`], {}, { una })).lines[0].quantity;
  expect(await quantity('1,234', "UNA:+,? '")).toBe(1.234);
  expect(await quantity('1,234', '')).toBe(1.234);
  expect(await quantity('9007199254740993,5', '')).toEqual(new Decimal('9007199254740993.5'));
  await expect(quantity('1.234', "UNA:+,? '")).rejects.toThrow('decimal mark ","');
});

test.each([
  [['LIN+1', 'QTY+21:1', 'QTY+21:2'], 'segment 8 (QTY): "QTY+21:{quantity:number}" comes a second time'],
  [['LIN+1', 'LIN+2'], 'segment 6 (LIN): what starts here lacks "QTY+21:{quantity:number}"'],
  [['LIN+1', 'QTY+21'], 'segment 7 (QTY): field "quantity": it is empty'],
  [['LIN+1', 'QTY+21:1x'], 'field "quantity": "1x" is not a number'],
  [['LIN+1', 'QTY+21:1', 'QTY+59:6'], 'segment 8 (QTY): "QTY+59:6" fits nowhere'],
  // A line's date must not be mistaken for that of the order.
  [['LIN+1', 'QTY+21:1', 'DTM+2:202702030800:203'], 'fits nowhere'],
])('%j is refused', async (lines, reason) => {
  await expect(readFields([...head, ...lines])).rejects.toThrow(reason);
});

test('an impossible date and a type without a layout are refused', async () => {
  await expect(readFields(head.with(1, 'DTM+137:20270230:102'))).rejects.toThrow('"20270230" is not a date');
  await expect(read(edifact, createInterchange([createMessage([], '1', 'INVOIC')]), options)).rejects.toThrow(
    'describes only ORDERS',
  );
});

test('unmatched segments can be kept, and the members of an unknown group stay out of its neighbour', async () => {
  const { buyer, unmatched } = await readFields([...head, 'NAD+IV+403', 'RFF+VA:FR2'], { unmatched: 'keep' });
  expect(buyer.vat).toBeNull();
  expect(unmatched.map(({ tag }) => tag)).toEqual(['NAD', 'RFF']);
});

test('a repeated element is read and written as a list, and is refused as one value', async () => {
  const list = { messages: { ORDERS: ['COM+{phones[]}:TE'] } };
  const fields = await readFields(['COM+1:TE*2:TE'], list, { syntax: 'UNOC:4' });
  expect(fields).toEqual({ phones: ['1', '2'] });
  const writing = { ...list, sender: 'A', recipient: 'B', version: 'D:01B:UN', syntaxVersion: 4 };
  expect(await write(edifact, [fields], writing)).toContain("'COM+1:TE*2:TE'");
  const single = { messages: { ORDERS: ['COM+{phone}'] } };
  await expect(readFields(['COM+1*2'], single, { syntax: 'UNOC:4' })).rejects.toThrow('{phone[]} reads a list');
});

test('the same layout writes a message, and loses no field', async () => {
  const body = [...head, 'LIN+1', 'QTY+21:2,5', 'FTX+AAI+++a?+b', 'UNS+S'];
  const fields = await readFields(body);
  const writing = { ...options, sender: 'A', recipient: 'B', version: 'D:96A:UN', decimal: ',' };
  expect(await write(edifact, [fields], writing)).toContain(createMessage(body));
  const written = (change) => write(edifact, [{ ...fields, ...change }], writing);
  await expect(written({ lines: [{ position: 1 }] })).rejects.toThrow('field "lines[0].quantity": it is empty');
  await expect(written({ shipto: {} })).rejects.toThrow('field "shipto" is not in the layout');
});

test.each([
  [['BGM+{a}', 'DTM+{a}'], 'the name "a" is taken'],
  [['BGM+{type}'], 'the name "type" is taken'],
  [['BGM+{a:money}'], 'is none of text, number'],
  [['BGM+PO{a}'], 'is not a field such as'],
  [['BGM*220'], 'does not start with a segment tag'],
  [[{ a: [{ b: ['LIN'] }] }], 'must start with a segment'],
])('the layout %j is refused when the profile is checked', (layout, reason) => {
  expect(edifact.readOptions.safeParse({ messages: { ORDERS: layout } }).error.issues[0].message).toContain(reason);
});

test('corrupted input throws only DataError', () => {
  const input = createInterchange([createMessage([...head, 'LIN+1', 'QTY+21:2', 'FTX+AAI+++a', 'UNS+S'])]);
  return fuzz(edifact, input, { ...options, strict: false }, [..."+:'9,E-".split(''), "LIN+2'", '']);
});
