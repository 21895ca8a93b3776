import { existsSync, readFileSync } from 'node:fs';
import { isIP, isIPv4 } from 'node:net';
import { availableParallelism, hostname, networkInterfaces } from 'node:os';
import { join, resolve } from 'node:path';
import { duration, period } from '@yardmaster/connectors';
import { parseYaml } from '@yardmaster/engine';
import { findClosestMatch, type NodeRole } from '@yardmaster/protocol';
import { isPostgresUrl } from '@yardmaster/store';
import { z } from 'zod';
import { isAddressRange } from '../security/address-ranges.ts';
import { isGroupRule } from '../security/group-roles.ts';
import {
  getFlagName,
  SETTINGS,
  getVariableName,
  type Flags,
  type SettingName,
  type SettingSpec,
} from './setting-specs.ts';
import { isLoopback } from '../membership/probe.ts';

export const MIN_SECRET_LENGTH = 32;
const DEFAULT_FILE = 'conf/yardmaster.yaml';
const COMMAND_VARIABLES = ['url', 'token', 'config'];

const createIntegerSchema = (min: number, max: number): z.ZodType<number> => {
  const error = `write a whole number from ${min} to ${max}`;
  return z
    .string(error)
    .regex(/^-?\d+$/, error)
    .transform(Number)
    .pipe(z.int(error).min(min, error).max(max, error));
};

const SCHEMA_BY_KIND = {
  text: z.string(),
  path: z.string().transform((path) => resolve(path)),
  port: createIntegerSchema(0, 65_535),
  integer: createIntegerSchema(-1_000_000, 1_000_000),
  count: createIntegerSchema(1, 1_000_000),
  amount: createIntegerSchema(0, 1_000_000_000_000),
  duration,
  period,
  list: z.preprocess(
    (list) => (typeof list === 'string' ? list.split(',') : list),
    z.array(z.string().trim()).transform((items) => items.filter(Boolean)),
  ),
  switch: z.stringbool('write true or false'),
} satisfies Record<SettingSpec['kind'], z.ZodType>;

type ParsedSettings = {
  -readonly [Name in SettingName]:
    | z.output<(typeof SCHEMA_BY_KIND)[(typeof SETTINGS)[Name]['kind']]>
    | ((typeof SETTINGS)[Name] extends { default: string } ? never : undefined);
};

export type Settings = ParsedSettings & {
  files: string;
  database: string;
  advertise: string;
  httpPort: number;
  threads: number;
};

const SPECS = Object.entries<SettingSpec>(SETTINGS);

function getSettingSchema({ kind, choices }: SettingSpec): z.ZodType {
  return choices ? z.enum(choices, `write one of ${choices.join(', ')}`) : SCHEMA_BY_KIND[kind];
}

