import { isIP, isIPv4 } from 'node:net';
import { networkInterfaces } from 'node:os';
import { posix } from 'node:path';
import { getSettingsError, type SettingName } from '@yardmaster/node';
import { findClosestMatch } from '@yardmaster/protocol';
import type { Property } from './read-properties.ts';

interface SettingMapping {
  setting: SettingName;
  unit?: 'ms';
  /** Returns an error message if `text` is unusable although the settings parser would accept it. */
  validate?: (text: string) => string | undefined;
  /** Describes a difference in meaning, or an assumption of the conversion. */
  warning?: string;
}

const ASSUMED_MS = { unit: 'ms', caution: 'it was read as milliseconds' } as const;

function validateInterface(text: string): string | undefined {
  if (isIP(text)) return isIPv4(text) ? undefined : 'discovery speaks IPv4 only';
  // The file may come from another machine, so the local address is only a hint.
  const localAddress = networkInterfaces()[text]?.find?.(({ family }) => family === 'IPv4')?.address;
  return `set multicastInterface to the IPv4 address that goes with this name${localAddress ? `, on this machine ${localAddress}` : ''}`;
}

/** Keyed by XML element name. */
const SETTING_MAPPINGS = new Map<string, SettingMapping>(
  Object.entries({
    multicastAddress: {
      setting: 'multicastAddress',
      warning:
        'the group only helps workers to find a controller. Members are those that share a database and a secret',
    },
    multicastPort: { setting: 'multicastPort' },
    multicastTtl: { setting: 'multicastTtl' },
    interface: { setting: 'multicastInterface', validate: validateInterface },
    priority: { setting: 'priority', warning: 'the highest number leads. Make sure that this is the node you mean' },
    applicationHeartbeatUrl: {
      setting: 'checkUrl',
      warning: 'while this URL is down, the node neither leads nor works. Remove checkUrl when that application goes',
    },
    applicationPort: { setting: 'proxyTargetPort' },
    masterProxyPort: { setting: 'proxyPort' },
    statusFilePath: {
      setting: 'leaderFile',
      validate: (text) =>
        /^[a-z]:[\\/]|^\\\\/i.test(text) && process.platform !== 'win32' ? 'it is a path of Windows' : undefined,
      warning: "the file marks the leader and holds its lease's expiry. Adapt whatever reads it",
    },
    readTimeout: { setting: 'checkReadTimeout', ...ASSUMED_MS },
    checkInterval: { setting: 'checkInterval', ...ASSUMED_MS },
    connectTimeout: { setting: 'checkConnectTimeout', ...ASSUMED_MS },
    rise: { setting: 'checkRise' },
    fall: { setting: 'checkFall' },
    masterHeartbeatIntervalMillis: { setting: 'leaderHeartbeat', unit: 'ms' },
    masterMissedHeartbeatsToFail: { setting: 'leaderMissedHeartbeats' },
    backupHeartbeatIntervalMillis: { setting: 'heartbeat', unit: 'ms' },
    backupMissedHeartbeatsToFail: { setting: 'missedHeartbeats' },
  } satisfies Record<string, SettingMapping>),
);

/** Properties that are valid only together. */
const PAIRED_PROPERTIES: Record<string, string> = {
  applicationPort: 'masterProxyPort',
  masterProxyPort: 'applicationPort',
};

export type PropertyConversion = Property &
  (
    | { setting: SettingName; value: string; warning: string | undefined; skipReason?: undefined }
    | { skipReason: string }
  );

function validateProperty({ name, text, structureError }: Property, all: Property[]): string | undefined {
  const mapping = SETTING_MAPPINGS.get(name);
  if (structureError) return structureError;
  if (!mapping) {
    const suggestion = findClosestMatch(name, [...SETTING_MAPPINGS.keys()]);
    return `no setting corresponds to it${suggestion ? `; is it <${suggestion}>?` : ''}`;
  }
  const conflicting = all.find((other) => other.name === name && !other.structureError && other.text !== text);
  if (conflicting) return `line ${conflicting.line} gives it another value`;
  if (text === '') return 'it is empty';
  if (/\$\{.*\}/.test(text)) return 'it has a placeholder, whose value is not in this file';
  if (mapping.unit && !/^\d+$/.test(text)) return 'it is not a whole number of milliseconds';
  return mapping.validate?.(text);
}

function convertProperty(property: Property, all: Property[]): PropertyConversion {
  const error = validateProperty(property, all);
  if (error) return { ...property, skipReason: error };
  const { setting, unit = '', warning } = SETTING_MAPPINGS.get(property.name)!;
  const value = property.text + unit;
  const candidateFlags = { [setting]: value };
  if (property.name in PAIRED_PROPERTIES) {
    const pairedName = PAIRED_PROPERTIES[property.name]!;
    const paired = all.find(({ name }) => name === pairedName);
    if (!paired || validateProperty(paired, all))
      return { ...property, skipReason: `it is of use only with <${pairedName}>` };
    candidateFlags[SETTING_MAPPINGS.get(pairedName)!.setting] = paired.text;
  }
  const problem = getSettingsError(candidateFlags);
  if (problem) return { ...property, skipReason: problem };
  const isRelative = setting === 'leaderFile' && !posix.isAbsolute(value) && !/^[a-z]:/i.test(value);
  return {
    ...property,
    setting,
    value,
    warning: isRelative ? `${warning}. Its path starts where the node is started` : warning,
  };
}

/** Converts each property to a setting, or gives its `skipReason`. The resulting settings are valid together. */
export function convertProperties(properties: Property[]): PropertyConversion[] {
  return properties.map((property) => convertProperty(property, properties));
}
