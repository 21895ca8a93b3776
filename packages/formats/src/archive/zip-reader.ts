import { isUtf8 } from 'node:buffer';
import { closeSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import type { Entry, ZipFile } from 'yauzl';
import { DataError, quoteValue } from '../data-error.ts';
import { lazyRequire } from '../lazy-require.ts';
import { assertExpansionRatio } from './expansion.ts';
import type { Spool } from './spool.ts';

const loadYauzl = lazyRequire<typeof import('yauzl')>('yauzl');

const MAX_ENTRIES = 65_535;
const UTF8_NAME_FLAG = 0x800;

export interface ZipEntry {
  path: string;
  size: number;
  /** Fails at the end if the bytes do not match their checksum. */
  read(): AsyncIterable<Uint8Array>;
}

export interface ZipArchive {
  entries: ZipEntry[];
  close(): void;
}

/** `kind` names the input in error messages. yauzl enforces the declared sizes while reading. */
export async function openZip(spool: Spool, kind: string): Promise<ZipArchive> {
  if (spool.size === 0) throw new DataError('the input is empty');
  const source = spool.detach();
  let zip: ZipFile | undefined;
  try {
    zip = await (typeof source === 'number'
      ? loadYauzl().fromFdPromise(source, { autoClose: false })
      : loadYauzl().fromBufferPromise(source));
    const file = zip;
    if (file.entryCount > MAX_ENTRIES)
      throw new DataError(`the input has more than the limit of ${MAX_ENTRIES} entries`);
    const entries: ZipEntry[] = [];
    let uncompressedBytes = 0;
    for await (const entry of file.eachEntry()) {
      assertExpansionRatio(spool.size, (uncompressedBytes += entry.uncompressedSize));
      const path = getEntryPath(entry);
      entries.push({ path, size: entry.uncompressedSize, read: () => readEntry(file, entry, path) });
    }
    return { entries, close: () => file.close() };
  } catch (error) {
    if (zip) zip.close();
    else if (typeof source === 'number') closeSync(source);
    throw toDataError(error, `the input is not ${kind}, or is cut off or damaged`);
  }
}

/** macOS writes names in decomposed UTF-8, without the flag that distinguishes UTF-8 from code page 437. */
function getEntryPath({ fileName, fileNameRaw, extraFields }: Entry): string {
  const path = isUtf8(fileNameRaw)
    ? loadYauzl().getFileNameLowLevel(UTF8_NAME_FLAG, fileNameRaw, extraFields, false)
    : fileName;
  return path.normalize('NFC');
}

async function* readEntry(zip: ZipFile, entry: Entry, path: string): AsyncIterable<Uint8Array> {
  const name = `the entry ${quoteValue(path)}`;
  if (entry.isEncrypted()) throw new DataError(`${name} is protected by a password`);
  if (!entry.canDecodeFileData()) {
    throw new DataError(`${name} is packed with method ${entry.compressionMethod}; only deflate can be read`);
  }
  let checksum = 0;
  try {
    for await (const chunk of (await zip.openReadStreamPromise(entry)) as AsyncIterable<Buffer>) {
      checksum = crc32(chunk, checksum);
      yield chunk;
    }
  } catch (error) {
    throw toDataError(error, `${name} is damaged`);
  }
  if (checksum !== entry.crc32) throw new DataError(`${name} is damaged (its checksum does not match)`);
}

/** yauzl has no error class, so every error except a system call's becomes a `DataError`. */
function toDataError(error: unknown, reason: string): unknown {
  if (error instanceof DataError || !(error instanceof Error) || 'syscall' in error) return error;
  return new DataError(`${reason} (${error.message.split('. ')[0]})`);
}
