import { expect, test } from 'vitest';
import { createZip } from './archive.test-support.ts';
import { zip } from './zip.ts';

async function listNames(archive) {
  const entries = await Array.fromAsync(zip.unwrap([archive], 'input.zip'));
  return entries.map(({ name }) => name);
}

/** An archive with one entry whose name is `nameBytes`, without the UTF-8 flag. */
async function createUnflaggedArchive(nameBytes) {
  const archive = await createZip({ ['x'.repeat(nameBytes.length)]: 'id\n1\n' });
  const directoryOffset = archive.lastIndexOf('PK\x01\x02');
  for (const [flagOffset, nameOffset] of [
    [6, 30],
    [directoryOffset + 8, directoryOffset + 46],
  ]) {
    archive.writeUInt16LE(archive.readUInt16LE(flagOffset) & ~0x800, flagOffset);
    nameBytes.copy(archive, nameOffset);
  }
  return archive;
}

test.each([
  ['UTF-8', Buffer.from('Größe.csv'), 'Größe.csv'],
  ['decomposed UTF-8', Buffer.from('März/Größe.csv'.normalize('NFD')), 'Größe.csv'],
  ['UTF-8 in another script', Buffer.from('注文\\データ.csv'.normalize('NFD')), 'データ.csv'],
  ['code page 437', Buffer.from('Gr\x94\xe1e.csv', 'latin1'), 'Größe.csv'],
])('reads an unflagged name in %s', async (_encoding, nameBytes, expected) => {
  expect(await listNames(await createUnflaggedArchive(nameBytes))).toEqual([expected]);
});

test('composes a flagged name', async () => {
  expect(await listNames(await createZip({ ['é.csv'.normalize('NFD')]: 'a' }))).toEqual(['é.csv']);
});

test('skips the metadata files of macOS, and no other file', async () => {
  const paths = ['in/', '._in', 'in/a.csv', 'in/._a.csv', 'in/__MACOSX/._a.csv', 'in/Icon\r', '._b.csv'];
  const archive = await createZip(Object.fromEntries(paths.map((path) => [path, 'x'])));
  expect(await listNames(archive)).toEqual(['a.csv', '._b.csv']);
});
