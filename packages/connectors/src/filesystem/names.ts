import { posix } from 'node:path';
import { DataError, redactText } from '@yardmaster/formats';
import type { Escape } from '../connector.ts';

export const MAX_NAME_BYTES = 255;

function throwInvalidPath(value: string, cause: string): never {
  throw new DataError(`${JSON.stringify(redactText(value, 300))} cannot be part of a path: ${cause}`);
}

/** Validates data within one path segment. */
export const escapeName: Escape = (value, before) => {
  if (/[/\\]/.test(value)) throwInvalidPath(value, 'a slash would lead to another directory');
  if (/\p{Cc}/u.test(value)) throwInvalidPath(value, 'it contains a control character');
  const segmentPrefix = before.slice(before.lastIndexOf('/') + 1);
  if (/^\.*$/.test(segmentPrefix) && (value.startsWith('.') || segmentPrefix + value === '..')) {
    throwInvalidPath(value, 'a dot at the start would hide the file or lead to another directory');
  }
  return value;
};

/** Validates data in a directory path. It may name subdirectories, but never a parent. */
export const escapeDirectory: Escape = (value, before) => {
  if (before === '' && /^(\/|[a-z]:|$)/i.test(value))
    throwInvalidPath(value, 'the path would start outside its directory');
  value.split('/').forEach((name, index) => {
    if (index > 0 && name.startsWith('.')) throwInvalidPath(value, 'it leads to a hidden or parent directory');
    escapeName(name, index === 0 ? before : '');
  });
  return value;
};

/** Returns the path of a response's file. `fileName` comes from the input, so it is validated too. */
export function getTargetPath(options: { directory: string; name?: string }, fileName: string): string {
  const name = options.name ?? escapeName(fileName, '');
  const baseName = name.slice(name.lastIndexOf('/') + 1);
  if (baseName === '' || baseName.startsWith('.'))
    throwInvalidPath(name, 'the file would have no name, or a hidden one');
  const path = posix.join(options.directory, name);
  if (path.split('/').some((part) => Buffer.byteLength(part) > MAX_NAME_BYTES)) {
    throwInvalidPath(path, `a name may have at most ${MAX_NAME_BYTES} bytes`);
  }
  return path;
}

/** Returns `orders.csv`, `orders-SUFFIX.csv`, `orders-SUFFIX-2.csv` for `attempt` 0, 1, 2, within `MAX_NAME_BYTES`. */
export function getAlternativePath(path: string, uniqueSuffix: string, attempt: number): string {
  if (attempt === 0) return path;
  const { dir, name, ext } = posix.parse(path);
  const suffix = `-${uniqueSuffix}${attempt > 1 ? `-${attempt}` : ''}${ext.slice(0, 20)}`;
  const nameBuffer = new Uint8Array(Math.max(1, MAX_NAME_BYTES - Buffer.byteLength(suffix)));
  return posix.join(dir, name.slice(0, new TextEncoder().encodeInto(name, nameBuffer).read) + suffix);
}
