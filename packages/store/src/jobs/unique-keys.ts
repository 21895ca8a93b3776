import { hash } from 'node:crypto';
import type { Database } from '../database/database.ts';

const KEYS_PER_QUERY = 2000;

/** Returns the unique key for an idempotency `key` within `profile`. */
export function hashIdempotencyKey(profile: string, key: string): string {
  return hash('sha256', JSON.stringify([profile, key]), 'base64url').slice(0, 27);
}

/** Returns the unique key that reserves the target name `name`. */
export function hashTargetName(name: string): string {
  return hashIdempotencyKey('', name);
}

/** Maps each of `hashes` that is in use to the `seq` of the job that owns it. */
export async function findUniqueKeyOwners(
  { sql }: Pick<Database, 'sql'>,
  hashes: string[],
): Promise<Map<string, number>> {
  const owners = new Map<string, number>();
  for (let offset = 0; offset < hashes.length; offset += KEYS_PER_QUERY) {
    const batch = hashes.slice(offset, offset + KEYS_PER_QUERY);
    for (const row of await sql.selectFrom('claim').select(['hash', 'seq']).where('hash', 'in', batch).execute()) {
      owners.set(row.hash, row.seq);
    }
  }
  return owners;
}
