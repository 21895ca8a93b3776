import { listDefinitionKinds } from '@yardmaster/protocol';
import type { Store } from '../store.ts';
import type { BackupHeader } from './archive.ts';

/** Resets the runtime state that a backup captured from a running cluster: lease, node metadata and rollouts. */
export async function resetClusterState(store: Store, { takenAt }: BackupHeader): Promise<void> {
  const { sql: trx, now } = store.database;
  await trx.updateTable('lease').set({ holder: null, expires_at: 0 }).execute();
  // Metadata published by the previous nodes.
  await trx
    .deleteFrom('fact')
    .where((where) => where('name', 'in', ['files', 'limits']).or('name', 'like', 'next secret of %'))
    .execute();

  const error = 'the cluster was restored from a backup';
  await trx
    .updateTable('rollout')
    .set({ state: 'failed', error, ended_at: now })
    .where('state', '=', 'running')
    .execute();
  await trx
    .updateTable('rollout_turn')
    .set({ state: 'failed', outcome: JSON.stringify({ error }) })
    .where('state', 'in', ['asked', 'running'])
    .execute();

  const message = `restored from a backup of ${new Date(takenAt).toISOString()}`;
  await trx.insertInto('event').values({ at: now, node: 'restore', kind: 'restored', message }).execute();
}

/** Deletes all encrypted data, so that a new cluster secret can be set. Resolves with the secrets' names. */
export async function deleteSecrets({ database: { sql: trx } }: Store): Promise<string[]> {
  await trx.deleteFrom('fact').where('name', 'in', ['secret', 'retired']).execute();
  const kinds = listDefinitionKinds({ isSecret: true });
  await trx.updateTable('definition_version').set({ source: '' }).where('kind', 'in', kinds).execute();
  const deletedSecrets = await trx
    .updateTable('definition')
    .set({ deleted: 1 })
    .where('kind', 'in', kinds)
    .where('deleted', '=', 0)
    .returning('name')
    .execute();
  return deletedSecrets.map(({ name }) => name).sort();
}
