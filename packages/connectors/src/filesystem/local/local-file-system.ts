import fs from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { promisify } from 'node:util';
import { getErrorCode, type Chunks } from '@yardmaster/protocol';
import {
  ignoreErrorCodes,
  type DirectoryIdentity,
  type FileEntry,
  type FileSystem,
  type MoveResult,
} from '../file-system.ts';
import { createTempFileName } from '../temp-files.ts';
import { listOpenForWriting } from './open-files.ts';
import { coalesceCalls } from './coalesce-calls.ts';

const CHUNK_BYTES = 1024 * 1024;
const MAX_CONCURRENT_STATS = 256;
/** The `statfs` types of ext4, XFS, Btrfs, ZFS, tmpfs and overlayfs. A network share's times use another clock. */
const LOCAL_FILE_SYSTEMS = [0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0x01021994, 0x794c7630];

// Plain descriptors cost less for each small file than the handles of `fs/promises`.
const open = promisify(fs.open);
const read = promisify(fs.read);
const write = promisify(fs.write);
const fsync = promisify(fs.fsync);
const close = promisify(fs.close);
const lstat = promisify(fs.lstat);
const { mkdir, readdir, realpath, rename, rmdir, stat, statfs, unlink } = fs.promises;

const ignoreMissing = ignoreErrorCodes('ENOENT');

const syncDirectory = coalesceCalls(async (directory) => {
  // Windows cannot open a directory, and journals directory entries itself.
  if (process.platform === 'win32') return;
  const descriptor = await open(directory, 'r');
  try {
    await fsync(descriptor);
  } catch (error) {
    // Some network file systems have no such call.
    if (getErrorCode(error) !== 'EINVAL' && getErrorCode(error) !== 'ENOTSUP') throw error;
  } finally {
    await close(descriptor);
  }
});

export const makeDirectory = coalesceCalls(async (directory) => {
  const first = await mkdir(directory, { recursive: true });
  if (first === undefined) return;
  for (let created = directory; created.length >= first.length; created = dirname(created))
    await syncDirectory(dirname(created));
});

async function statEntry(path: string, name: string, isLocal = false): Promise<FileEntry | undefined> {
  const stats = await lstat(path).catch(ignoreMissing);
  if (!stats) return undefined;
  const kind = stats.isFile() ? 'file' : stats.isDirectory() ? 'directory' : 'other';
  return {
    name,
    kind,
    size: stats.size,
    modifiedAt: stats.mtimeMs,
    ...(isLocal && { unchangedMs: Math.max(0, Date.now() - stats.ctimeMs) }),
  };
}

async function isOnLocalDisk(path: string): Promise<boolean> {
  const system = process.platform === 'linux' && (await statfs(path).catch(() => undefined));
  return !!system && LOCAL_FILE_SYSTEMS.includes(system.type);
}

const identifyDirectory = coalesceCalls(async (directory): Promise<DirectoryIdentity | undefined> => {
  const [stats, isLocal] = await Promise.all([
    stat(directory, { bigint: true }).catch(ignoreMissing),
    isOnLocalDisk(directory),
  ]);
  if (!stats) return undefined;
  // A file system that records no creation time reports 0.
  const createdAt = Number(stats.birthtimeNs) / 1e6;
  return { inode: String(stats.ino), createdAt, isStable: isLocal && createdAt > 0 && (await hasStatx()) };
});

let statxProbe: Promise<boolean> | undefined;

/** Where a sandbox denies `statx`, Node reports the change time as the creation time, even for `/proc`, which has none. */
function hasStatx(): Promise<boolean> {
  return (statxProbe ??= stat('/proc').then(
    ({ birthtimeMs }) => birthtimeMs === 0,
    () => false,
  ));
}

/** Resolves the symbolic links in the part of `path` that exists. */
async function resolveLinks(path: string): Promise<string> {
  const parent = dirname(path);
  return realpath(path).catch(async () => (parent === path ? path : join(await resolveLinks(parent), basename(path))));
}

async function list(directory: string, filter: (name: string) => boolean): Promise<FileEntry[] | undefined> {
  const dirents = await readdir(directory, { withFileTypes: true }).catch(ignoreMissing);
  if (!dirents) return undefined;
  const isLocal = dirents.length > 0 && (await isOnLocalDisk(directory));
  const entries: FileEntry[] = [];
  const add = async (item: fs.Dirent): Promise<void> => {
    const { name } = item;
    if (item.isDirectory()) return void entries.push({ name, kind: 'directory', size: 0, modifiedAt: 0 });
    if (!filter(name)) return;
    const entry = await statEntry(join(directory, name), name, isLocal);
    if (entry) entries.push(entry);
    else if (name.includes('\uFFFD')) entries.push({ name, kind: 'other', size: 0, modifiedAt: 0 });
  };
  for (let start = 0; start < dirents.length; start += MAX_CONCURRENT_STATS) {
    await Promise.all(dirents.slice(start, start + MAX_CONCURRENT_STATS).map(add));
  }
  return entries;
}

