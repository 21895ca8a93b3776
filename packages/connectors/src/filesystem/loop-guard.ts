import { posix } from 'node:path';
import { TargetError, type UpstreamAgent } from '../connector.ts';
import type { ReadableFileSystem } from './file-system.ts';
import type { PollOptions } from './options.ts';
import { getArchivePath, compileSelection } from './selection.ts';

/** A symbolic link may be changed, so a resolved path is not kept for longer. */
const RESOLVED_PATH_TTL_MS = 10_000;

const resolvedPaths = new WeakMap<object, { expiresAt: number; paths: Map<string, string> }>();
const matchers = new WeakMap<object, Map<string, ReturnType<typeof compileSelection>>>();

/** The location of a file relative to an agent's `directory`. */
export interface WatchedFile {
  subdirectory: string;
  name: string;
}

/** The absolute paths that decide whether an agent takes a file. */
export interface WatchPaths {
  directory: string;
  archive: string;
  file: string;
}

/** Returns the file's location if an agent with `options` would take it, or be triggered by it as a done marker. */
export function matchWatchedFile(
  options: PollOptions,
  { directory, archive, file }: WatchPaths,
): WatchedFile | undefined {
  if (!file.startsWith(posix.join(directory, '/'))) return undefined;
  const relativeArchive = posix.relative(directory, archive);
  const selection = matchers
    .getOrInsertComputed(options, () => new Map())
    .getOrInsertComputed(relativeArchive, () => compileSelection(options, relativeArchive));
  const { dir: subdirectory, base: name } = posix.parse(posix.relative(directory, file));
  for (let parent = subdirectory; parent !== '' && parent !== '.'; parent = posix.dirname(parent)) {
    if (!selection.entersDirectory(parent)) return undefined;
  }
  const isMatch =
    options.doneMarker === undefined ? selection.isSelected(subdirectory, name) : selection.isDoneMarker(name);
  return isMatch ? { subdirectory, name } : undefined;
}

export function describeLoop(path: string, profile: string): string {
  return (
    `the agent of the profile "${profile}" would take ${path} again, in an endless loop. Use a directory that it does ` +
    'not watch, or exclude the file with its "ignore" or "pattern"'
  );
}

/** Throws if writing `path` on `fileSystem` would feed one of `agents`, whose input has led to that write. */
export async function assertNoLoop(
  fileSystem: Pick<ReadableFileSystem, 'address' | 'resolvePath'>,
  path: string,
  agents: readonly UpstreamAgent[],
): Promise<void> {
  for (const agent of agents) {
    const options = agent.options as PollOptions;
    const resolvePath = async (unresolved: string): Promise<string> => {
      let cache = resolvedPaths.get(options);
      if (!cache || cache.expiresAt < performance.now()) {
        resolvedPaths.set(options, (cache = { expiresAt: performance.now() + RESOLVED_PATH_TTL_MS, paths: new Map() }));
      }
      const resolved = cache.paths.get(unresolved) ?? (await fileSystem.resolvePath(unresolved));
      cache.paths.set(unresolved, resolved);
      return resolved;
    };
    const watched = matchWatchedFile(options, {
      directory: await resolvePath(options.directory),
      archive: await resolvePath(getArchivePath(options)),
      file: posix.join(await resolvePath(posix.dirname(path)), posix.basename(path)),
    });
    if (watched && agent.isLoop(watched)) {
      throw new TargetError(describeLoop(fileSystem.address + path, agent.profile), { permanent: true });
    }
  }
}
