// A fake of the shared file system. Each output file is consumed as soon as it has its final name.
import { posix } from 'node:path';
import { simulator } from './simulator.ts';

export const disk = {
  files: new Map<string, { bytes: Buffer; modified: number }>(),
  onOutput(_directory: string, _text: string) {},
  onInputRemoved(_text: string) {},
};

/** Applies `effect` between the call and its result, even if the calling process is frozen or dead. */
function scheduleOperation<T>(effect: () => T) {
  const instance = simulator.current;
  return new Promise<T>((resolve) =>
    simulator.schedule(simulator.random.between(0, 1), simulator.externalProcess, () => {
      const result = effect();
      simulator.schedule(simulator.sampleLatency(), instance, () => resolve(result));
    }),
  );
}

function getEntry(path: string) {
  const file = disk.files.get(path);
  return file && { name: posix.basename(path), kind: 'file', size: file.bytes.length, modifiedAt: file.modified };
}

function rename(from: string, to: string) {
  const file = disk.files.get(from);
  if (!file) return 'missing';
  disk.files.delete(from);
  if (to.startsWith('out/')) disk.onOutput(to.split('/')[1], String(file.bytes));
  else disk.files.set(to, file);
  return 'moved';
}

export const makeDirectory = async () => {};

export const createLocalFileSystem = () => ({
  address: '',
  resolvePath: async (path: string) => `/${path}`,
  identifyDirectory: async (path: string) => ({ inode: path, createdAt: 1, isStable: true }),
  hasDirectory: async () => true,
  stat: (path: string) => scheduleOperation(() => getEntry(path)),
  list: (directory: string, filter: (name: string) => boolean) =>
    scheduleOperation(() =>
      [...disk.files.keys()]
        .filter((path) => posix.dirname(path) === directory && filter(posix.basename(path)))
        .map(getEntry),
    ),
  async *read(path: string) {
    const file = await scheduleOperation(() => disk.files.get(path));
    if (!file) throw Object.assign(new Error(`${path} does not exist`), { code: 'ENOENT' });
    yield file.bytes;
  },
  async write(path: string, chunks: () => AsyncIterable<Uint8Array>) {
    const parts: Uint8Array[] = [];
    for await (const chunk of chunks()) parts.push(chunk);
    if (simulator.shouldInjectError()) throw Object.assign(new Error('the disk is full'), { code: 'ENOSPC' });
    await scheduleOperation(() => disk.files.set(path, { bytes: Buffer.concat(parts), modified: simulator.date }));
    return 'present';
  },
  move: (from: string, to: string) => scheduleOperation(() => (disk.files.has(to) ? 'exists' : rename(from, to))),
  lockByRename: (from: string, to: string) => scheduleOperation(() => rename(from, to)),
  replace: (from: string, to: string) => scheduleOperation(() => rename(from, to)),
  remove: (path: string) =>
    scheduleOperation(() => {
      if (path.startsWith('in/') && disk.files.has(path)) disk.onInputRemoved(String(disk.files.get(path)!.bytes));
      return disk.files.delete(path);
    }),
  async sync() {
    await scheduleOperation(() => {});
    if (simulator.shouldInjectError()) throw Object.assign(new Error('the disk failed'), { code: 'EIO' });
  },
  close() {},
});
