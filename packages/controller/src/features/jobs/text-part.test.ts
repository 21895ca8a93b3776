import { expect, test } from 'vitest';
import { readTextPart } from './text-part.ts';

/** Splits `bytes` into chunks regardless of character boundaries, as the payload store does. */
function createReader(bytes) {
  const chunks = Array.from({ length: Math.ceil(bytes.length / 9999) }, (_, index) =>
    bytes.subarray(index * 9999, (index + 1) * 9999),
  );
  return (encoding, position = {}) =>
    readTextPart({ read: () => chunks }, { blob: 'a', size: bytes.length }, encoding, position);
}

test.each([
  ['one long line', '€😀'.repeat(30_000), 'utf8'],
  ['UTF-16 with a mark', '\ufeff' + 'Ċਊ line\r\n'.repeat(9000), 'utf16le'],
  ['one long line of UTF-16', '\ufeff' + '😀'.repeat(40_000), 'utf16le'],
])('the parts of %s add up to the whole', async (_, text, encoding) => {
  const read = createReader(Buffer.from(text, encoding));
  const parts = [await read()];
  while (parts.at(-1).nextOffset !== null) parts.push(await read(undefined, { offset: parts.at(-1).nextOffset }));
  expect(parts.length).toBeGreaterThan(2);
  expect(parts.map((part) => part.text).join('') === text.replace('\ufeff', '')).toBe(true);
});

test.each(['utf8', 'utf16le'])('a line is found in %s, also after very long ones', async (encoding) => {
  const lines = Array.from({ length: 100 }, (_, index) => `${index + 1} ${'Ċ'.repeat(5000)}`);
  const part = await createReader(Buffer.from(`\ufeff${lines.join('\n')}`, encoding))(undefined, { line: 70 });
  expect(part.text.split('\n')[70 - part.firstLine]).toBe(lines[69]);
});

test('bad bytes are marked, a declared encoding is used, and binary data is no text', async () => {
  const latin = createReader(Buffer.from([0x47, 0xf6, 0x80]));
  expect((await latin()).text).toBe('G\ufffd\ufffd');
  expect((await latin('windows-1252')).text).toBe('Gö€');
  expect((await createReader(Buffer.from('PK\x03\x04\0\0'))()).text).toBeNull();
});
