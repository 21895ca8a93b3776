import type { CompletedPart, CreateMultipartUploadRequest, S3 } from '@aws-sdk/client-s3';
import { mapConcurrently } from '../concurrent-transfer.ts';
import type { Bucket, Condition, ObjectLocation } from './bucket.ts';
import { addChecksum } from './checksum.ts';

const PARTS_IN_FLIGHT = 3;
const MAX_PARTS = 10_000;

export const PART_BYTES = 8 * 1024 * 1024;

export const getPartBytes = (size: number): number => Math.max(PART_BYTES, Math.ceil(size / MAX_PARTS));

interface MultipartUpload<Part> {
  attributes: Pick<CreateMultipartUploadRequest, 'ContentType' | 'Metadata'>;
  parts: AsyncIterable<Part> | Iterable<Part>;
  /** Resolves with the part's ETag. */
  send(
    s3: S3,
    location: ObjectLocation & { UploadId: string | undefined; PartNumber: number },
    part: Part,
  ): Promise<string | undefined>;
  condition?: Condition;
  /** Awaited after the last part. A rejection cancels the upload. */
  beforeCompletion?: () => Promise<unknown>;
}

export const sendPart: MultipartUpload<{ bytes: Buffer }>['send'] = async (s3, location, { bytes }) =>
  (await s3.uploadPart({ ...location, ...addChecksum(bytes) })).ETag;

/** Uploads the object at `path` in parts. It appears atomically on completion. A failure removes the parts. */
export async function uploadMultipart<Part>(
  bucket: Bucket,
  path: string,
  upload: MultipartUpload<Part>,
): Promise<void> {
  const { UploadId } = await bucket.request(path, (s3, location) =>
    s3.createMultipartUpload({ ...location, ...upload.attributes }),
  );
  let partCount = 0;
  async function send(part: Part): Promise<CompletedPart> {
    const PartNumber = ++partCount;
    const ETag = await bucket.request(path, (s3, location) =>
      upload.send(s3, { ...location, UploadId, PartNumber }, part),
    );
    return { PartNumber, ETag };
  }
  try {
    const Parts: CompletedPart[] = [];
    for await (const part of mapConcurrently(upload.parts, PARTS_IN_FLIGHT, send)) Parts.push(part);
    await upload.beforeCompletion?.();
    await bucket.request(path, (s3, location) =>
      s3.completeMultipartUpload({ ...location, UploadId, MultipartUpload: { Parts }, ...upload.condition }),
    );
  } catch (error) {
    await bucket.request(path, (s3, location) => s3.abortMultipartUpload({ ...location, UploadId })).catch(() => {});
    throw error;
  }
}
