import { randomUUID } from 'node:crypto';
import { closeSync, openSync, unlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const MAX_MEMORY_BYTES = 8 * 1024 * 1024;

/** Closes the file of a spool that is garbage-collected, since an aborted job does not close its reader. */
const descriptorFinalizer = new FinalizationRegistry<number>(closeSync);

/** Buffers an input that needs random access, in memory or in an unlinked temporary file. */
export class Spool {
  size = 0;
  private readonly chunks: Uint8Array[] = [];
  private descriptor: number | undefined;

  add(chunk: Uint8Array): void {
    this.size += chunk.length;
    this.chunks.push(chunk);
    if (this.size <= MAX_MEMORY_BYTES) return;
    if (this.descriptor === undefined) {
      const path = join(tmpdir(), `yardmaster-${randomUUID()}`);
      this.descriptor = openSync(path, 'wx+', 0o600);
      descriptorFinalizer.register(this, this.descriptor, this);
      unlinkSync(path);
    }
    for (const buffered of this.chunks.splice(0)) writeFileSync(this.descriptor, buffered);
  }

  /** Returns the bytes, or a file descriptor that the caller must close. */
  detach(): Buffer | number {
    descriptorFinalizer.unregister(this);
    return this.descriptor ?? Buffer.concat(this.chunks.splice(0));
  }
}
