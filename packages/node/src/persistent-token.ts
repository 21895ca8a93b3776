import { randomBytes } from 'node:crypto';
import { link, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { getErrorCode } from '@yardmaster/protocol';

/** Returns the random token in `file`, creating it with `mode` if necessary. Concurrent callers get the same token. */
export async function readOrCreateToken(file: string, mode: number): Promise<string> {
  try {
    return (await readFile(file, 'utf8')).trim();
  } catch (error) {
    if (getErrorCode(error) !== 'ENOENT') throw error;
  }
  const tempPath = join(dirname(file), `.draft-${randomBytes(8).toString('hex')}`);
  await mkdir(dirname(file), { recursive: true });
  await writeFile(tempPath, `${randomBytes(32).toString('hex')}\n`, { mode, flush: true });
  try {
    // Unlike `rename`, `link` fails if `file` exists.
    await link(tempPath, file);
  } catch (error) {
    // Some network shares have no hard links.
    if (getErrorCode(error) !== 'EEXIST')
      await writeFile(file, await readFile(tempPath), { mode, flag: 'wx', flush: true });
  } finally {
    await rm(tempPath);
  }
  return readOrCreateToken(file, mode);
}

export function getFilesMarkerPath(filesRoot: string): string {
  return join(filesRoot, '.yardmaster-root');
}

/** Nodes that read the same marker from their `filesRoot` share that directory. */
export function readOrCreateFilesMarker(filesRoot: string): Promise<string> {
  return readOrCreateToken(getFilesMarkerPath(filesRoot), 0o644);
}
