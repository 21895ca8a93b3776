import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Store } from '@yardmaster/store';
import type { StorageSettings } from '../config/settings.ts';
import type { Keyring } from './keyring.ts';

export function getOldSecretPath(data: string): string {
  return join(data, 'secret.old');
}

/** The secret that is being replaced, if a rotation has been prepared. */
export async function readOldSecret({ oldSecret, data }: StorageSettings): Promise<string | undefined> {
  const file = getOldSecretPath(data);
  return oldSecret ?? (existsSync(file) ? (await readFile(file, 'utf8')).trim() : undefined);
}

/** Switches `keyring` to the active secret recorded in `store`. Throws if this node does not have that secret. */
export async function syncKeyring(store: Store, keyring: Keyring): Promise<void> {
  const state = await store.clusterSecret.read();
  if (keyring.applySecretState(state)) return;
  throw new Error(
    "wrong cluster secret: this node's YARDMASTER_SECRET is not the one that the cluster in this database uses" +
      (state.retired ? ', which has been rotated' : '') +
      '; to change it, give the one in force as YARDMASTER_OLD_SECRET',
  );
}
