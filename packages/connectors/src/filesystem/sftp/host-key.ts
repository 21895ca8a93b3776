import { createHash } from 'node:crypto';
import type { ServerHostKeyAlgorithm } from 'ssh2';
import type { SftpOptions } from './options.ts';

const FINGERPRINT = /SHA256:[\w+/]{43}/g;
const PUBLIC_KEY = /^(?!\s*(?:#|@revoked)).*?\b(ssh-ed25519|ssh-rsa|ssh-dss|ecdsa-sha2-nistp\d+)\s+([\w+/=]+)/gm;

const getFingerprint = (key: Buffer): string =>
  `SHA256:${createHash('sha256').update(key).digest('base64').replace('=', '')}`;

export interface HostKeyCheck {
  /** The algorithms of the known keys, since a server has several keys. Unset if a fingerprint is configured. */
  algorithms?: ServerHostKeyAlgorithm[];
  /** Returns why `key` is rejected, or `undefined` if it is trusted. */
  getRejectionReason(key: Buffer): string | undefined;
}

export function createHostKeyCheck({ hostKey = [], verifyHostKey }: SftpOptions): HostKeyCheck {
  if (!verifyHostKey) return { getRejectionReason: () => undefined };
  const text = [hostKey].flat().join('\n');
  const fingerprints: string[] = text.match(FINGERPRINT) ?? [];
  const keys = [...text.matchAll(PUBLIC_KEY)].map(([, kind = '', key = '']) => ({ kind, key }));
  const knownFingerprints = new Set([
    ...fingerprints,
    ...keys.map(({ key }) => getFingerprint(Buffer.from(key, 'base64'))),
  ]);
  const kinds = keys.flatMap(({ kind }) => (kind === 'ssh-rsa' ? ['rsa-sha2-512', 'rsa-sha2-256', kind] : kind));
  return {
    algorithms: kinds.length > 0 && fingerprints.length === 0 ? (kinds as ServerHostKeyAlgorithm[]) : undefined,
    getRejectionReason(key) {
      const actual = getFingerprint(key);
      if (knownFingerprints.has(actual)) return undefined;
      const cause =
        knownFingerprints.size === 0 ? 'no host key is known for this server' : 'the host key is not the known one';
      return `${cause}. It shows ${actual}: if the server's owner confirms that, put it in "hostKey"`;
    },
  };
}
