import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import type { Cluster } from './cluster.ts';
import type { NodeProcess } from './node-process.ts';

const SIGNAL_DELAY_MS = 50;

/** Suspends `node` outside any SQLite write, where it would block all other nodes. Resolves with a resume function. */
export async function freezeNode(cluster: Cluster, node: NodeProcess) {
  const sqlite = cluster.settings.database ? undefined : new Sqlite(join(cluster.data, 'yardmaster.db'));
  sqlite?.exec('begin immediate');
  node.signal('SIGSTOP');
  if (sqlite) await sleep(SIGNAL_DELAY_MS);
  sqlite?.close();
  return () => node.signal('SIGCONT');
}
