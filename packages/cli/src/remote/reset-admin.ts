import { existsSync } from 'node:fs';
import { userInfo } from 'node:os';
import { readStorageSettings } from '@yardmaster/node';
import { isPostgresUrl, generatePassword, openStore } from '@yardmaster/store';

/** Needs no authentication, since database access already implies all permissions. Resolves with the new password. */
export async function resetAdmin(flags: { data?: string; database?: string; config?: string }): Promise<string> {
  const { data, database } = readStorageSettings(flags);
  if (!isPostgresUrl(database) && !existsSync(database)) {
    throw new Error(`there is no database ${database}; name the cluster's with --data or --database`);
  }
  const store = await openStore({ database, data, role: 'worker' });
  try {
    const password = generatePassword();
    const admin = { name: 'admin', role: 'admin' as const, profiles: [] };
    const exists = (await store.users.list()).some(({ name }) => name === admin.name);
    if (exists) await store.users.update(undefined, admin.name, { ...admin, password });
    else await store.users.create(undefined, admin, password);
    await store.audit.add([
      { actor: `uid:${process.getuid?.() ?? userInfo().username}`, action: 'user.reset', subject: admin.name },
    ]);
    return password;
  } finally {
    await store.close();
  }
}
