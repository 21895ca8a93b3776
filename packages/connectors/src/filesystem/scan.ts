import { posix } from 'node:path';
import { getErrorMessage } from '@yardmaster/protocol';
import { parseFileLock, type FileLock } from './file-lock.ts';
import { ignoreUnlessUnreachable, isUnreachable, type FileEntry, type ReadableFileSystem } from './file-system.ts';
import type { PollOptions } from './options.ts';
import { getArchivePath, compileSelection } from './selection.ts';

const MAX_DIRECTORY_DEPTH = 32;

export interface ScannedFile {
  /** The current path. */
  path: string;
  /** Relative to the agent's `directory`. Empty at the top level. */
  subdirectory: string;
  /** The original name, before any lock. */
  name: string;
  entry: FileEntry;
  lock?: FileLock;
  /** Its done marker, which is removed with the last of `files`. */
  marker?: { path: string; files: Set<FileEntry> };
}

export interface ScanResult {
  files: ScannedFile[];
  /** The paths of other profiles' locks on files that match this profile's pattern. */
  foreignLocks: string[];
  errors: string[];
}

/** Returns a function that lists the files which `options` select, including those locked by `owner`. */
export async function createScanner(
  fileSystem: ReadableFileSystem,
  options: PollOptions,
  owner: string,
): Promise<() => Promise<ScanResult>> {
  const archive = posix.relative(
    await fileSystem.resolvePath(options.directory),
    await fileSystem.resolvePath(getArchivePath(options)),
  );
  if (archive === '') throw new Error('"archive" must be another directory than "directory"');
  const selection = compileSelection(options, archive);
  const markerSuffix = options.doneMarker?.toLowerCase();

  /** Returns the file in a lock directory. A crash may have left the directory empty. */
  async function readLockDirectory(path: string, lock: FileLock): Promise<FileEntry | undefined> {
    const entry = (await fileSystem.list(path, () => true))?.find(({ kind }) => kind === 'file');
    if (!entry && lock.owner === owner) await fileSystem.removeDirectory?.(path).catch(ignoreUnlessUnreachable);
    return entry;
  }

  async function scanDirectory(subdirectory: string, depth: number, scan: ScanResult): Promise<void> {
    const directory = posix.join(options.directory, subdirectory);
    const entries = await fileSystem.list(
      directory,
      (name) =>
        parseFileLock(name) !== undefined ||
        (!name.startsWith('.') && (selection.isDoneMarker(name) || selection.isSelected(subdirectory, name))),
    );
    if (!entries) {
      if (depth === 0)
        throw new Error(`the directory ${fileSystem.address}${directory} does not exist or cannot be entered`);
      return;
    }
    const markers = new Map<string, ScannedFile['marker']>();
    for (const { name } of entries) {
      if (selection.isDoneMarker(name))
        markers.set(name.toLowerCase(), { path: posix.join(directory, name), files: new Set() });
    }
    for (const listed of entries) {
      const lock = parseFileLock(listed.name);
      const listedPath = posix.join(directory, listed.name);
      const isLockDirectory = listed.kind === 'directory' && lock !== undefined;
      const entry = isLockDirectory ? await readLockDirectory(listedPath, lock) : listed;
      // A server may list any text as a name.
      if (!entry || entry.name === '' || entry.name.includes('/')) continue;
      const path = isLockDirectory ? posix.join(listedPath, entry.name) : listedPath;
      if (entry.kind === 'directory') {
        const childDirectory = posix.join(subdirectory, entry.name);
        if (selection.entersDirectory(childDirectory)) await scanSubdirectory(childDirectory, depth + 1, scan);
      } else if (entry.kind === 'other') {
        scan.errors.push(
          `${fileSystem.address}${path} is not taken: it is not a regular file, or its name is not UTF-8`,
        );
      } else {
        const name = lock?.name ?? entry.name;
        if (selection.isDoneMarker(name) || (lock && !lock.name && !isLockDirectory)) continue;
        if (lock && lock.owner !== owner) {
          if (selection.matchesPattern(subdirectory, name)) scan.foreignLocks.push(fileSystem.address + path);
          continue;
        }
        const marker =
          markerSuffix === undefined ? undefined : findDoneMarker(name.toLowerCase(), markerSuffix, markers);
        marker?.files.add(entry);
        if (markerSuffix === undefined || marker || lock)
          scan.files.push({ path, subdirectory, name, entry, lock, marker });
      }
    }
  }

  async function scanSubdirectory(subdirectory: string, depth: number, scan: ScanResult): Promise<void> {
    try {
      if (depth > MAX_DIRECTORY_DEPTH) throw new Error(`it is more than ${MAX_DIRECTORY_DEPTH} directories deep`);
      await scanDirectory(subdirectory, depth, scan);
    } catch (error) {
      if (isUnreachable(error)) throw error;
      scan.errors.push(`the subdirectory ${subdirectory} cannot be read: ${getErrorMessage(error)}`);
    }
  }

  return async () => {
    const scan: ScanResult = { files: [], foreignLocks: [], errors: [] };
    await scanDirectory('', 0, scan);
    return scan;
  };
}

function findDoneMarker(
  name: string,
  markerSuffix: string,
  markers: Map<string, ScannedFile['marker']>,
): ScannedFile['marker'] {
  return markers.get(name + markerSuffix) ?? markers.get(posix.parse(name).name + markerSuffix);
}
