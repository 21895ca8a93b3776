import { join } from 'node:path';
import { openStore } from '@yardmaster/store';
import { createDatabase } from './postgres.ts';
import { createTempDirectory } from './servers.ts';

/** Opens a store on a new database, with no node running. */
export async function openEmptyStore(dialect) {
  const { path: data, remove } = createTempDirectory();
  const database = dialect === 'postgres' ? await createDatabase(process.env.TEST_POSTGRES!) : join(data, 'jobs.db');
  const store = await openStore({ database, data, role: 'controller' });
  return { store, close: () => store.close().then(remove) };
}
