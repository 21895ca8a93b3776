import { existsSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { isIPv6 } from 'node:net';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { getErrorMessage, type NodeRole } from '@yardmaster/protocol';
import { isPostgresUrl } from '@yardmaster/store';
import { RegistrationError } from './registration.ts';
import { readOldSecret } from '../security/cluster-secret.ts';
import { formatHostPort } from '../http/server.ts';
import { createLog, ErrorState } from '../log.ts';
import type { Flags } from '../config/setting-specs.ts';
import { readSettings, type Settings } from '../config/settings.ts';
import { Keyring } from '../security/keyring.ts';
import { discoverControllers } from './discovery.ts';
import { NotAllowedError, requestJoinConfig, type JoinConfig } from './join-config.ts';

const RETRY_DELAY_MS = 500;

async function requireClusterSecret({ secret, data }: Settings): Promise<string> {
  if (secret !== undefined) return secret;
  if (existsSync(join(data, 'secret'))) return (await readFile(join(data, 'secret'), 'utf8')).trim();
  throw new Error(
    'joining takes the cluster secret in YARDMASTER_SECRET; with SQLite it is in the file "secret" in the controller\'s data directory',
  );
}

async function requestFromControllers(settings: Settings, keyring: Keyring): Promise<JoinConfig> {
  const configuredAddresses = settings.join.map((host) =>
    /:\d+$/.test(host) && !isIPv6(host) ? host : formatHostPort(host.replace(/^\[|\]$/g, ''), settings.messagePort),
  );
  const addresses = configuredAddresses.length > 0 ? configuredAddresses : await discoverControllers(settings, keyring);
  const group = `${settings.multicastAddress}:${settings.multicastPort}`;
  let failure: unknown = new Error(`no controller with this secret answers in the multicast group ${group}`);
  for (const address of addresses) {
    try {
      return await requestJoinConfig(address, keyring, settings.name);
    } catch (error) {
      if (error instanceof RegistrationError) throw error;
      failure = error;
    }
  }
  throw failure;
}

/**
 * Only a controller knows which secret is active. Tries the old one first, which all controllers accept until the
 * rotation.
 */
async function requestWithEitherSecret(settings: Settings, secret: string): Promise<JoinConfig> {
  const oldSecret = await readOldSecret(settings);
  try {
    return await requestFromControllers(settings, new Keyring(oldSecret ?? secret));
  } catch (error) {
    if (oldSecret === undefined || error instanceof NotAllowedError) throw error;
    return requestFromControllers(settings, new Keyring(secret));
  }
}

/**
 * Retries until a controller responds. Caches the result, encrypted, in the data directory (file `invitation`), so that
 * a worker can restart while its controllers are unreachable.
 */
async function waitForJoinConfig(settings: Settings, secret: string): Promise<JoinConfig> {
  // This keyring encrypts with the new secret, and decrypts with either.
  const keyring = new Keyring((await readOldSecret(settings)) ?? secret, secret);
  const file = join(settings.data, 'invitation');
  const purpose = `invitation from ${settings.join.join()}`;
  const log = (await createLog(settings.logLevel)).child({ node: settings.name ?? 'worker' });
  const errorState = new ErrorState(log, 'a controller answers');
  for (; ; await sleep(RETRY_DELAY_MS)) {
    try {
      const joinConfig = await requestWithEitherSecret(settings, secret);
      errorState.clear();
      if (!isPostgresUrl(joinConfig.database)) return joinConfig;
      await mkdir(settings.data, { recursive: true, mode: 0o700 });
      await writeFile(file, keyring.encrypt(purpose, JSON.stringify(joinConfig)), { mode: 0o600 });
      return joinConfig;
    } catch (error) {
      if (error instanceof RegistrationError) throw error;
      const cached = await readFile(file, 'utf8')
        .then((ciphertext) => JSON.parse(keyring.decrypt(purpose, ciphertext)) as JoinConfig)
        .catch(() => undefined);
      errorState.set(`${getErrorMessage(error)}; ${cached ? 'using the cached join configuration' : 'still trying'}`);
      if (cached) return cached;
    }
  }
}

async function mergeJoinConfig(
  localSettings: Settings,
  flags: Flags,
  fetchJoinConfig: typeof requestWithEitherSecret,
): Promise<Settings> {
  if (localSettings.join.length === 0 && !localSettings.multicast) return localSettings;
  const secret = await requireClusterSecret(localSettings);
  const { database, data, files, machine, shared } = await fetchJoinConfig(localSettings, secret);
  const settings = readSettings('worker', flags, process.env, {
    ...shared,
    secret,
    oldSecret: await readOldSecret(localSettings),
    database,
    files: existsSync(files) ? files : undefined,
  });
  if (isPostgresUrl(settings.database) || settings.database !== database) return settings;
  if (machine !== hostname() || !existsSync(database)) {
    throw new Error(
      `the cluster keeps its data in SQLite on the machine "${machine}", and SQLite serves one machine only: ` +
        'for several, give the controllers a PostgreSQL URL in YARDMASTER_DATABASE',
    );
  }
  // With SQLite, large payloads are stored in the controller's data directory.
  return { ...settings, data };
}

/** Reads a node's settings. A worker with `join` or `multicast` gets defaults for unset ones from a controller. */
export async function resolveSettings(role: NodeRole, flags: Flags): Promise<Settings> {
  const localSettings = readSettings(role, flags);
  return role === 'worker' ? mergeJoinConfig(localSettings, flags, waitForJoinConfig) : localSettings;
}

/** Like `resolveSettings` for a worker, but without retries and without writing the cache file. */
export function previewJoinSettings(localSettings: Settings, flags: Flags): Promise<Settings> {
  return mergeJoinConfig(localSettings, flags, requestWithEitherSecret);
}
