import { setTimeout as sleep } from 'node:timers/promises';
import { getErrorCode, getTlsHint, getErrorMessage, type NodeRole } from '@yardmaster/protocol';
import { isPostgresUrl, openStore, type Store } from '@yardmaster/store';
import { syncKeyring } from './security/cluster-secret.ts';
import type { ErrorState } from './log.ts';
import type { Settings } from './config/settings.ts';
import type { Keyring } from './security/keyring.ts';

const RETRY_DELAY_MS = 500;

/** Whether the server is unreachable or not ready yet. A wrong password or database name is a permanent error. */
function isTransientError(error: unknown): boolean {
  const transientCodes = /^(ECONN|ETIMEDOUT|EHOST|ENET|ENOTFOUND|EAI_AGAIN|SQLITE_BUSY|08|40P01|53|57P|25006)/;
  return transientCodes.test(getErrorCode(error) ?? '') || /timeout|terminated|is locked/i.test(getErrorMessage(error));
}

export function describeDatabase(database: string): string {
  if (!isPostgresUrl(database)) return database;
  return URL.canParse(database)
    ? `at ${new URL(database).host}${new URL(database).pathname}`
    : 'in YARDMASTER_DATABASE';
}

const CA_HINT =
  "Add sslrootcert=PATH to YARDMASTER_DATABASE, with that authority's PEM file on every node, or set NODE_EXTRA_CA_CERTS.";

export function getDatabaseTlsHint(database: string, error: unknown): string | undefined {
  return isPostgresUrl(database) ? getTlsHint(error, CA_HINT) : undefined;
}

/** Opens the store, retrying on transient errors. Throws if the database belongs to a cluster with another secret. */
export async function openDatabase(
  { database, data }: Settings,
  role: NodeRole,
  keyring: Keyring,
  errorState: ErrorState,
): Promise<Store> {
  let store: Store | undefined;
  while (!store) {
    try {
      store = await openStore({ database, data, role });
    } catch (error) {
      const message = `cannot open the database ${describeDatabase(database)}: ${getErrorMessage(error)}`;
      const hint = getDatabaseTlsHint(database, error);
      if (!isTransientError(error)) throw new Error(hint ? `${message}. ${hint}` : message, { cause: error });
      errorState.set(`${message}; still trying`);
      await sleep(RETRY_DELAY_MS);
    }
  }
  errorState.clear();
  await store.metadata.getOrInsert('secret', keyring.nextKeyCheckValue ?? keyring.keyCheckValue);
  await syncKeyring(store, keyring);
  return store;
}
