import { existsSync } from 'node:fs';
import { ClusterMetadataStore } from '../cluster/metadata.ts';
import type { Database } from '../database/database.ts';
import type { Tables } from '../database/tables.ts';
import { connectDatabase, isPostgresUrl } from '../store.ts';
import { readPublicCounters } from './advance-counters.ts';
import type { BackupHeader } from './archive.ts';

/** The activity since the backup, read from the database that a restore overwrites. */
export interface ReplacedCluster {
  counters: Tables['counter'][];
  /** A job that was unfinished in the backup has delivered a response since. */
  hasDeliveredSinceBackup: boolean;
}

/** Resolves with `undefined` if `location` has no cluster or is unreadable, which is a common reason to restore. */
export async function inspectReplacedCluster(
  location: string,
  head: BackupHeader,
): Promise<ReplacedCluster | undefined> {
  if (!isPostgresUrl(location) && !existsSync(location)) return undefined;
  let database: Database | undefined;
  try {
    database = await connectDatabase({ database: location, role: 'worker' });
    const counters = await readPublicCounters(database.sql);
    return { counters, hasDeliveredSinceBackup: await hasDeliveredSince(database, head).catch(() => false) };
  } catch {
    return undefined;
  } finally {
    await database?.close();
  }
}

async function hasDeliveredSince(database: Database, { facts, takenAt }: BackupHeader): Promise<boolean> {
  if ((await new ClusterMetadataStore(database).read('cluster')) !== facts.cluster) return false;
  const delivered = await database.sql
    .selectFrom('outcome')
    .innerJoin('job', 'job.seq', 'outcome.seq')
    .select('job.seq')
    .where('created_at', '<=', takenAt)
    .where('ended_at', '>', takenAt)
    .where('detail', 'like', '%"status":"delivered"%')
    .limit(1)
    .executeTakeFirst();
  return delivered !== undefined;
}
