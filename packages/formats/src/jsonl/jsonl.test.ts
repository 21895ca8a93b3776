import { expect, test } from 'vitest';
import { Decimal } from '../decimal.ts';
import { fuzz, read, readAll, write } from '../text-formats.test-support.ts';
import { jsonl } from './jsonl.ts';

test('writes a value a line, and reads it back exactly', async () => {
  const records = [{ id: new Decimal('9007199254740993'), note: 'a\nb\u2028' }, [1], 'x', null];
  const text = await write(jsonl, records);
  expect(text).toBe('{"id":9007199254740993,"note":"a\\nb\u2028"}\n[1]\n"x"\nnull\n');
  expect(await read(jsonl, text, {}, { sizes: [1] })).toEqual(records);
});

test('skips blank lines, and rejects a broken or cut-off line alone', async () => {
  const { records, places, rejected } = await readAll(jsonl, '{"a":1}\r\n \r\n{a}\n2\n{"a":');
  expect(records).toEqual([{ a: 1 }, 2]);
  expect(places).toEqual(['line 1', 'line 4']);
  expect(rejected.map(({ error, raw }) => [error.place.line, raw])).toEqual([
    [3, '{a}'],
    [5, '{"a":'],
  ]);
});

test('names the record that cannot be written', () =>
  expect(write(jsonl, [{ a: 1 }, { a: undefined }])).rejects.toThrow('output record 2: "a" is undefined'));

test('handles corrupted input', () => fuzz(jsonl, '{"a":"é\\n"}\r\n[1,2e5]\n\n"x"\n'));
