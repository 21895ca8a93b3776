import type { Algorithms } from 'ssh2';

/** The algorithms that the library implements but does not offer by default, as they are deprecated. */
const LEGACY_ALGORITHMS = {
  kex: ['diffie-hellman-group-exchange-sha1', 'diffie-hellman-group14-sha1', 'diffie-hellman-group1-sha1'],
  serverHostKey: ['ssh-dss'],
  cipher: ['aes256-cbc', 'aes192-cbc', 'aes128-cbc', '3des-cbc'],
  hmac: ['hmac-sha2-256-96', 'hmac-sha2-512-96', 'hmac-sha1-96', 'hmac-md5', 'hmac-md5-96'],
} as const;

export const LEGACY_ALGORITHM_NAMES = Object.values(LEGACY_ALGORITHMS).flat();

/** The library's default algorithms, followed by the legacy ones that `enabled` names, or by all for `true`. */
export function selectAlgorithms(enabled: boolean | readonly string[] = false): Algorithms {
  const isEnabled = (name: string): boolean => (typeof enabled === 'boolean' ? enabled : enabled.includes(name));
  return Object.fromEntries(
    Object.entries(LEGACY_ALGORITHMS).map(([kind, names]) => [kind, { append: names.filter(isEnabled) }]),
  );
}