async function* readFile(path: string, size: number): AsyncGenerator<Uint8Array> {
  // What was listed as a file may be a link or a pipe by now.
  const descriptor = await open(path, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK);
  try {
    // Reading one extra byte detects the end of the file, or growth, without another call.
    let remainingBytes = size;
    do {
      const buffer = Buffer.allocUnsafe(Math.min(remainingBytes + 1, CHUNK_BYTES + 1));
      const { bytesRead } = await read(descriptor, buffer, 0, buffer.length, null);
      if (bytesRead === 0) return;
      remainingBytes -= bytesRead;
      yield buffer.subarray(0, bytesRead);
    } while (remainingBytes > 0);
  } finally {
    await close(descriptor);
  }
}

async function writeFile(path: string, chunks: Chunks, flags = 'wx'): Promise<'present'> {
  const descriptor = await open(path, flags).catch(async (error: unknown) => {
    ignoreMissing(error);
    await makeDirectory(dirname(path));
    return open(path, flags);
  });
  try {
    for await (const chunk of chunks) {
      for (let writtenBytes = 0; writtenBytes < chunk.length;)
        writtenBytes += (await write(descriptor, chunk, writtenBytes)).bytesWritten;
    }
    await fsync(descriptor);
    return 'present';
  } finally {
    await close(descriptor);
  }
}

async function replace(from: string, to: string): Promise<MoveResult> {
  try {
    await rename(from, to);
    return 'moved';
  } catch (error) {
    if (getErrorCode(error) === 'EXDEV') return moveAcrossDevices(from, to);
    ignoreMissing(error);
    if (dirname(from) === dirname(to) || !(await statEntry(from, ''))) return 'missing';
    await makeDirectory(dirname(to));
    return replace(from, to);
  }
}

/** Copies `from` to another file system, then removes it. */
async function moveAcrossDevices(from: string, to: string): Promise<MoveResult> {
  const tempPath = join(dirname(to), createTempFileName('archive'));
  try {
    await writeFile(tempPath, fs.createReadStream(from));
    await rename(tempPath, to);
  } finally {
    await unlink(tempPath).catch(ignoreMissing);
  }
  await syncDirectory(dirname(to));
  await unlink(from);
  return 'moved';
}

/** The local file system. Relative paths resolve against `root`. */
export function createLocalFileSystem(root: string): FileSystem {
  const toAbsolute = (path: string): string => resolve(root, path);
  return {
    address: '',
    resolvePath: async (path) => (await resolveLinks(toAbsolute(path))).replaceAll(sep, '/'),
    hasDirectory: async (path) => (await statEntry(toAbsolute(path), '')) !== undefined,
    list: (directory, filter) => list(toAbsolute(directory), filter),
    stat: (path) => statEntry(toAbsolute(path), ''),
    read: (path, entry) => readFile(toAbsolute(path), entry.size),
    write: (path, chunks, options) => writeFile(toAbsolute(path), chunks(), options?.direct ? 'w' : 'wx'),
    createDirectory: (path) => mkdir(toAbsolute(path)),
    removeDirectory: (path) => rmdir(toAbsolute(path)),
    identifyDirectory: (path) => identifyDirectory(toAbsolute(path)),
    move: async (from, to) =>
      (await statEntry(toAbsolute(to), '')) ? 'exists' : replace(toAbsolute(from), toAbsolute(to)),
    lockByRename: (from, to) => replace(toAbsolute(from), toAbsolute(to)),
    replace: (from, to) => replace(toAbsolute(from), toAbsolute(to)),
    remove: (path) =>
      unlink(toAbsolute(path)).then(
        () => true,
        (error: unknown) => ignoreMissing(error) ?? false,
      ),
    sync: (directory) => syncDirectory(toAbsolute(directory)),
    async findOpenForWriting(directory, paths) {
      const realDirectory = await realpath(toAbsolute(directory));
      const open = await listOpenForWriting(realDirectory);
      if (open.size === 0) return open;
      return new Set(
        paths.filter((path) => open.has(join(realDirectory, relative(toAbsolute(directory), toAbsolute(path))))),
      );
    },
    close() {},
  };
}
