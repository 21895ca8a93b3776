import type { Readable } from 'node:stream';
import { getErrorMessage } from '@yardmaster/protocol';
import { hashContent } from '../content-hash.ts';
import {
  ignoreUnlessUnreachable,
  toModificationTime,
  ignoreErrorCodes,
  type FileEntry,
  type MoveResult,
  type ReadableFileSystem,
} from '../file-system.ts';
import { splitIntoRanges } from '../concurrent-transfer.ts';
import { toObjectKey, NOT_FOUND, PRECONDITION_FAILED, type Bucket } from './bucket.ts';
import { uploadMultipart } from './multipart.ts';

/** One request copies at most 5 GB, and the server may send nothing while it does. */
const MAX_COPY_BYTES = 512 * 1024 * 1024;

function toFileEntry(name: string, size = 0, time: Date | undefined, tag: string | undefined): FileEntry {
  return { name, kind: 'file', size, modifiedAt: toModificationTime(time), tag };
}

/**
 * `bucket` as a readable file system. Objects cannot be locked by renaming, so requests are conditional on the ETag.
 */
export function createS3FileSystem(bucket: Bucket): ReadableFileSystem {
  /** The ETags of each copy whose original has yet to be deleted, and of that original, by the copy's path. */
  const verifiedCopies = new Map<string, string>();

  async function list(directory: string, filter: (name: string) => boolean): Promise<FileEntry[]> {
    const Prefix = toObjectKey(directory) && `${toObjectKey(directory)}/`;
    const entries: FileEntry[] = [];
    let ContinuationToken: string | undefined;
    do {
      const page = await bucket.request(directory, (s3, { Bucket }) =>
        s3.listObjectsV2({ Bucket, Prefix, Delimiter: '/', ContinuationToken }),
      );
      for (const { Prefix: childPrefix = '' } of page.CommonPrefixes ?? []) {
        entries.push({ name: childPrefix.slice(Prefix.length, -1), kind: 'directory', size: 0, modifiedAt: 0 });
      }
      for (const { Key = '', Size, LastModified, ETag } of page.Contents ?? []) {
        const name = Key.slice(Prefix.length);
        if (filter(name)) entries.push(toFileEntry(name, Size, LastModified, ETag));
      }
      ContinuationToken = page.IsTruncated ? page.NextContinuationToken : undefined;
    } while (ContinuationToken);
    return entries;
  }

  async function* read(path: string, { tag }: FileEntry): AsyncGenerator<Uint8Array> {
    const { Body } = await bucket.request(path, (s3, location) => s3.getObject({ ...location, IfMatch: tag }));
    try {
      yield* Body as Readable;
    } catch (error) {
      throw bucket.createConnectionError(getErrorMessage(error));
    }
  }

  async function copy(from: string, to: string, { size, tag }: FileEntry): Promise<true> {
    const getCopySource = (name: string): { CopySource: string; CopySourceIfMatch?: string } => ({
      CopySource: `${name}/${toObjectKey(from).split('/').map(encodeURIComponent).join('/')}`,
      CopySourceIfMatch: tag,
    });
    if (size <= MAX_COPY_BYTES) {
      await bucket.request(to, (s3, location) => s3.copyObject({ ...location, ...getCopySource(location.Bucket) }));
      return true;
    }
    const { ContentType, Metadata } = (await bucket.head(from)) ?? {};
    await uploadMultipart(bucket, to, {
      attributes: { ContentType, Metadata },
      parts: splitIntoRanges(size, MAX_COPY_BYTES),
      async send(s3, location, { start, length }) {
        const CopySourceRange = `bytes=${start}-${start + length - 1}`;
        return (await s3.uploadPartCopy({ ...location, ...getCopySource(location.Bucket), CopySourceRange }))
          .CopyPartResult?.ETag;
      },
    });
    return true;
  }

  /** A copy has another ETag if the original was uploaded in parts, or if the bucket encrypts with a managed key. */
  async function isCopy(from: string, entry: FileEntry, to: string, existing: FileEntry): Promise<boolean> {
    if (existing.size !== entry.size) return false;
    const tags = `${entry.tag} ${existing.tag}`;
    if (existing.tag === entry.tag || verifiedCopies.get(to) === tags) return true;
    // An unreadable object, such as one in cold storage, is not a recent copy.
    const existingHash = await hashContent(read(to, existing)).catch(ignoreUnlessUnreachable);
    if (existingHash === undefined || existingHash !== (await hashContent(read(from, entry)))) return false;
    verifiedCopies.set(to, tags);
    return true;
  }

  async function stat(path: string): Promise<FileEntry | undefined> {
    const head = await bucket.head(path);
    return head && toFileEntry(path, head.ContentLength, head.LastModified, head.ETag);
  }

  async function move(from: string, to: string, entry: FileEntry): Promise<MoveResult> {
    const existing = await stat(to);
    // An identical object at `to` is an earlier attempt's copy, or equivalent to one.
    if (existing && !(await isCopy(from, entry, to, existing))) return 'exists';
    if (!existing && !(await copy(from, to, entry).catch(ignoreErrorCodes(PRECONDITION_FAILED)))) return 'missing';
    await remove(from, entry);
    verifiedCopies.delete(to);
    return 'moved';
  }

  async function remove(path: string, entry?: FileEntry): Promise<boolean> {
    const request = bucket.tryCondition('delete', { IfMatch: entry?.tag }, (condition) =>
      bucket.request(path, (s3, location) => s3.deleteObject({ ...location, ...condition })),
    );
    return (await request.catch(ignoreErrorCodes(NOT_FOUND, PRECONDITION_FAILED))) !== undefined;
  }

  return {
    address: bucket.address,
    resolvePath: (path) => bucket.resolvePath(path),
    list,
    read,
    move,
    remove,
    stat,
    close: () => bucket.close(),
  };
}
