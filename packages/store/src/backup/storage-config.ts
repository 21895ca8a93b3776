import type { Blobs } from '../payloads/blobs.ts';
import type { Store } from '../store.ts';

/** Where a cluster stores its data. */
export interface StorageConfig {
  /** A `postgres://` URL, or the path of an SQLite file. */
  database: string;
  data: string;
  /** The destination of restored payloads that were in a bucket. Defaults to the database. */
  payloadStore?: string | undefined;
  /** Opens the buckets of the connections in `store`. It is called only if a payload needs one. */
  buckets(store: Store): Promise<Blobs>;
}

/** `done` and `total` count rows, or the bytes of payloads. */
export type ProgressCallback = (part: 'rows' | 'payloads', done: number, total: number) => void;

/** Opens the buckets on first use, so that a cluster without any needs no secret for a backup. */
export function createLazyBuckets(storage: StorageConfig, store: Store): Blobs {
  let opening: Promise<Blobs> | undefined;
  const buckets = (): Promise<Blobs> => (opening ??= storage.buckets(store));
  return {
    write: async (id, chunks) => (await buckets()).write(id, chunks),
    async *read(id) {
      yield* (await buckets()).read(id);
    },
    remove: async (id) => (await buckets()).remove(id),
  };
}
