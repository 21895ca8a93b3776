import { randomBytes } from 'node:crypto';
import { buffer, text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { DataError } from '../data-error.ts';
import { overwriteDeclaredSize, createZip } from './archive.test-support.ts';
import { gzip } from './gzip.ts';
import { zip } from './zip.ts';

async function unwrap(wrapper, chunks, name = 'input') {
  const entries = [];
  for await (const entry of wrapper.unwrap(chunks, name)) entries.push([entry.name, await text(entry.chunks)]);
  return entries;
}

async function* splitIntoChunks(bytes, size = 65_536) {
  for (let offset = 0; offset < bytes.length; offset += size) yield bytes.subarray(offset, offset + size);
}

test('gzip gives one entry, joined from all its members', async () => {
  const bytes = Buffer.concat([gzipSync('a,'), gzipSync('b')]);
  expect(await unwrap(gzip, splitIntoChunks(bytes, 1), 'orders.csv.GZ')).toEqual([['orders.csv', 'a,b']]);
  await expect(unwrap(gzip, [Buffer.concat([bytes, Buffer.from('\0more')])])).rejects.toThrow('other data follows');
});

test('zip gives its files, without directories and desktop metadata', async () => {
  const bytes = await createZip({
    'in/': '',
    'in/ä.csv': 'a',
    '__MACOSX/in/._ä.csv': 'x',
    '.DS_Store': 'x',
    'b.csv': 'b',
  });
  expect(await unwrap(zip, [bytes])).toEqual([
    ['ä.csv', 'a'],
    ['b.csv', 'b'],
  ]);
  await expect(unwrap(zip, [await createZip({ 'in/': '' })])).rejects.toThrow('holds no files');
});

test.each([gzip, zip])('$name reads back what it wraps, and refuses it if cut off or damaged', async (wrapper) => {
  const bytes = await buffer(wrapper.wrap({ name: 'input', chunks: splitIntoChunks(Buffer.from('id\n007\n'), 2) }));
  expect(await unwrap(wrapper, [bytes])).toEqual([['input', 'id\n007\n']]);
  for (let offset = 0; offset < bytes.length; offset++) {
    await expect(unwrap(wrapper, [bytes.subarray(0, offset)])).rejects.toThrow(DataError);
    const result = await unwrap(wrapper, [Buffer.from(bytes.with(offset, bytes[offset] ^ 0x41))]).then(
      (entries) => entries[0][1],
      (error) => (error instanceof DataError ? 'refused' : error),
    );
    expect(['id\n007\n', 'refused']).toContain(result);
  }
});

test.each([gzip, zip])('$name does not blame the data for a failure of its source', async (wrapper) => {
  const failure = new Error('the disk is gone');
  async function* failing() {
    yield gzipSync('a').subarray(0, 5);
    throw failure;
  }
  await expect(unwrap(wrapper, failing())).rejects.toBe(failure);
  await expect(buffer(wrapper.wrap({ name: 'a', chunks: failing() }))).rejects.toBe(failure);
});

test('a zip too large for memory is read through a file', async () => {
  const content = randomBytes(5_000_000).toString('hex');
  const [[, back]] = await unwrap(zip, splitIntoChunks(await createZip({ 'a.txt': content }, { compress: false })));
  expect(back === content).toBe(true);
});

test('an entry that does not match its checksum is refused', async () => {
  const bytes = await createZip({ 'a.csv': 'total 100' }, { compress: false });
  bytes.write('900', bytes.indexOf('100'));
  await expect(unwrap(zip, [bytes])).rejects.toThrow('"a.csv" is damaged (its checksum does not match)');
});

test('expansion is limited, also where an archive understates it', async () => {
  const member = gzipSync(Buffer.alloc(8 * 1024 * 1024));
  let uncompressed = 0;
  const drain = async () => {
    for await (const entry of gzip.unwrap(Array(1000).fill(member), 'a'))
      for await (const chunk of entry.chunks) uncompressed += chunk.length;
  };
  await expect(drain()).rejects.toThrow('more than the limit of 500 times');
  expect(uncompressed).toBeLessThan(100e6);
  await expect(unwrap(zip, [overwriteDeclaredSize(await createZip({ a: 'abc' }), 2e9)])).rejects.toThrow(
    'limit of 500 times',
  );
  await expect(unwrap(zip, [overwriteDeclaredSize(await createZip({ a: Buffer.alloc(1e6) }), 10)])).rejects.toThrow(
    'is damaged',
  );
});
