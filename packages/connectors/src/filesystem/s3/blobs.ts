import type { Readable } from 'node:stream';
import { splitIntoBlocks } from '../concurrent-transfer.ts';
import { Bucket } from './bucket.ts';
import { uploadMultipart, PART_BYTES, sendPart } from './multipart.ts';
import type { S3Options } from './options.ts';

/** A bucket as the cluster's payload store. */
export class BucketBlobs {
  #bucket: Bucket;

  constructor(options: S3Options) {
    this.#bucket = new Bucket(options);
  }

  write(key: string, chunks: AsyncIterable<Uint8Array>): Promise<void> {
    return uploadMultipart(this.#bucket, key, {
      attributes: {},
      parts: splitIntoBlocks(chunks, PART_BYTES),
      send: sendPart,
    });
  }

  /** In ranges, since a job may pause between two chunks for longer than a connection stays open. */
  async *read(key: string): AsyncGenerator<Uint8Array> {
    for (let offset = 0, size = Infinity; offset < size; offset += PART_BYTES) {
      yield* await this.#bucket.request(key, async (s3, location) => {
        const { Body, ContentRange } = await s3.getObject({
          ...location,
          Range: `bytes=${offset}-${offset + PART_BYTES - 1}`,
        });
        size = Number(ContentRange?.split('/')[1]);
        return (Body as Readable).toArray() as Promise<Buffer[]>;
      });
    }
  }

  async remove(key: string): Promise<void> {
    await this.#bucket.request(key, (s3, location) => s3.deleteObject(location));
  }
}
