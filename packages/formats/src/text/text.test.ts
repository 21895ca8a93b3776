import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { limits } from '../limits.ts';
import { chunkSizes, read, createSeededParameters, write, writeBytes } from '../text-formats.test-support.ts';
import { isKnownCharset } from './charsets.ts';
import { text } from './text.ts';

const bytes = (latin1) => Buffer.from(latin1, 'latin1');

test('keeps blank lines and spaces, with any line ending', async () => {
  expect(await read(text, 'abc \r\n\r\nb\rc\n', {}, { sizes: [1] })).toEqual(['abc ', '', 'b', 'c']);
});

test('round-trips its input, in any Unicode encoding and any chunks', async () => {
  const lines = fc.array(fc.string({ unit: fc.constantFrom('a', 'é', '€', '😀', ' ', '\ufeff') }), { minLength: 1 });
  const encodings = fc.constantFrom('utf-8', 'utf-16', 'utf-16be', 'utf-32le');
  const property = fc.asyncProperty(lines, encodings, chunkSizes, async (written, encoding, sizes) => {
    const output = await writeBytes(text, written, { encoding, bom: true, lineEnding: 'crlf' });
    expect(await read(text, output, {}, { sizes })).toEqual(written);
  });
  await fc.assert(property, createSeededParameters(200));
});

test('decodes a long text as it does a short one', async () => {
  const line = 'é€😀\ufeff'.repeat(2000);
  expect(await read(text, line, {}, { sizes: [5001] })).toEqual([line]);
});

test('takes the encoding from the mark, else the option, else the charset', async () => {
  const context = { charset: 'ISO-8859-15' };
  expect(await read(text, bytes('\xa4'), {}, context)).toEqual(['€']);
  expect(await read(text, bytes('\xa4\x80'), { encoding: 'windows-1252' }, context)).toEqual(['¤€']);
  expect(await read(text, '\ufeff€', { encoding: 'windows-1252' }, context)).toEqual(['€']);
});

test.each([
  ['one\ntwo\nM\xfcller', undefined, 3],
  ['one\n\xe2\x82', undefined, 2],
  ['\xe4\0b\0', undefined, 1],
  ['one\n\xe9', 'us-ascii', 2],
  ['one\n\xaa', 'windows-1253', 2],
])('refuses the bytes %j as %s', async (input, encoding, line) => {
  for (const sizes of [[1], [99]]) {
    await expect(read(text, bytes(input), { encoding }, { sizes })).rejects.toThrow(
      new RegExp(`^line ${line}: .*read\\.encoding`),
    );
  }
});

test('names the line of an invalid byte in a chunk that begins inside a character', async () => {
  const input = Buffer.concat([Buffer.from('one\n€\ntwo\n'), bytes('\xfc\n')]);
  await expect(read(text, input, {}, { sizes: [5, 99] })).rejects.toThrow(/^line 4: the bytes are not valid UTF-8/);
});

test.each([
  ['ibm850', '\x81\x9a', 'üÜ'],
  ['euc-kr', '\x81\x41', '갂'],
  ['utf16le', 'a\0\xac\x20', 'a€'],
])('reads %s', async (encoding, input, expected) => {
  expect(await read(text, bytes(input), { encoding }, { sizes: [1] })).toEqual([expected]);
});

test('knows character sets from other codings', () => {
  expect(['UTF-8', 'latin1', 'Shift_JIS', 'base64', 'klingon'].map(isKnownCharset)).toEqual([
    true,
    true,
    true,
    false,
    false,
  ]);
});

test.each([
  ['€', 'iso-8859-1'],
  ['é', 'ascii'],
  ['ő', 'windows-1252'],
  ['\ud800', 'utf-8'],
])('refuses to write %j in %s', (character, encoding) =>
  expect(write(text, [`a${character}`], { encoding })).rejects.toThrow(`cannot be written in ${encoding}`),
);

test('rejects a record that would be read as two lines', async () => {
  await expect(write(text, ['a', 'b\nc'])).rejects.toThrow('output record 2: "b\\nc" holds a line break');
  await expect(write(text, [{ a: 1 }])).rejects.toThrow('writes strings');
  expect(await write(text, ['b\nc', 5], { multiline: true })).toBe('b\nc\n5\n');
});

test('reads a line at the size limit, and refuses one past it', async () => {
  const sized = (size) => read(text, `a\n${'x'.repeat(size)}`, {}, { sizes: [1 << 20] });
  expect((await sized(limits.recordSize))[1]).toHaveLength(limits.recordSize);
  await expect(sized(limits.recordSize + 1)).rejects.toThrow('line 2: the record is larger');
});

test('a long line is written exactly, and half a surrogate pair in it is refused', async () => {
  const line = 'Łódź ü 😀 '.repeat(1000);
  expect(await write(text, [line])).toBe(`${line}\n`);
  await expect(write(text, [`${line}\ud83d`])).rejects.toThrow('(U+D83D) cannot be written in utf-8');
});
