import { getErrorCode, getErrorMessage, type Chunks } from '@yardmaster/protocol';
import { ignoreUnlessUnreachable, type WriteOptions } from '../file-system.ts';
import { splitIntoBlocks, mapConcurrently, splitIntoRanges, type ByteRange } from '../concurrent-transfer.ts';
import { STORAGE_FULL } from '../storage-full.ts';
import { GENERIC_FAILURE, NO_SUCH_FILE, type SftpSession } from './session.ts';

/** Without this many requests in flight, a transfer would move one block for each round trip. */
const BLOCKS_IN_FLIGHT = 32;

export interface OpenFile {
  session: SftpSession;
  path: string;
  handle: Buffer;
}

/** Reads `size` bytes and one more, which shows growth. Requests go out in order, since some servers ignore offsets. */
export async function* readBlocks({ session, path, handle }: OpenFile, size: number): AsyncGenerator<Uint8Array> {
  async function readRange({ start, length }: ByteRange, minLength: number): Promise<Buffer> {
    const buffer = Buffer.allocUnsafe(length);
    let filledBytes = 0;
    let bytesRead: number;
    do {
      bytesRead = await session.request<number>(path, (sftp, done) =>
        sftp.read(handle, buffer, filledBytes, length - filledBytes, start + filledBytes, done),
      );
      filledBytes += bytesRead;
    } while (bytesRead > 0 && filledBytes < minLength);
    return buffer.subarray(0, filledBytes);
  }

  // A server may return fewer bytes than requested. The first reply's length sets the block size.
  const first = await readRange({ start: 0, length: Math.min(size + 1, await session.getBlockBytes()) }, 0);
  const offset = first.length;
  yield first;
  if (offset === 0 || offset > size || (offset === size && size < (await session.getBlockBytes()))) return;
  yield* mapConcurrently(splitIntoRanges(size + 1 - offset, offset), BLOCKS_IN_FLIGHT, ({ start, length }) =>
    readRange({ start: offset + start, length }, Math.min(length, size - offset - start)),
  );
}

/** Writes and syncs the file, in order. If that fails, the server gets no complete-looking file when it is closed. */
export async function writeBlocks(file: OpenFile, chunks: Chunks, { direct }: WriteOptions): Promise<void> {
  const { session, path, handle } = file;
  const isVisible = (): Promise<boolean | undefined> =>
    session
      .request(path, (sftp, done) => sftp.lstat(path, (error) => done(error)))
      .then(
        () => true,
        (error: unknown) => (getErrorCode(error) === NO_SUCH_FILE ? false : undefined),
      );
  try {
    const visibilityAfterOpen = isVisible();
    const writes = mapConcurrently(
      splitIntoBlocks(chunks, await session.getBlockBytes()),
      BLOCKS_IN_FLIGHT,
      ({ start, bytes }) =>
        session.request(path, (sftp, done) => sftp.write(handle, bytes, 0, bytes.length, start, done)),
    );
    while (!(await writes.next()).done);
    const [isSynced, wasVisible, isStillVisible] = await Promise.all([
      session.requestExtension(path, (sftp, done) => sftp.ext_openssh_fsync(handle, done)),
      visibilityAfterOpen,
      isVisible(),
    ]);
    // A file that is gone after its close counts as collected, so its removal before that must be an error.
    // A mailbox may never show an open file, but a server that can sync one has it in a file system.
    if (isStillVisible === false && (wasVisible || isSynced)) {
      throw new Error(`another program removed ${path} while it was being written`);
    }
  } catch (error) {
    // The final name may be another attempt's by now, so a direct upload is abandoned without a close instead.
    if (direct) session.end(`the upload of ${path} was abandoned`);
    else await session.request(path, (sftp, done) => sftp.unlink(path, done)).catch(ignoreUnlessUnreachable);
    // Version 3 of the protocol has no status for a full disk or quota, the usual reason why an open file takes no data.
    const isUnexplained =
      getErrorCode(error) === GENERIC_FAILURE && /: (general )?(failure)?$/i.test(getErrorMessage(error));
    throw isUnexplained ? Object.assign(error as Error, { code: STORAGE_FULL }) : error;
  }
}