function readSettingsFile(file: string | undefined): Record<string, unknown> {
  if (file === undefined && !existsSync(DEFAULT_FILE)) return {};
  const path = file ?? DEFAULT_FILE;
  if (!existsSync(path)) throw new Error(`there is no settings file ${path}`);
  const schema = z.strictObject(
    Object.fromEntries(SPECS.map(([name, spec]) => [name, getSettingSchema(spec).optional()])),
  );
  const text = readFileSync(path, 'utf8');
  if (text.split('\n').every((line) => /^\s*(#|$)/.test(line))) return {};
  const parsed = parseYaml(text, schema);
  if (!parsed.problems) return parsed.value;
  throw new Error(
    parsed.problems.map(({ line, column, message }) => `${path}:${line}:${column}: ${message}`).join('\n'),
  );
}

/** Other programs, such as Kubernetes, also set `YARDMASTER_*` variables, so only a likely typo is an error. */
function assertNoMisspeltVariables(environment: NodeJS.ProcessEnv): void {
  const prefix = getVariableName('');
  const known = [...Object.keys(SETTINGS), ...COMMAND_VARIABLES].map((name) =>
    getVariableName(name).slice(prefix.length),
  );
  for (const variable of Object.keys(environment)) {
    const name = variable.slice(prefix.length);
    const suggestion =
      variable.startsWith(prefix) && name.length > 4 && !known.includes(name) && findClosestMatch(name, known);
    if (suggestion) throw new Error(`${variable} is not a setting; did you mean ${prefix}${suggestion}?`);
  }
}

function isWildcard(address: string): boolean {
  return /^((::ffff:)?0+(\.0+){0,3}|\[?[0:]+\]?|\*)$/.test(address);
}

function getLocalAddress(): string {
  const addresses = Object.values(networkInterfaces()).flat();
  return addresses.find((address) => address && !address.internal && address.family === 'IPv4')?.address ?? hostname();
}

/** Appends the OTLP path `/v1/traces` to a collector URL that has no path. */
function resolveTraceUrl(configured: string | undefined, environment: NodeJS.ProcessEnv): string | undefined {
  const appendTracesPath = (base: string): string => `${base.replace(/\/$/, '')}/v1/traces`;
  if (configured) return /^https?:\/\/[^/]+\/?$/i.test(configured) ? appendTracesPath(configured) : configured;
  const { OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: endpoint, OTEL_EXPORTER_OTLP_ENDPOINT: base } = environment;
  if (environment.OTEL_SDK_DISABLED === 'true' || environment.OTEL_TRACES_EXPORTER === 'none') return undefined;
  return endpoint || (base ? appendTracesPath(base) : undefined);
}

function isSafeUrl(text: string): boolean {
  const url = URL.parse(text);
  return url?.protocol === 'https:' || (url?.protocol === 'http:' && isLoopback(url.hostname));
}

function throwSettingError(setting: SettingName, reason: string): never {
  throw new Error(`${getVariableName(setting)} (${getFlagName(setting)}) ${reason}`);
}

/** Any other URL would be interpreted as the path of an SQLite file. */
function validateDatabaseUrl(database: string): void {
  if (!isPostgresUrl(database) && database.includes('://'))
    throwSettingError('database', 'must be a postgres:// URL, or left out for SQLite');
}

export function getDefaultDatabasePath(data: string): string {
  return join(data, 'yardmaster.db');
}

function validateSettings(settings: Settings): void {
  const { advertise, database, secret, name, tlsCert, tlsKey } = settings;
  if (isWildcard(advertise)) {
    throwSettingError(
      'advertise',
      `is ${advertise}, which no other node can connect to: advertise this machine's own address or name, and listen on ${advertise} with YARDMASTER_HOST`,
    );
  }
  if (!isIP(advertise) && !/^[\w.-]+$/.test(advertise))
    throwSettingError('advertise', 'must be an address or a host name, with no port');
  validateDatabaseUrl(database);
  if (secret !== undefined && secret.length < MIN_SECRET_LENGTH)
    throwSettingError('secret', 'must have 32 characters or more; "openssl rand -hex 32" makes one');
  if (secret === undefined && isPostgresUrl(database)) {
    throwSettingError(
      'secret',
      'is needed with PostgreSQL, and must be the same on every node; "openssl rand -hex 32" makes one',
    );
  }
  if (name !== undefined && !/^\w[\w.-]{0,99}$/.test(name))
    throwSettingError('name', 'may have up to 100 letters, digits, ".", "-" and "_"');
  if ((tlsCert === undefined) !== (tlsKey === undefined))
    throwSettingError('tlsCert', `and ${getVariableName('tlsKey')} are needed together`);
  for (const missed of ['missedHeartbeats', 'leaderMissedHeartbeats'] as const) {
    if (settings[missed] < 2)
      throwSettingError(missed, 'must be 2 or more, or every lease would run out before it is renewed');
  }
  for (const time of [
    'heartbeat',
    'leaderHeartbeat',
    'checkInterval',
    'checkConnectTimeout',
    'checkReadTimeout',
    'stallTimeout',
  ] as const)
    if (settings[time] < 20) throwSettingError(time, 'must be 20ms or more');

  const { oidcIssuer, oidcClientId, oidcRoles } = settings;
  if ((oidcIssuer === undefined) !== (oidcClientId === undefined))
    throwSettingError('oidcIssuer', `and ${getVariableName('oidcClientId')} are needed together`);
  if (oidcIssuer !== undefined && !isSafeUrl(oidcIssuer))
    throwSettingError('oidcIssuer', 'must be an https:// URL, unless the provider runs on this machine');
  if (oidcIssuer !== undefined && oidcRoles.length === 0)
    throwSettingError('oidcRoles', 'is empty, so nobody could sign in: give a group a role, as in it=admin');
  for (const rule of oidcRoles)
    if (!isGroupRule(rule))
      throwSettingError(
        'oidcRoles',
        `has "${rule}": write GROUP=admin, =operator, =viewer or =submitter:PROFILE+PROFILE`,
      );

  const { multicastAddress, multicastInterface, multicastTtl, proxyPort, proxyTargetPort } = settings;
  for (const setting of ['checkUrl', 'traceUrl'] as const) {
    const url = settings[setting];
    if (url !== undefined && !(/^https?:\/\//i.test(url) && URL.canParse(url)))
      throwSettingError(setting, 'must be an http:// or https:// URL');
  }
  for (const host of settings.join) {
    if (!isIP(host) && !(/^([\w.-]+|\[[\da-f:]+\])(:\d+)?$/i.test(host) && URL.canParse(`https://${host}`)))
      throwSettingError('join', `has "${host}": write a controller's host, with its message port if that is not 8020`);
  }
  for (const ranges of ['allowAddresses', 'trustedProxies'] as const)
    for (const range of settings[ranges])
      if (!isAddressRange(range))
        throwSettingError(ranges, `has "${range}": write an address, or a range such as 10.0.0.0/24`);
  if (!isIPv4(multicastAddress) || !/^2(2[4-9]|3\d)\./.test(multicastAddress))
    throwSettingError('multicastAddress', 'must lie between 224.0.0.0 and 239.255.255.255');
  if (multicastInterface !== undefined && !isIPv4(multicastInterface))
    throwSettingError('multicastInterface', "must be one of this machine's IPv4 addresses");
  if (multicastTtl < 0 || multicastTtl > 255) throwSettingError('multicastTtl', 'must lie between 0 and 255');
  for (const port of ['multicastPort', 'proxyPort', 'proxyTargetPort'] as const)
    if (settings[port] === 0) throwSettingError(port, 'cannot be 0');
  if ((proxyPort === undefined) !== (proxyTargetPort === undefined))
    throwSettingError('proxyPort', `and ${getVariableName('proxyTargetPort')} are needed together`);
  if (proxyPort !== undefined && proxyPort === proxyTargetPort)
    throwSettingError('proxyTargetPort', 'must differ from the proxy port, or the leader would forward to itself');
}

function readValues(
  role: NodeRole,
  flags: Flags,
  environment: NodeJS.ProcessEnv,
  joinFlags: Flags = {},
  values = readSettingsFile(flags.config ?? (environment.YARDMASTER_CONFIG || undefined)),
): Settings {
  assertNoMisspeltVariables(environment);
  for (const [name, spec] of SPECS) {
    const flag = flags[name as SettingName];
    const fallback = name in values ? undefined : (joinFlags[name as SettingName] ?? spec.default);
    const text = flag ?? (environment[getVariableName(name)] || undefined) ?? fallback;
    if (text === undefined) continue;
    const result = getSettingSchema(spec).safeParse(text);
    if (!result.success)
      throw new Error(
        `${flag === undefined ? getVariableName(name) : getFlagName(name)} is "${text}": ${result.error.issues[0]!.message}`,
      );
    values[name] = result.data;
  }

  const configured = values as ParsedSettings;
  return {
    ...configured,
    files: configured.files ?? join(configured.data, 'files'),
    database: configured.database ?? getDefaultDatabasePath(configured.data),
    advertise: configured.advertise ?? (isWildcard(configured.host) ? getLocalAddress() : configured.host),
    traceUrl: resolveTraceUrl(configured.traceUrl, environment),
    httpPort: configured.httpPort ?? (role === 'controller' ? 8080 : 8081),
    threads: configured.threads ?? Math.min(4, Math.max(2, availableParallelism())),
  };
}

/**
 * Precedence: `flags`, `environment`, the settings file, `joinFlags`, defaults. An error names the source of the value.
 */
export function readSettings(
  role: NodeRole,
  flags: Flags = {},
  environment = process.env,
  joinFlags?: Flags,
): Settings {
  const settings = readValues(role, flags, environment, joinFlags);
  validateSettings(settings);
  return settings;
}

/** Like `readSettings`, for a caller that validates the secret itself. */
export function readSettingsWithoutSecretCheck(role: NodeRole, flags: Flags): Settings {
  const settings = readValues(role, flags, process.env);
  validateSettings({ ...settings, secret: '-'.repeat(MIN_SECRET_LENGTH) });
  return settings;
}

/** Validates `values` without the environment and the settings file. The message uses the file's setting names. */
export function getSettingsError(values: Flags): string | undefined {
  try {
    validateSettings(readValues('controller', values, {}, {}, {}));
    return undefined;
  } catch (error) {
    const getSettingName = (flag: string): string =>
      Object.keys(SETTINGS).find((name) => getFlagName(name) === flag) ?? flag;
    return (error as Error).message.replace(/^(?:\w+ \()?(--[\w-]+)\)?/, (_, flag: string) => getSettingName(flag));
  }
}

export type StorageSettings = Pick<Settings, 'data' | 'database' | 'secret' | 'oldSecret' | 'payloadStore'>;

/** For commands that start no node, and so need no secret. */
export function readStorageSettings(flags: Flags): StorageSettings {
  const storage = readValues('controller', flags, process.env);
  validateDatabaseUrl(storage.database);
  return storage;
}
