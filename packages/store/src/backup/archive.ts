// A backup is one gzip stream: a line with the format version, then frames. A frame is a 4-byte length and a
// MessagePack body. Every later release must read what this one writes, so any change needs a new version.
import { createReadStream } from 'node:fs';
import { pipeline, type Writable } from 'node:stream';
import { pipeline as pipeAll } from 'node:stream/promises';
import { createGunzip, createGzip } from 'node:zlib';
import { getErrorCode, getErrorMessage } from '@yardmaster/protocol';
import { Packr } from 'msgpackr';
import type { Value } from '../database/batch.ts';

const VERSION = 1;
const FIRST_LINE = `yardmaster backup ${String(VERSION).padStart(3, '0')}\n`;
const MAX_FRAME_BYTES = 256 * 1024 * 1024;
const CHUNK_BYTES = 256 * 1024;

export interface BackupHeader {
  /** The time of the snapshot, by the database's clock. */
  takenAt: number;
  release: string;
  /** The number of applied migrations. */
  schema: number;
  dialect: 'sqlite' | 'postgres';
  /** The table `fact`, which identifies the cluster and its secret before anything is restored. */
  facts: Record<string, string>;
  rows: number;
  payloads: number;
  payloadBytes: number;
}

export interface RowsFrame {
  type: 'rows';
  table: string;
  columns: string[];
  rows: Value[][];
}

/** The order is: `head`, all `rows`, then `payload`, `bytes` and `payloadEnd` for each payload, then `end`. */
export type Frame =
  | { type: 'head'; head: BackupHeader }
  | RowsFrame
  | { type: 'payload'; id: string }
  | { type: 'bytes'; bytes: Uint8Array }
  | { type: 'payloadEnd'; isWhole: boolean }
  | { type: 'end' };

const packr = new Packr({ useRecords: false, int64AsType: 'number' });

class UnreadableBackupError extends Error {}

export function createCorruptionError(file: string, cause: string): Error {
  return new UnreadableBackupError(`${file} is damaged (${cause}): use another copy`);
}

export function writeArchive(frames: AsyncIterable<Frame>, output: Writable, signal?: AbortSignal): Promise<void> {
  async function* bytes(): AsyncGenerator<Uint8Array> {
    yield Buffer.from(FIRST_LINE);
    for await (const frame of frames) {
      const body = packr.pack(frame);
      if (body.length > MAX_FRAME_BYTES) throw new Error('a row is over 256 MB, which no backup can hold');
      const length = Buffer.alloc(4);
      length.writeUInt32BE(body.length);
      yield Buffer.concat([length, body]);
    }
  }
  return pipeAll(bytes, createGzip({ level: 1, chunkSize: CHUNK_BYTES }), output, { signal });
}

/** The returned function reads the next `count` bytes, or fewer at the end of the stream. */
function createByteReader(chunks: AsyncIterator<Buffer>): (count: number) => Promise<Buffer> {
  let rest: Buffer = Buffer.alloc(0);
  return async (count) => {
    const parts = [rest];
    for (let size = rest.length; size < count;) {
      const next = await chunks.next();
      if (next.done) break;
      parts.push(next.value);
      size += next.value.length;
    }
    const all = parts.length === 1 ? rest : Buffer.concat(parts);
    rest = all.subarray(count);
    return all.subarray(0, count);
  };
}

/** Throws unless `file` is intact. The checksum is verified last, so commit nothing before the iteration ends. */
export async function* readArchive(file: string, signal?: AbortSignal): AsyncGenerator<Frame, void> {
  const source = createReadStream(file, { highWaterMark: CHUNK_BYTES });
  const decompressed = pipeline(source, createGunzip({ chunkSize: CHUNK_BYTES }), () => {});
  const readBytes = createByteReader(decompressed[Symbol.asyncIterator]());
  const truncatedError = new UnreadableBackupError(`${file} is cut off: the backup or a copy of it did not finish`);
  const notBackupError = new UnreadableBackupError(`${file} is not a Yardmaster backup`);
  try {
    const version = /^yardmaster backup (\d+)\n$/.exec((await readBytes(FIRST_LINE.length)).toString())?.[1];
    if (version === undefined) throw notBackupError;
    if (Number(version) > VERSION)
      throw new UnreadableBackupError(
        `${file} has the backup format ${Number(version)}: use a newer release of Yardmaster`,
      );
    for (;;) {
      signal?.throwIfAborted();
      const prefix = await readBytes(4);
      if (prefix.length < 4) throw truncatedError;
      const length = prefix.readUInt32BE();
      if (length > MAX_FRAME_BYTES) throw createCorruptionError(file, 'a frame has an invalid length');
      const body = await readBytes(length);
      if (body.length < length) throw truncatedError;
      const frame = packr.unpack(body) as Frame;
      if (frame.type === 'end') break;
      yield frame;
    }
    if ((await readBytes(1)).length > 0) throw createCorruptionError(file, 'data follows the end frame');
  } catch (error) {
    if (error instanceof UnreadableBackupError || signal?.aborted) throw error;
    if (getErrorCode(error) === 'Z_BUF_ERROR') throw truncatedError;
    if (getErrorMessage(error) === 'incorrect header check') throw notBackupError;
    if (getErrorCode(error)?.startsWith('E'))
      throw new Error(`cannot read ${file}: ${getErrorMessage(error)}`, { cause: error });
    throw createCorruptionError(
      file,
      getErrorCode(error)?.startsWith('Z_') ? getErrorMessage(error) : 'a frame cannot be decoded',
    );
  } finally {
    decompressed.destroy();
  }
}
