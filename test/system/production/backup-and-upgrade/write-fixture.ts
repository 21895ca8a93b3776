// Writes the databases and backups of this version that every later one must open.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { openStore } from '@yardmaster/store';
import { sql } from 'kysely';
import manifest from '../../../../package.json' with { type: 'json' };
import { startCluster } from '../../../support/cluster.ts';
import { createDatabase, findPostgresProgram, startPostgres } from '../../../support/postgres.ts';
import { runWithNodeSettings, createOpenWork, SETTINGS, expectSuccess } from './open-work.test-support.ts';

const release = join(import.meta.dirname, 'fixtures', manifest.version);

/** Marks the killed nodes as stopped, so that no later test probes their old ports. */
async function markNodesStopped(database: string, data: string) {
  const store = await openStore({ database, data, role: 'worker' });
  for (const { incarnation } of await store.nodes.list()) await store.nodes.leave(incarnation);
  await store.lease.release((await store.lease.read()).epoch);
  await store.database.sql.updateTable('node').set({ machine: 'fixture' }).execute();
  if (store.database.dialect === 'sqlite') await sql`vacuum`.execute(store.database.sql);
  await store.close();
}

async function write(dialect: string, url?: string) {
  const directory = join(release, dialect);
  function saveFile(file: string, bytes: string | Buffer) {
    mkdirSync(dirname(join(directory, file)), { recursive: true });
    writeFileSync(join(directory, file), file.endsWith('.gz') ? gzipSync(bytes) : bytes);
  }
  const cluster = await startCluster({ database: url, workers: 1, settings: SETTINGS });
  try {
    const ids = await createOpenWork(cluster);
    rmSync(directory, { recursive: true, force: true });
    saveFile('ids.json', `${JSON.stringify(ids, null, 2)}\n`);
    await expectSuccess(runWithNodeSettings(cluster, `backup ${join(directory, 'cluster.backup')}`));
    await Promise.all(cluster.nodes.map((node) => node.kill()));
    await markNodesStopped(url ?? join(cluster.data, 'yardmaster.db'), cluster.data);
    if (url) {
      const dump = execFileSync(findPostgresProgram('pg_dump'), ['--inserts', '--no-owner', url], {
        maxBuffer: 2 ** 26,
      });
      // Removes statements that only psql or the newest servers support.
      saveFile('dump.sql.gz', dump.toString().replace(/^(\\(un)?restrict |SET transaction_timeout).*\n/gm, ''));
    } else {
      const payloads = readdirSync(join(cluster.data, 'payloads')).map((name) => `payloads/${name}`);
      for (const file of ['yardmaster.db', ...payloads])
        saveFile(`data/${file}.gz`, readFileSync(join(cluster.data, file)));
    }
  } finally {
    await cluster.destroy();
  }
}

const postgres = await startPostgres();
try {
  await write('sqlite');
  await write('postgres', await createDatabase(postgres.url));
} finally {
  await postgres.stop();
}
console.log(`Wrote ${release}`);
