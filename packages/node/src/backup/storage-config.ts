import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { isPostgresUrl, type StorageConfig, type Store } from '@yardmaster/store';
import { createBucketPayloadStore } from '../bucket-payloads.ts';
import { CatalogSync } from '../definitions/catalog-sync.ts';
import { getOldSecretPath, readOldSecret } from '../security/cluster-secret.ts';
import { createLog } from '../log.ts';
import { getDefaultDatabasePath, type StorageSettings } from '../config/settings.ts';
import { Keyring } from '../security/keyring.ts';

/** Returns the configured cluster secret and its source. Never generates one. */
export function findClusterSecret({ secret, data }: StorageSettings): { secret: string; source: string } | undefined {
  if (secret !== undefined) return { secret, source: 'YARDMASTER_SECRET' };
  const file = join(data, 'secret');
  return existsSync(file) ? { secret: readFileSync(file, 'utf8').trim(), source: file } : undefined;
}

async function createKeyring(storage: StorageSettings): Promise<Keyring> {
  return new Keyring(findClusterSecret(storage)?.secret ?? '', await readOldSecret(storage));
}

/** Returns an error message unless one of the secrets in `storage` matches `keyCheckValue`. */
export async function getSecretError(
  storage: StorageSettings,
  keyCheckValue: string | undefined,
): Promise<string | undefined> {
  if (keyCheckValue === undefined || (await createKeyring(storage)).applySecretState({ proof: keyCheckValue }))
    return undefined;
  const found = findClusterSecret(storage);
  return found ? `the cluster secret in ${found.source} does not fit` : 'no cluster secret is set';
}

/** Returns the source of the old secret of a pending rotation, if that secret matches `keyCheckValue`. */
export async function findRetiringSecretSource(
  storage: StorageSettings,
  keyCheckValue: string | undefined,
): Promise<string | undefined> {
  const oldSecret = await readOldSecret(storage);
  if (
    oldSecret === undefined ||
    oldSecret === findClusterSecret(storage)?.secret ||
    new Keyring(oldSecret).keyCheckValue !== keyCheckValue
  )
    return undefined;
  return storage.oldSecret === undefined ? getOldSecretPath(storage.data) : 'YARDMASTER_OLD_SECRET';
}

/** Two SQLite databases with one data directory would remove each other's payloads. */
export function assertExclusiveDataDirectory({ database, data }: StorageSettings): void {
  const defaultPath = getDefaultDatabasePath(data);
  if (!isPostgresUrl(database) && resolve(database) !== defaultPath && existsSync(defaultPath))
    throw new Error(
      `the payloads in ${data} belong to ${defaultPath}: give ${database} a directory of its own, with --data`,
    );
}

export function createStorageConfig(storage: StorageSettings): StorageConfig {
  async function openBuckets(store: Store) {
    const secretError = await getSecretError(storage, await store.metadata.read('secret'));
    if (secretError)
      throw new Error(`the bucket's credentials are encrypted, and ${secretError}: set YARDMASTER_SECRET`);
    const catalog = await new CatalogSync(store, await createKeyring(storage), await createLog('silent')).loadOnce();
    return createBucketPayloadStore(() => catalog);
  }
  const { database, data, payloadStore } = storage;
  return { database, data, payloadStore, buckets: openBuckets };
}
