import { randomUUID } from 'node:crypto';
import {
  inlineOrStore,
  isStored,
  type Chunks,
  type Payload,
  type Payloads,
  type StoredPayload,
} from '@yardmaster/protocol';
import { sql } from 'kysely';
import type { Database } from '../database/database.ts';
import type { Blobs } from './blobs.ts';
import { isPayloadGcUnlocked } from './gc-lock.ts';

/** The minimum age at which a payload without a chain is deleted. A younger one may still be being written. */
const ORPHAN_GRACE_MS = 2 * 86_400_000;
const ORPHAN_BATCH_SIZE = 5000;

/** Returns small payloads inline, and streams large ones to and from `Blobs`. */
export class PayloadStore implements Payloads {
  #database: Database;
  #blobs: Blobs;
  #buckets: Blobs | undefined;
  #prefix = '';

  constructor(database: Database, blobs: Blobs) {
    this.#database = database;
    this.#blobs = blobs;
  }

  /** A payload whose id contains a slash is in `buckets`. If `storageKey` is set, new payloads go under that prefix. */
  useBuckets(buckets: Blobs, storageKey: string | undefined): void {
    this.#buckets = buckets;
    this.#prefix = storageKey === undefined ? '' : storageKey.replace(/\/*$/, '/');
  }

  read(payload: Payload): Chunks {
    return isStored(payload) ? this.#readStored(payload) : [payload];
  }

  /** `root` is the payload's chain. If it is omitted, the commit of the job sets it later. */
  write(chunks: Chunks, root?: number): Promise<Payload> {
    return inlineOrStore(chunks, async (oversized) => {
      const id = this.#prefix + randomUUID();
      try {
        // The row is inserted first, so that `sweep` finds the bytes after a crash.
        await this.#database.sql.insertInto('payload').values({ id, root, created_at: this.#database.now }).execute();
        await this.#getBlobs(id).write(id, oversized.chunks());
        await this.#database.sql.updateTable('payload').set({ size: oversized.size }).where('id', '=', id).execute();
      } catch (error) {
        await this.remove(id).catch(() => {});
        throw error;
      }
      return { blob: id, size: oversized.size };
    });
  }

  /**
   * Stores a payload from a backup. One that was in a bucket gets a new storage key, or two clusters would share the
   * object and either could delete it. `onStorageKey` is called before the write.
   */
  async restore(
    id: string,
    chunks: AsyncIterable<Uint8Array>,
    onStorageKey: (storageKey: string) => void,
  ): Promise<void> {
    const storageKey = id.includes('/') ? this.#prefix + randomUUID() : id;
    onStorageKey(storageKey);
    if (storageKey !== id)
      await this.#database.sql.updateTable('payload').set({ place: storageKey }).where('id', '=', id).execute();
    await this.#getBlobs(storageKey).write(storageKey, chunks);
  }

  /** Deletes a payload that no job will reference. If that fails, `sweep` deletes it later. */
  discard(payload: Payload): void {
    if (isStored(payload)) this.remove(payload.blob).catch(() => {});
  }

  /** Makes `sweep` delete a complete payload after `afterMs`, unless a job references it by then. */
  async expire({ blob }: StoredPayload, afterMs: number): Promise<void> {
    await this.#database.sql
      .updateTable('payload')
      .set({ created_at: sql`${this.#database.now} - ${ORPHAN_GRACE_MS - afterMs}` })
      .where('id', '=', blob)
      .where('root', 'is', null)
      .execute();
  }

  /** Like `discard`, but keeps the payload if a job references it. */
  async discardUnused({ blob }: StoredPayload): Promise<void> {
    const unused = this.#database.sql.selectFrom('payload').select('id').where('root', 'is', null);
    if (await unused.where('id', '=', blob).executeTakeFirst()) await this.remove(blob);
  }

  /** Marks for `sweep` the payloads of speculatively converted jobs that were never committed. */
  async releaseOrphanedPayloads(olderThanMs = ORPHAN_GRACE_MS): Promise<void> {
    const orphans = await this.#database.reader
      .selectFrom('payload')
      .select('id')
      .where('root', 'is not', null)
      .where('created_at', '<', sql<number>`${this.#database.now} - ${olderThanMs}`)
      .where(sql<boolean>`(select 1 from job where job.seq = payload.root) is null`)
      .where(sql<boolean>`(select 1 from job where job.root = payload.root limit 1) is null`)
      .limit(ORPHAN_BATCH_SIZE)
      .execute();
    const ids = orphans.map(({ id }) => id);
    if (ids.length > 0)
      await this.#database.sql.updateTable('payload').set({ root: null }).where('id', 'in', ids).execute();
  }

  /** Deletes a batch of payloads without a chain. Resolves true if there were any. */
  async sweep(olderThanMs = ORPHAN_GRACE_MS): Promise<boolean> {
    const orphans = await this.#database.sql
      .selectFrom('payload')
      .select('id')
      .where('root', 'is', null)
      .where('created_at', '<', sql<number>`${this.#database.now} - ${olderThanMs}`)
      .where(isPayloadGcUnlocked(this.#database))
      .limit(20)
      .execute();
    for (const { id } of orphans) await this.remove(id);
    return orphans.length > 0;
  }

  async remove(id: string): Promise<void> {
    const storageKey = await this.#getStorageKey(id);
    await this.#getBlobs(storageKey).remove(storageKey);
    await this.#database.sql.deleteFrom('payload').where('id', '=', id).execute();
  }

  #getBlobs(id: string): Blobs {
    return id.includes('/') ? this.#buckets! : this.#blobs;
  }

  async #getStorageKey(id: string): Promise<string> {
    if (!id.includes('/')) return id;
    const row = await this.#database.sql.selectFrom('payload').select('place').where('id', '=', id).executeTakeFirst();
    // Without its row, the id might name an object of the cluster that this one was restored from.
    return row ? (row.place ?? id) : id.slice(id.lastIndexOf('/') + 1);
  }

  async *#readStored({ blob, size }: StoredPayload): AsyncGenerator<Uint8Array> {
    const storageKey = await this.#getStorageKey(blob);
    let bytesRead = 0;
    for await (const chunk of this.#getBlobs(storageKey).read(storageKey)) {
      bytesRead += chunk.length;
      yield chunk;
    }
    if (bytesRead !== size) throw new Error(`the stored payload ${blob} has ${bytesRead} bytes instead of ${size}`);
  }
}
