import { readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { getErrorCode } from '@yardmaster/protocol';
import type { Store } from '@yardmaster/store';

/** The contents of `local.json` in a controller's data directory. CLI commands use it if no URL or token is given. */
export interface LocalAccess {
  url: string;
  token: string;
}

export async function readLocalAccess(data: string): Promise<LocalAccess | undefined> {
  try {
    return JSON.parse(await readFile(join(data, 'local.json'), 'utf8')) as LocalAccess;
  } catch (error) {
    if (getErrorCode(error) === 'ENOENT' || error instanceof SyntaxError) return undefined;
    throw error;
  }
}

/** Writes `local.json`. Reuses the previous token while it is valid, so that a running command survives a restart. */
export async function writeLocalAccess(
  store: Store,
  { data, name, url }: { data: string; name: string; url: string },
): Promise<LocalAccess> {
  const previousToken = (await readLocalAccess(data))?.token;
  const admin = { name: `local:${name}`, role: 'admin' as const, profiles: [] };
  const token =
    previousToken && (await store.tokens.find(previousToken))
      ? previousToken
      : await store.tokens.create(undefined, admin, { author: 'system', replace: true });
  const tempPath = join(data, `.local-${process.pid}.json`);
  await writeFile(tempPath, JSON.stringify({ url, token }), { mode: 0o600 });
  await rename(tempPath, join(data, 'local.json'));
  return { url, token };
}
