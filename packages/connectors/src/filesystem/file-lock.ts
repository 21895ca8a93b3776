import { createHash, randomBytes } from 'node:crypto';
import { MAX_NAME_BYTES } from './names.ts';

const HIDDEN_LOCK_PATTERN = /^\.yardmaster-([\da-f]{8})-([\da-f]{20})(?:-(.+))?$/s;
const VISIBLE_LOCK_PATTERN = /^yardmaster-([\da-f]{8})-([\da-f]{20})(?:-(.+))?\.part$/s;

/** A lock that an agent acquires on a file by renaming it to a unique path. */
export interface FileLock {
  /** A hash of the profile's name, since several profiles may share a directory. */
  owner: string;
  /** Unique. The job's idempotency key is derived from it. */
  id: string;
  /** The file's original name. Absent if that is too long to extend: the lock is then a directory with the file. */
  name?: string | undefined;
}

export function getLockOwner(profile: string): string {
  return createHash('sha256').update(profile).digest('hex').slice(0, 8);
}

/**
 * Returns a new lock, and the file's new path relative to its directory. A lock must appear in listings, or a crash
 * would orphan it. So with `mayHideDotFiles` it has a temporary file's name instead of a hidden one.
 */
export function createFileLock(owner: string, name: string, mayHideDotFiles = false): { lock: FileLock; path: string } {
  const id = randomBytes(10).toString('hex');
  const formatName = (suffix: string): string =>
    mayHideDotFiles ? `yardmaster-${owner}-${id}${suffix}.part` : `.yardmaster-${owner}-${id}${suffix}`;
  const path = formatName(`-${name}`);
  if (Buffer.byteLength(path) <= MAX_NAME_BYTES) return { lock: { owner, id, name }, path };
  return { lock: { owner, id }, path: `${formatName('')}/${name}` };
}

export function parseFileLock(entryName: string): FileLock | undefined {
  const [, owner, id, name] = HIDDEN_LOCK_PATTERN.exec(entryName) ?? VISIBLE_LOCK_PATTERN.exec(entryName) ?? [];
  return owner && id ? { owner, id, name } : undefined;
}
