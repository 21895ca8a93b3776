import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { DataError } from '../data-error.ts';
import { Decimal } from '../decimal.ts';
import { limits } from '../limits.ts';
import { chunkSizes, fuzz, read, readAll, createSeededParameters, write } from '../text-formats.test-support.ts';
import { json } from './json.ts';
import { stringifyJson } from './output.ts';
import { parseJson } from './parse.ts';

const values = fc.jsonValue({ stringUnit: 'binary' }).map((value) => JSON.parse(JSON.stringify(value)));

describe('values', () => {
  test.each([
    '{"id":9007199254740993}',
    '[0.1000000000000000000001,"x"]',
    '-12345678901234567890.5',
    '{"__proto__":[12345678901234567]}',
  ])('%s keeps its digits', (text) => expect(stringifyJson(parseJson(text))).toBe(text));

  test('a number beyond a double is neither infinite nor zero', () => {
    expect(parseJson('[1e400,\n1e-400]')).toEqual([new Decimal('1e400'), new Decimal('1e-400')]);
    expect(() => parseJson('[1e999999999]')).toThrow('limit of 1000 digits');
  });

  test('agree with the built-in functions', async () => {
    const amounts = fc.integer().map((hundredths) => hundredths / 100);
    const property = fc.property(fc.oneof(values, amounts), fc.constantFrom(0, 2), (value, indent) => {
      const text = stringifyJson(value, indent);
      expect(text).toBe(JSON.stringify(value, null, indent));
      // The long number sends the text through the exact parser.
      expect(parseJson(`[${text},12345678901234567890]`)[0]).toEqual(value);
    });
    await fc.assert(property, createSeededParameters(500));
    expect(stringifyJson('\ud800')).toBe('"\\ud800"');
  });

  test.each([
    [{ a: [{ b: undefined }] }, '"a.0.b" is undefined'],
    [{ a: Number.NaN }, '"a" is NaN'],
    [[Infinity], '"0" is Infinity'],
    [{ a: new Map() }, '"a" is of the type Map'],
  ])('%o is refused', (value, message) => expect(() => stringifyJson(value)).toThrow(message));

  test('nest down to the limit and no further', async () => {
    const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);
    expect(stringifyJson(parseJson(nested(limits.nesting)))).toBe(nested(limits.nesting));
    expect(await read(json, nested(limits.nesting))).toHaveLength(1);
    expect(() => parseJson(nested(limits.nesting + 1))).toThrow('nested deeper');
    await expect(read(json, nested(limits.nesting + 1))).rejects.toThrow('nested deeper');
    const cycle = {};
    cycle.self = cycle;
    expect(() => stringifyJson(cycle)).toThrow('nested deeper');
  });
});

describe('reading', () => {
  test('tells a document from a list of one', async () => {
    expect(await readAll(json, ' {"a":1}')).toMatchObject({ records: [{ a: 1 }], shape: { single: true } });
    expect(await readAll(json, ' [{"a":1}]')).toMatchObject({ records: [{ a: 1 }], shape: { single: false } });
  });

  test('picks the list at a path and none like it', async () => {
    const input = '{"b":[0],"x":{"a":{"b":[0]}},"\\u0061":{"n":"b","c":[0],"b":[\n1,\n\n{"b":[2]}]},"z":[0]}';
    const { records, places } = await readAll(json, input, { records: 'a.b' }, { sizes: [1] });
    expect(records).toEqual([1, { b: [2] }]);
    expect(places).toEqual(['line 2, record 1', 'line 4, record 2']);
    expect(await read(json, '{"a":{"id":1}}', { records: 'a' })).toEqual([{ id: 1 }]);
    await expect(read(json, '{"orders":[]}', { records: 'order' })).rejects.toThrow('the keys there are "orders"');
    await expect(read(json, '{"a":[1],"a":[2]}', { records: 'a' })).rejects.toThrow('occurs twice');
  });

  test('gives the records of a list before the list ends', () => {
    const reader = json.reader({ records: 'a' })({});
    expect(reader.push(Buffer.from('{"a":[1,2,3'), false).records).toEqual([1, 2]);
  });

  test.each([
    ['[1,\n2,\n{"a":}]', 'line 3: expected a JSON value but found "}'],
    ['[1,\n2', 'line 2: expected "," or "]" but the JSON ends; it may be cut off'],
    ['[1,\n2]\nx', 'line 3: expected the end of the JSON'],
    ['{"a":1}\n{"a":2}', 'line 2: a second JSON value follows the first; for one value a line, use the format jsonl'],
  ])('refuses %j', async (input, message) => {
    await expect(read(json, input)).rejects.toThrow(message);
    await expect(read(json, input, {}, { sizes: [1] })).rejects.toThrow(message);
  });

  test('accepts just what JSON.parse accepts', async () => {
    const tokens = fc.string({
      unit: fc.constantFrom('[', ']', ']', ',', '1', '{', '}', '"a":', '"', '\\', ' '),
      maxLength: 7,
    });
    const property = fc.asyncProperty(tokens, chunkSizes, async (rest, sizes) => {
      const reading = read(json, `   [${rest}`, {}, { sizes: sizes.map((size) => 1 + (size % 3)) });
      let expected;
      try {
        expected = JSON.parse(`[${rest}`);
      } catch {
        await expect(reading).rejects.toThrow(DataError);
        return;
      }
      expect(await reading).toEqual(expected);
    });
    await fc.assert(property, createSeededParameters(Number(process.env.FUZZ_RUNS ?? 1500)));
  });

  test('refuses every cut-off form of a document', async () => {
    const whole = '{"a":[{"b":"x\\"y"},2],"c":1}';
    for (let end = 0; end < whole.length; end++) {
      await expect(read(json, whole.slice(0, end), { records: 'a' })).rejects.toThrow(DataError);
    }
  });

  test('reads a record at the size limit, and refuses one past it', async () => {
    const sized = (size) => read(json, `["${'x'.repeat(size - 2)}"]`, {}, { sizes: [1 << 20] });
    expect((await sized(limits.recordSize))[0]).toHaveLength(limits.recordSize - 2);
    await expect(sized(limits.recordSize + 1)).rejects.toThrow('larger than the limit');
    await expect(read(json, `"${'x'.repeat(limits.recordSize)}"`)).rejects.toThrow('set read.records');
  });

  test('handles corrupted input', () =>
    fuzz(json, '{"n":"a","a":{"b":[{"x":"q\\"]"},\n[1.5e3],null]},"z":[]}', { records: 'a.b' }));
});

describe('writing', () => {
  test('gives a list for a list of any length, and one value for a document', async () => {
    expect(await write(json, [])).toBe('[]\n');
    expect(await write(json, [{ a: 1 }])).toBe('[{"a":1}]\n');
    expect(await write(json, [{ a: 1 }], {}, { single: true })).toBe('{"a":1}\n');
  });

  test('round-trips its input', async () => {
    const property = fc.asyncProperty(
      fc.array(values),
      fc.constantFrom(0, 2),
      chunkSizes,
      async (records, indent, sizes) => {
        const text = await write(json, records, { records: 'a.b', indent });
        expect(text).toBe(`${JSON.stringify({ a: { b: records } }, null, indent)}\n`);
        expect(await read(json, text, { records: 'a.b' }, { sizes })).toEqual(records);
      },
    );
    await fc.assert(property, createSeededParameters(100));
  });
});
