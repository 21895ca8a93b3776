import { BucketBlobs, type S3Options } from '@yardmaster/connectors';
import { resolveConnectionOptions, redactText, type Catalog } from '@yardmaster/engine';
import { getErrorMessage, RequestError } from '@yardmaster/protocol';
import type { Blobs } from '@yardmaster/store';

/**
 * Stores payloads in S3, with ids of the form `CONNECTION/KEY`. Connections are cluster-wide, so every node can read
 * them.
 */
export function createBucketPayloadStore(getCatalog: () => Catalog): Blobs {
  const buckets = new Map<string, BucketBlobs>();
  function resolveBucketAndKey(id: string): [BucketBlobs, string] {
    const [name, ...key] = id.split('/');
    const { type, options } = resolveConnectionOptions(name!, getCatalog());
    if (type !== 's3') throw new Error(`the payload store "${name}" is a connection of the type ${type}, not s3`);
    const fingerprint = JSON.stringify(options);
    if (!buckets.has(fingerprint)) buckets.set(fingerprint, new BucketBlobs(options as S3Options));
    return [buckets.get(fingerprint)!, key.join('/')];
  }
  return {
    async write(id, chunks) {
      try {
        const [bucket, key] = resolveBucketAndKey(id);
        await bucket.write(key, chunks);
      } catch (error) {
        if (error instanceof RequestError) throw error;
        throw new RequestError(503, `cannot write to the payload store: ${redactText(getErrorMessage(error))}`);
      }
    },
    async *read(id) {
      const [bucket, key] = resolveBucketAndKey(id);
      yield* bucket.read(key);
    },
    async remove(id) {
      const [bucket, key] = resolveBucketAndKey(id);
      await bucket.remove(key);
    },
  };
}
