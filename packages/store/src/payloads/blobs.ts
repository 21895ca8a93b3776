import { createReadStream } from 'node:fs';
import { mkdir, open, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { CHUNK_BYTES, type Chunks, resizeChunks } from '@yardmaster/protocol';
import type { Database } from '../database/database.ts';

/** Storage for the bytes of large payloads. */
export interface Blobs {
  /** Resolves once the bytes are durable. */
  write(id: string, chunks: AsyncIterable<Uint8Array>): Promise<void>;
  read(id: string): AsyncIterable<Uint8Array>;
  /** Also removes the remains of a failed write. */
  remove(id: string): Promise<void>;
}

/** Calls `store` for one chunk at a time while reading the next. No call is pending once the result settles. */
async function storeChunks(
  chunks: Chunks,
  store: (chunk: Uint8Array, chunkIndex: number) => Promise<unknown>,
): Promise<void> {
  let storing: Promise<unknown> | undefined;
  let chunkIndex = 0;
  try {
    for await (const chunk of resizeChunks(chunks)) {
      await storing;
      storing = store(chunk, chunkIndex++);
      storing.catch(() => {});
    }
  } catch (error) {
    await storing?.catch(() => {});
    throw error;
  }
  await storing;
}

/** Syncing during the write keeps the final sync short, so that no commit waits for an entire file to be flushed. */
const CHUNKS_PER_SYNC = 16;

export async function syncDirectory(path: string): Promise<void> {
  // Windows cannot open a directory, and journals directory entries itself.
  if (process.platform === 'win32') return;
  const directory = await open(path, 'r');
  await directory.sync().finally(() => directory.close());
}

/** Stores one file per payload in `directory`, which all nodes of a machine share. */
export function createFileBlobs(directory: string): Blobs {
  return {
    async write(id, chunks) {
      if (await mkdir(directory, { recursive: true, mode: 0o700 })) await syncDirectory(dirname(directory));
      const file = await open(join(directory, id), 'wx', 0o600);
      try {
        let syncing: Promise<void> | undefined;
        await storeChunks(chunks, async (chunk, chunkIndex) => {
          await file.appendFile(chunk);
          if ((chunkIndex + 1) % CHUNKS_PER_SYNC > 0) return;
          await syncing;
          syncing = file.datasync();
          syncing.catch(() => {});
        });
        // A write error is reported to only one sync call.
        await syncing;
        await file.sync();
      } finally {
        await file.close();
      }
      await syncDirectory(directory);
    },
    read: (id) => createReadStream(join(directory, id), { highWaterMark: CHUNK_BYTES }),
    remove: (id) => rm(join(directory, id), { force: true }),
  };
}

const CHUNKS_PER_DELETE = 64;

/** Stores payloads as rows, so that nodes share only the database. No statement holds a connection for long. */
export function createRowBlobs(database: Database): Blobs {
  const { sql } = database;
  return {
    write: (id, chunks) =>
      storeChunks(chunks, (bytes, chunkIndex) =>
        sql.insertInto('payload_chunk').values({ id, n: chunkIndex, bytes }).execute(),
      ),
    async *read(id) {
      for (let chunkIndex = 0; ; chunkIndex++) {
        const bytes = await database.readChunk!(id, chunkIndex);
        if (!bytes) return;
        yield bytes;
      }
    },
    async remove(id) {
      const batch = sql.selectFrom('payload_chunk').select('n').where('id', '=', id).limit(CHUNKS_PER_DELETE);
      const removal = sql.deleteFrom('payload_chunk').where('id', '=', id).where('n', 'in', batch);
      while ((await removal.executeTakeFirst()).numDeletedRows > 0);
    },
  };
}
