import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { limits } from '../limits.ts';
import { read, readAll, createSeededParameters } from '../text-formats.test-support.ts';
import { json } from './json.ts';

/** Long enough that the text around the list is flushed at the next comma. */
const FILLER = JSON.stringify('x'.repeat(70_000));
const chunked = { sizes: [65_536] };

test('lists before and after the records may be larger than a record', async () => {
  const list = `[${`{"note":${FILLER}},`.repeat(limits.recordSize / 70_000 + 1)}0]`;
  const input = `{"before":${list},"data":{"orders":[1,2],"after":${list}}}`;
  expect(await read(json, input, { records: 'data.orders' }, chunked)).toEqual([1, 2]);
});

test('an object or null at the path is found among large values', async () => {
  const createInput = (value) => `{"a":[${FILLER},1],"data":{"b":${FILLER},"order":${value},"c":${FILLER},"d":1}}`;
  const order = `{"note":${FILLER},"id":1}`;
  expect(await read(json, createInput(order), { records: 'data.order' }, chunked)).toEqual([JSON.parse(order)]);
  expect(await read(json, createInput('null'), { records: 'data.order' }, chunked)).toEqual([]);
  await expect(read(json, createInput('[]'), { records: 'data.orders' }, chunked)).rejects.toThrow(
    'has no "orders"; the keys there are "b", "order", "c", "d"',
  );
});

test('lines are counted across what was dropped', async () => {
  const start = `{"a":[\n${FILLER},\n${FILLER},\n1],"orders":[\n1,\n2],\n"b":[${FILLER},\n`;
  expect((await readAll(json, `${start}1]}`, { records: 'orders' }, chunked)).places).toEqual([
    'line 5, record 1',
    'line 6, record 2',
  ]);
  await expect(read(json, `${start}x]}`, { records: 'orders' }, chunked)).rejects.toThrow(/^line 8: expected a JSON/);
});

test('accepts around the list just what JSON.parse accepts', async () => {
  const tokens = [
    '{',
    '"a":',
    '[',
    FILLER,
    ',',
    '{',
    '"b":',
    FILLER,
    ',',
    '"c":',
    '1',
    '}',
    ',',
    '2',
    ']',
    ',',
    '"orders":[7]',
    ',',
    '"d":',
    FILLER,
    ',',
    '"e":',
    '[',
    ']',
    '}',
  ];
  const edit = fc.tuple(fc.nat(tokens.length), fc.nat(1), fc.constantFrom('', ',', '[', ']', '{', '}', '1', '"z":'));
  const property = fc.asyncProperty(edit, async ([index, deleteCount, token]) => {
    const input = tokens.toSpliced(index, deleteCount, token).join(' ');
    const expected = await Promise.try(() => JSON.parse(input).orders ?? 'refused').catch(() => 'refused');
    expect(await read(json, input, { records: 'orders' }, chunked).catch(() => 'refused')).toEqual(expected);
  });
  await fc.assert(property, createSeededParameters(150));
});
