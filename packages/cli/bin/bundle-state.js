import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const packages = join(import.meta.dirname, '../..');

/** Returns the latest modification time of `path` and of everything below it but tests, or 0 if it does not exist. */
export function getModifiedTime(path) {
  const stats = statSync(path, { throwIfNoEntry: false });
  let latest = stats?.mtimeMs ?? 0;
  for (const name of stats?.isDirectory() ? readdirSync(path) : [])
    if (!name.includes('.test')) latest = Math.max(latest, getModifiedTime(`${path}/${name}`));
  return latest;
}

/** An installed copy has only the bundle. In a checkout, it is current until a source file changes. */
export function isBundleCurrent() {
  const bundledAt = getModifiedTime(join(packages, 'cli/bundle/index.cjs'));
  if (!existsSync(join(packages, 'cli/src'))) return true;
  return readdirSync(packages).every(
    (name) => name === 'gui' || getModifiedTime(join(packages, name, 'src')) < bundledAt,
  );
}
