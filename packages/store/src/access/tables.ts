import type { Role } from '@yardmaster/protocol';
import type { Generated } from 'kysely';

interface PermissionColumns {
  name: string;
  role: Role;
  profiles: string;
}

export interface AccessTables {
  account: PermissionColumns & { password: string; created_at: number; last_login_at: number | null };
  token: PermissionColumns & { hash: string; author: string; created_at: number; expires_at: number | null };
  session: { hash: string; account: string; expires_at: number };
  /** Failed login attempts. An empty `account` or `address` is a wildcard. */
  login_try: { account: string; address: string; count: number; expires_at: number };
  /** `topic` is the first word of `action`. */
  audit: {
    id: Generated<number>;
    at: number;
    actor: string;
    topic: string;
    action: string;
    subject: string;
    detail: string | null;
    address: string | null;
  };
}

export function parseProfiles<Row extends PermissionColumns>(row: Row): Omit<Row, 'profiles'> & { profiles: string[] } {
  return { ...row, profiles: JSON.parse(row.profiles) as string[] };
}
