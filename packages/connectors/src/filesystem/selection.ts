import { posix } from 'node:path';
import picomatch from 'picomatch';
import type { PollOptions } from './options.ts';

export type SelectionOptions = Pick<PollOptions, 'pattern' | 'ignore' | 'subfolders' | 'doneMarker' | 'after'>;

/** Which paths below its `directory` an agent takes. */
export interface Selection {
  matchesPattern(subdirectory: string, name: string): boolean;
  isSelected(subdirectory: string, name: string): boolean;
  isDoneMarker(name: string): boolean;
  /** Whether the agent enters this subdirectory from its parent. */
  entersDirectory(subdirectory: string): boolean;
}

export function getArchivePath({ directory, archive }: Pick<PollOptions, 'directory' | 'archive'>): string {
  return posix.isAbsolute(archive) ? archive : posix.join(directory, archive);
}

/** Globs ignore case. One with a slash matches the path, and any other the name. */
export function createFileMatcher(globs: string[]): (subdirectory: string, name: string) => boolean {
  const compile = (list: string[]): picomatch.Matcher => picomatch(list, { nocase: true, windows: false });
  const byName = compile(globs.filter((glob) => !glob.includes('/')));
  const byPath = compile(globs.filter((glob) => glob.includes('/')));
  return (subdirectory, name) => byName(name) || byPath(subdirectory ? `${subdirectory}/${name}` : name);
}

/** `archive` is the archive's path relative to the agent's `directory`. */
export function compileSelection(options: SelectionOptions, archive: string): Selection {
  const patterns = [options.pattern].flat();
  const matchesPattern = createFileMatcher(patterns);
  // An explicit pattern such as "*.tmp" overrides `ignore`.
  const isIgnored = createFileMatcher(
    options.ignore.filter((glob) => !patterns.some((pattern) => picomatch.isMatch(pattern, glob))),
  );
  const isRecursive = options.subfolders || patterns.some((glob) => glob.includes('/'));
  const markerSuffix = options.doneMarker?.toLowerCase();
  return {
    matchesPattern,
    isSelected: (subdirectory, name) => matchesPattern(subdirectory, name) && !isIgnored(subdirectory, name),
    isDoneMarker: (name) => markerSuffix !== undefined && name.toLowerCase().endsWith(markerSuffix),
    entersDirectory: (subdirectory) =>
      isRecursive &&
      !posix.basename(subdirectory).startsWith('.') &&
      !(options.after === 'archive' && subdirectory === archive),
  };
}
