import type { BusinessKey } from '@yardmaster/protocol';
import type { CommitRows } from './commit-rows.ts';

/** PostgreSQL rejects NUL in text. */
function replaceNul(value: string): string {
  return value.replaceAll('\0', '\uFFFD');
}

/** Returns the form in which a key's value is indexed. */
export function normalizeBusinessKey(value: string): string {
  return replaceNul(value).trim().normalize().toLowerCase();
}

/** Idempotent, since each attempt reports the keys again. */
export function addBusinessKeys(rows: CommitRows, seq: number, keys: BusinessKey[]): void {
  for (const [name, value] of keys)
    rows.getValues('addKey').push(normalizeBusinessKey(value), seq, name, replaceNul(value));
}
