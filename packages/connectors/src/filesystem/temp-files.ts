import { randomBytes } from 'node:crypto';
import { posix } from 'node:path';
import type { Delivery } from '../connector.ts';
import type { FileSystem } from './file-system.ts';

const TEMP_NAME_PATTERN = /^\.yardmaster\.(?<key>.+)\.(?<id>[\da-f]{12})\.(?<extension>part|old|marker)$/;
const SWEEP_INTERVAL_MS = 60 * 60 * 1000;
const ABANDONED_AFTER_MS = 24 * 60 * 60 * 1000;

/** Returns a name that is unique to one attempt, and contains the delivery's `key` for `sweepTempFiles`. */
export function createTempFileName(key: string): string {
  return `.yardmaster.${key}.${randomBytes(6).toString('hex')}.part`;
}

/** The name holds the current time, since not every listing has the modification time of a directory. */
export function createMarkerName(key: string): string {
  return `.yardmaster.${key}.${Date.now().toString(16).padStart(12, '0')}.marker`;
}

/** Where a file is kept while the staging file at `stagingPath` replaces it. */
export function createBackupPath(stagingPath: string): string {
  return stagingPath.replace(/(\.[\da-f]{12}\.part)?$/, `.${randomBytes(6).toString('hex')}.old`);
}

/** Removes the temporary files of attempts that crashed before staging. Lists `directory` at most once an hour. */
export async function sweepTempFiles(fileSystem: FileSystem, directory: string, delivery: Delivery): Promise<void> {
  const swept = delivery.shared(
    'swept directories',
    () => ({ since: performance.now(), directories: new Set<string>() }),
    () => {},
  );
  if (performance.now() - swept.since > SWEEP_INTERVAL_MS) {
    swept.since = performance.now();
    swept.directories.clear();
  }
  if (swept.directories.has(fileSystem.address + directory)) return;
  swept.directories.add(fileSystem.address + directory);

  for (const { name, kind, modifiedAt } of (await fileSystem.list(directory, (name) => TEMP_NAME_PATTERN.test(name))) ??
    []) {
    const { key, id = '', extension } = TEMP_NAME_PATTERN.exec(name)?.groups ?? {};
    const createdAt = extension === 'marker' ? Number.parseInt(id, 16) : modifiedAt;
    const isOld = createdAt > 0 && Date.now() - createdAt > ABANDONED_AFTER_MS;
    if (key === undefined || !isOld || (await delivery.isStaged(key))) continue;
    const path = posix.join(directory, name);
    await (kind === 'directory' ? fileSystem.removeDirectory?.(path) : fileSystem.remove(path));
  }
}
